//! What can go wrong with a measurement, and how to say it: the symptom, then the next step.

use std::fmt;

use crate::profile::Warning;

pub(super) const CPU_CONTENTION: &str = "cpu-contention";

/// Lists are of region names. Numbers are limits.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RunWarning {
    #[error("An end without a begin on the same thread was ignored for {names}.", names = List(.0))]
    StrayEnd(Vec<String>),
    #[error("A begin had no end for {names}. It counts until its thread ended.", names = List(.0))]
    LeftOpen(Vec<String>),
    #[error("Names are cut to {1} bytes, and those that are then equal merge: {names}.", names = List(.0))]
    NameCut(Vec<String>, usize),
    #[error("At most {1} different regions can be open at once, so these are not measured: {names}.", names = List(.0))]
    TooDeep(Vec<String>, usize),
    #[error("Regions nested in over {1} different orders, so these are not measured: {names}.", names = List(.0))]
    TooManyPaths(Vec<String>, usize),
    #[error(
        "Only the first {0} region names were measured. Leave iteration numbers and the like out of names."
    )]
    TooManyRegions(usize),
    #[error("Markers work on at most {0} threads of a process. The rest were ignored.")]
    TooManyThreads(usize),
    #[error(
        "A process had no room for the markers' memory, so its regions are missing. Raise ulimit -v."
    )]
    MarkersNotConnected,
    /// Programs, and why.
    #[error("The markers of {names} were not read, since {1}.", names = List(.0))]
    MarkersLost(Vec<String>, &'static str),
    #[error("LIKWID's reset discards nothing here, so earlier calls still count in {names}. Give a warm-up another name.", names = List(.0))]
    NotReset(Vec<String>),
    /// Why some code ran unseen.
    #[error("Some code ran unseen, so FLOPs, bytes and rates are lower bounds: {0}.")]
    Uncounted(String),
    /// Why work could not be told apart by region.
    #[error("The work of regions is not measured: {0}. Use fewer regions.")]
    Unattributed(String),
    #[error(
        "AMX instructions are counted as if every tile were full, so FLOPs and bytes are upper bounds."
    )]
    TilesAssumedFull,
    /// The share of its time that the program waited for a CPU.
    #[error("Threads waited for a CPU {percent:.0}% of the time, which lowers the rates shown. Use an idle machine, and no more threads than CPUs.", percent = 100.0 * .0)]
    Starved(f64),
    /// The share of the CPUs' working time that a hypervisor took from a native run.
    #[error("The hypervisor withheld the CPUs for {percent:.0}% of the time that they had work, which lowers the rates shown. Run again when the host is less busy.", percent = 100.0 * .0)]
    Stolen(f64),
    #[error(
        "The kernel dropped samples, so the times of functions and loops have wider error bars, and FLOPs from samples may be shared out wrongly. Regions are not affected. Use an idle machine, and see that kernel.perf_event_max_sample_rate is at least 10000."
    )]
    SamplesLost,
    /// What the interpreter is.
    #[error(
        "rprof cannot read the frames of {0}, so the rows are native code. It reads CPython 3.10 to 3.15."
    )]
    PythonUnreadable(String),
    /// The share of the time whose callers there was no room to record.
    #[error("The program had more different stacks than rprof has room for, so {percent:.0}% of its time is under \"[folded callers]\" in the tree.", percent = 100.0 * .0)]
    StacksFolded(f64),
    #[error(
        "The program asked for a shadow stack (CET), which translated code cannot keep, and ran without one."
    )]
    ShadowStackRefused,
    #[error(
        "No more memory could be locked for samples, so functions and loops have coarser figures, or none. Regions are not affected. Raise `ulimit -l` or kernel.perf_event_mlock_kb."
    )]
    NoLockedMemory,
    #[error("Traffic beyond L1 was not measured, as --no-cache-model asked.")]
    NoCacheModel,
    #[error("Traffic beyond L1 was not measured for {names}: too little ran while rprof was tracing. Use --twice.", names = List(.0))]
    TrafficUnseen(Vec<String>),
    #[error("Tracing slowed {names} throughout, so no rate is given.", names = List(.0))]
    Distorted(Vec<String>),
    /// How the two runs differed.
    #[error(
        "The two runs did different work: {0}. All figures are from the second run alone. Run without --twice, or make the program repeat itself."
    )]
    RunsDiffer(String),
    /// Why there was no second run.
    #[error("Only time was measured, since {0}.")]
    NoSecondRun(String),
    #[error("The second run did not reach its end. All figures are from the part of it that ran.")]
    SecondRunUnfinished,
    #[error("Nothing was measured: the program had not yet run for as long as --delay.")]
    WindowNeverBegan,
    #[error(
        "Processes that the program started were still running when it ended. Their later work is not counted."
    )]
    ChildrenOutlived,
    #[error("{}", .0.message)]
    Counters(Warning),
    #[error(
        "Markers in code that was loaded after rprof attached were not read. Attach again to read them."
    )]
    MarkersUnread,
    /// A launcher whose ranks are not its children.
    #[error(
        "The program ran {0}, whose ranks rprof cannot see. To measure them, run `{0} OPTIONS rprof run -- PROGRAM` and then `rprof merge`."
    )]
    Scheduler(String),
    /// A region that some ranks never entered, in the words of `merge`.
    #[error("{0}")]
    NotEntered(String),
    /// A process, and why.
    #[error(
        "rprof's memory is still mapped in process {0}, since {1}. That does it no harm, and the next attach removes it."
    )]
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
