//! Why a row seems to beat its roof, which no program can do.

use super::{Roof, Verdict};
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
    LowRoof,
}

impl Cause {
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
                "the time is sampled or too short to be right; mark a longer region"
            }
            Self::CacheModel => {
                "the real caches kept more than the simulated ones, so the traffic is overstated"
            }
            Self::LowRoof => {
                "the roof was measured under load or at a lower clock; use `rprof run --reprobe` \
                 on a quiet machine"
            }
        }
    }
}

/// The likely cause, if the row lies above its roof by more than its error and the roof's noise.
pub fn above_roof(row: &Row, verdict: &Verdict, profile: &Profile) -> Option<Cause> {
    let binding = verdict.binding.as_ref()?;
    if binding.share.low <= 1.0 + noise(&profile.machine, binding.roof, verdict.threads) {
        return None;
    }
    let seconds = row.seconds?;
    let probed_threads = profile
        .machine
        .compute
        .iter()
        .map(|roof| roof.threads)
        .max();
    let has_source = |key, source| row.source.get(key) == Some(&source);
    let busy_threads = row.cpu_seconds.map_or(0.0, |cpu| cpu / seconds);

    Some(
        if profile
            .warnings
            .iter()
            .any(|warning| warning.kind == OTHER_MACHINE)
        {
            Cause::OtherMachine
        } else if busy_threads > f64::from(verdict.threads) + 0.5 {
            Cause::UncountedThreads
        } else if probed_threads.is_some_and(|probed| probed < verdict.threads) {
            Cause::UnprobedThreads
        } else if has_source("seconds", Source::Sampled)
            || seconds < SHORTEST_TIMED_CALL * row.calls.unwrap_or(1) as f64
        {
            Cause::CoarseTime
        } else if binding.roof != Roof::Compute
            && has_source(binding.roof.name(), Source::Simulated)
        {
            Cause::CacheModel
        } else {
            Cause::LowRoof
        },
    )
}

/// The spread of the probe that set the roof, if that is wider than a quiet machine's.
fn noise(machine: &Machine, roof: Roof, threads: u32) -> f64 {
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
