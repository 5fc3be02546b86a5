//! Why a row seems to beat its roof, which no program can do.

use super::{Interval, Knowledge, Limit, Roof, Verdict, limits};
use crate::profile::{Machine, Profile, Row, Source};

/// How far repeated probes of a quiet machine differ.
const LEAST_NOISE: f64 = 0.05;

/// In less time than this, out-of-order execution moves much of a call's work past its markers.
const SHORTEST_TIMED_CALL: f64 = 1e-6;

/// The kind of the warning that says that a profile's roofs are not those it ran under.
pub const OTHER_MACHINE: &str = "other-machine";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    OtherMachine,
    UncountedThreads,
    UnprobedThreads,
    CoarseTime,
    CacheModel,
    RoughCount,
    LowRoof,
}

impl Cause {
    /// Whether the row's own figures are at fault, and not the roofs.
    pub fn is_in_the_row(self) -> bool {
        !matches!(
            self,
            Self::OtherMachine | Self::UnprobedThreads | Self::LowRoof
        )
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::OtherMachine => {
                "the program ran on a faster machine than the one these roofs are for"
            }
            Self::UncountedThreads => {
                "more threads worked than were counted, as the CPU time shows"
            }
            Self::UnprobedThreads => {
                "more threads worked than the roofs were measured for; use `rprof run --reprobe` \
                 on the same CPUs"
            }
            Self::CoarseTime => {
                "the time is sampled, rough or too short to be right; mark a longer region"
            }
            Self::CacheModel => {
                "the real caches kept more than the simulated ones, so the traffic is overstated"
            }
            Self::RoughCount => {
                "the count is too high by its error; `rprof run --twice` narrows that"
            }
            Self::LowRoof => {
                "the roof was measured under load or at a lower clock; use `rprof run --reprobe` \
                 on a quiet machine"
            }
        }
    }
}

/// The likely cause for the roof that the row is furthest above, if it is above any.
pub fn above_roof(row: &Row, verdict: &Verdict, profile: &Profile) -> Option<Cause> {
    Some(exceeded_roofs(row, verdict, profile).first()?.1)
}

/// Each roof that the row is shown above by more than the roof's noise, the furthest first.
///
/// A wide error bar is no excuse: it is the value that readers see and that advice would rest on.
pub fn exceeded_roofs(row: &Row, verdict: &Verdict, profile: &Profile) -> Vec<(Roof, Cause)> {
    let nearest = verdict.binding.as_ref().map_or(0.0, |it| it.share.value);
    let Some(taken) = Interval::seconds(row).filter(|_| nearest > 1.0 + LEAST_NOISE) else {
        return Vec::new();
    };
    let (machine, threads) = (&profile.machine, verdict.threads);
    let mut limits = limits(row, machine, threads);
    limits.sort_by(|a, b| b.seconds.value.total_cmp(&a.seconds.value));
    let exceeded = |limit: Limit| {
        let (Knowledge::About(share) | Knowledge::Above(share)) =
            limit.seconds.over(taken)?.knowledge()
        else {
            return None;
        };
        (share > 1.0 + noise(machine, limit.roof, threads)).then(|| {
            let cause = of_the_run(row, taken.value, threads, profile);
            (
                limit.roof,
                cause.unwrap_or_else(|| of_the_figures(row, limit, taken, share)),
            )
        })
    };
    limits.into_iter().filter_map(exceeded).collect()
}

/// A cause that would lift a row above any roof.
fn of_the_run(row: &Row, seconds: f64, threads: u32, profile: &Profile) -> Option<Cause> {
    let probed = profile.machine.compute.iter().map(|it| it.threads).max();
    let busy = row.cpu_seconds.map_or(0.0, |cpu| cpu / seconds);
    if profile.warnings.iter().any(|it| it.kind == OTHER_MACHINE) {
        Some(Cause::OtherMachine)
    } else if busy > f64::from(threads) + 0.5 {
        Some(Cause::UncountedThreads)
    } else {
        probed
            .filter(|&it| it < threads)
            .map(|_| Cause::UnprobedThreads)
    }
}

/// Blames the least certain of the time, the amount and the roof.
fn of_the_figures(row: &Row, limit: Limit, taken: Interval, share: f64) -> Cause {
    let is_simulated = |level| row.traffic(level).is_from(Source::Simulated);
    let is_sampled = row.seconds.is_from(Source::Sampled);
    let is_short = taken.value < SHORTEST_TIMED_CALL * row.calls.unwrap_or(1) as f64;
    let amount_error = 1.0 - limit.seconds.low / limit.seconds.value;
    let is_time_vague = taken.error() > amount_error && 1.0 + taken.error() >= share;
    if is_time_vague || (is_short && !is_sampled) {
        Cause::CoarseTime
    } else if matches!(limit.roof, Roof::Bandwidth(level) if is_simulated(level)) {
        Cause::CacheModel
    } else if share * (1.0 - amount_error) <= 1.0 {
        Cause::RoughCount
    } else if is_sampled {
        Cause::CoarseTime
    } else {
        Cause::LowRoof
    }
}

/// The spread of the probe that set the roof, if that is wider than a quiet machine's.
pub(super) fn noise(machine: &Machine, roof: Roof, threads: u32) -> f64 {
    let compute = machine.compute.iter().filter(|_| roof == Roof::Compute);
    let bandwidth = machine
        .bandwidth
        .iter()
        .filter(|it| it.level == roof.name());
    let probes = compute
        .map(|it| (it.threads, it.gflops, it.spread))
        .chain(bandwidth.map(|it| (it.threads, it.gbytes_per_s, it.spread)));
    let highest = probes
        .filter(|probe| probe.0 <= threads)
        .max_by(|a, b| a.1.total_cmp(&b.1));
    highest
        .and_then(|probe| probe.2)
        .unwrap_or(0.0)
        .max(LEAST_NOISE)
}
