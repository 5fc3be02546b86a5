//! What can go wrong with a measurement, and how to say it: the symptom, then the next step.

use std::fmt;

use crate::profile::Warning;

pub(super) const CPU_CONTENTION: &str = "cpu-contention";

/// Lists are of region names. Numbers are limits.
#[derive(Clone, Debug, PartialEq)]
pub enum RunWarning {
    StrayEnd(Vec<String>),
    LeftOpen(Vec<String>),
    NameCut(Vec<String>, usize),
    TooDeep(Vec<String>, usize),
    TooManyPaths(Vec<String>, usize),
    TooManyRegions(usize),
    TooManyThreads(usize),
    MarkersNotConnected,
    /// Programs, and why.
    MarkersLost(Vec<String>, &'static str),
    NotReset(Vec<String>),
    /// Why some code ran unseen.
    Uncounted(String),
    /// Why work could not be told apart by region.
    Unattributed(String),
    TilesAssumedFull,
    /// The share of its time that the program waited for a CPU.
    Starved(f64),
    /// The share of the CPUs' working time that a hypervisor took from a native run.
    Stolen(f64),
    SamplesLost,
    /// What the interpreter is.
    PythonUnreadable(String),
    /// The share of the time whose callers there was no room to record.
    StacksFolded(f64),
    ShadowStackRefused,
    NoLockedMemory,
    NoCacheModel,
    TrafficUnseen(Vec<String>),
    Distorted(Vec<String>),
    /// How the two runs differed.
    RunsDiffer(String),
    /// Why there was no second run.
    NoSecondRun(String),
    SecondRunUnfinished,
    WindowNeverBegan,
    ChildrenOutlived,
    Counters(Warning),
    MarkersUnread,
    /// A launcher whose ranks are not its children.
    Scheduler(String),
    /// A region that some ranks never entered, in the words of `merge`.
    NotEntered(String),
    /// A process, and why.
    MappingsLeft(i32, String),
}

impl RunWarning {
    fn kind(&self) -> &str {
        match self {
            Self::StrayEnd(_) => "end-without-begin",
            Self::LeftOpen(_) => LEFT_OPEN,
            Self::NameCut(..) => "name-too-long",
            Self::TooDeep(..) => "regions-too-deep",
            Self::TooManyPaths(..) | Self::TooManyRegions(_) | Self::Unattributed(_) => {
                "too-many-regions"
            }
            Self::TooManyThreads(_) => "too-many-threads",
            Self::MarkersNotConnected | Self::MarkersLost(..) => "markers-not-connected",
            Self::NotReset(_) => "region-not-reset",
            Self::Uncounted(_) => "uncounted",
            Self::Starved(_) | Self::Stolen(_) => CPU_CONTENTION,
            Self::SamplesLost | Self::NoLockedMemory => "samples-lost",
            Self::PythonUnreadable(_) => "python-unreadable",
            Self::StacksFolded(_) => "stacks-folded",
            Self::ShadowStackRefused => "shadow-stack-refused",
            Self::TilesAssumedFull => "tiles-assumed-full",
            Self::NoCacheModel | Self::TrafficUnseen(_) => "traffic-not-measured",
            Self::Distorted(_) => "time-distorted",
            Self::RunsDiffer(_) => "runs-differ",
            Self::NoSecondRun(_) | Self::SecondRunUnfinished => "no-second-run",
            Self::WindowNeverBegan => "window-empty",
            Self::ChildrenOutlived => "children-outlived",
            Self::Counters(warning) => &warning.kind,
            Self::MarkersUnread => "markers-unread",
            Self::Scheduler(_) => crate::launcher::RANKS_UNSEEN,
            Self::NotEntered(_) => crate::profile::merge::NOT_ENTERED,
            Self::MappingsLeft(..) => "mappings-left",
        }
    }
}

impl fmt::Display for RunWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StrayEnd(names) => write!(
                f,
                "An end without a begin on the same thread was ignored for {}.",
                List(names)
            ),
            Self::LeftOpen(names) => write!(
                f,
                "A begin had no end for {}. It counts until its thread ended.",
                List(names)
            ),
            Self::NameCut(names, limit) => {
                write!(
                    f,
                    "Names are cut to {limit} bytes, and those that are then equal merge: {}.",
                    List(names)
                )
            }
            Self::TooDeep(names, limit) => {
                write!(
                    f,
                    "At most {limit} different regions can be open at once, so these are not measured: {}.",
                    List(names)
                )
            }
            Self::TooManyPaths(names, limit) => {
                write!(
                    f,
                    "Regions nested in over {limit} different orders, so these are not measured: {}.",
                    List(names)
                )
            }
            Self::PythonUnreadable(what) => write!(
                f,
                "rprof cannot read the frames of {what}, so the rows are native code. It reads CPython 3.10 to 3.15."
            ),
            Self::StacksFolded(share) => write!(
                f,
                "The program had more different stacks than rprof has room for, so {:.0}% of its time is under \"[folded callers]\" in the tree.",
                100.0 * share
            ),
            Self::ShadowStackRefused => f.write_str(
                "The program asked for a shadow stack (CET), which translated code cannot keep, and ran without one.",
            ),
            Self::TooManyRegions(limit) => write!(
                f,
                "Only the first {limit} region names were measured. Leave iteration numbers and the like out of names."
            ),
            Self::TooManyThreads(limit) => write!(
                f,
                "Markers work on at most {limit} threads of a process. The rest were ignored."
            ),
            Self::MarkersNotConnected => write!(
                f,
                "A process had no room for the markers' memory, so its regions are missing. Raise ulimit -v."
            ),
            Self::MarkersLost(programs, why) => write!(
                f,
                "The markers of {} were not read, since {why}.",
                List(programs)
            ),
            Self::NotReset(names) => write!(
                f,
                "LIKWID's reset discards nothing here, so earlier calls still count in {}. Give a warm-up another name.",
                List(names)
            ),
            Self::Uncounted(why) => write!(
                f,
                "Some code ran unseen, so FLOPs, bytes and rates are lower bounds: {why}."
            ),
            Self::Unattributed(why) => write!(
                f,
                "The work of regions is not measured: {why}. Use fewer regions."
            ),
            Self::Starved(share) => write!(
                f,
                "Threads waited for a CPU {:.0}% of the time, which lowers the rates shown. Use an idle machine, and no more threads than CPUs.",
                100.0 * share
            ),
            Self::Stolen(share) => write!(
                f,
                "The hypervisor withheld the CPUs for {:.0}% of the time that they had work, which lowers the rates shown. Run again when the host is less busy.",
                100.0 * share
            ),
            Self::SamplesLost => write!(
                f,
                "The kernel dropped samples, so the times of functions and loops have wider error bars, and FLOPs from samples may be shared out wrongly. Regions are not affected. Use an idle machine, and see that kernel.perf_event_max_sample_rate is at least 10000."
            ),
            Self::NoLockedMemory => write!(
                f,
                "No more memory could be locked for samples, so functions and loops have coarser figures, or none. Regions are not affected. Raise `ulimit -l` or kernel.perf_event_mlock_kb."
            ),
            Self::TilesAssumedFull => write!(
                f,
                "AMX instructions are counted as if every tile were full, so FLOPs and bytes are upper bounds."
            ),
            Self::NoCacheModel => write!(
                f,
                "Traffic beyond L1 was not measured, as --no-cache-model asked."
            ),
            Self::TrafficUnseen(names) => write!(
                f,
                "Traffic beyond L1 was not measured for {}: too little ran while rprof was tracing. Use --twice.",
                List(names)
            ),
            Self::Distorted(names) => write!(
                f,
                "Tracing slowed {} throughout, so no rate is given.",
                List(names)
            ),
            Self::RunsDiffer(how) => write!(
                f,
                "The two runs did different work: {how}. All figures are from the second run alone. Run without --twice, or make the program repeat itself."
            ),
            Self::NoSecondRun(why) => write!(f, "Only time was measured, since {why}."),
            Self::SecondRunUnfinished => write!(
                f,
                "The second run did not reach its end. All figures are from the part of it that ran."
            ),
            Self::WindowNeverBegan => write!(
                f,
                "Nothing was measured: the program had not yet run for as long as --delay."
            ),
            Self::Counters(warning) => f.write_str(&warning.message),
            Self::Scheduler(name) => write!(
                f,
                "The program ran {name}, whose ranks rprof cannot see. To measure them, run `{name} OPTIONS rprof run -- PROGRAM` and then `rprof merge`."
            ),
            Self::NotEntered(message) => f.write_str(message),
            Self::MarkersUnread => write!(
                f,
                "Markers in code that was loaded after rprof attached were not read. Attach again to read them."
            ),
            Self::MappingsLeft(pid, why) => write!(
                f,
                "rprof's memory is still mapped in process {pid}, since {why}. That does it no harm, and the next attach removes it."
            ),
            Self::ChildrenOutlived => write!(
                f,
                "Processes that the program started were still running when it ended. Their later work is not counted."
            ),
        }
    }
}

/// The kind of the warning about a begin with no end.
pub const LEFT_OPEN: &str = "region-left-open";

impl From<RunWarning> for Warning {
    fn from(warning: RunWarning) -> Self {
        Self {
            kind: warning.kind().into(),
            message: warning.to_string(),
        }
    }
}

/// The first few names, shortened.
pub struct List<'a>(pub &'a [String]);

impl fmt::Display for List<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: usize = 12;
        const CHARACTERS: usize = 100;
        for (index, name) in self.0.iter().take(NAMES).enumerate() {
            let shown: String = name.chars().take(CHARACTERS).collect();
            let (separator, cut) = (
                if index == 0 { "" } else { ", " },
                if shown.len() < name.len() { "..." } else { "" },
            );
            write!(f, "{separator}\"{shown}{cut}\"")?;
        }
        match self.0.len().saturating_sub(NAMES) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
