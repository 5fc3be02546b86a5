//! Roofs that were measured beside other work: which of them may be low, and how two probes add up.
//!
//! A roof is the best of many short spans, so most come out right even on a busy machine.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Machine, Warning};

/// The kind of the warning that some roofs may be low.
pub const UNDER_LOAD: &str = "roofs-under-load";
/// A roof that is this near to what the hardware allows cannot be much too low.
const NEARLY_ALL: f64 = 1.0 - WIDE_SPREAD;

/// Leaves in doubt only the roofs that a program with so many threads is judged against.
pub fn limit_doubt_to(machine: &mut Machine, threads: u32) {
    if machine.warnings.iter().any(|it| it.kind == UNDER_LOAD) {
        machine.warnings.retain(|it| it.kind != UNDER_LOAD);
        machine.warnings.extend(warning(machine, threads));
    }
}

/// Joins a probe to an earlier one of the same machine, if either was disturbed.
pub fn best_of(latest: Machine, earlier: Machine) -> Machine {
    if !is_under_load(&latest) && !is_under_load(&earlier) {
        return latest;
    }
    let is_quick = |it: &Machine| it.conditions.as_ref().is_none_or(|it| it.quick);
    let rank = |it: &Machine| (is_quick(it), other_load(it));
    let (mut best, other) = match rank(&latest) <= rank(&earlier) {
        true => (latest, earlier),
        false => (earlier, latest),
    };
    for roof in &mut best.compute {
        let key = (&roof.name, &roof.precision, roof.threads, &roof.core_type);
        let mut rivals = other.compute.iter();
        if let Some(rival) =
            rivals.find(|it| (&it.name, &it.precision, it.threads, &it.core_type) == key)
            && rival.gflops > roof.gflops
        {
            *roof = rival.clone();
        }
    }
    for roof in &mut best.bandwidth {
        let key = (&roof.level, &roof.pattern, roof.threads, &roof.core_type);
        let mut rivals = other.bandwidth.iter().filter(|it| !it.doubtful);
        if let Some(rival) =
            rivals.find(|it| (&it.level, &it.pattern, it.threads, &it.core_type) == key)
        {
            let ratio = rival.gbytes_per_s / roof.gbytes_per_s;
            if ratio > 1.0 {
                *roof = rival.clone();
            }
            // The other probe is one more repeat.
            let apart = 1.0 - ratio.min(1.0 / ratio);
            roof.spread = Some(roof.spread.map_or(apart, |spread| spread.min(apart)));
        }
    }
    let least_load = other_load(&best).min(other_load(&other));
    (best.conditions.iter_mut()).for_each(|it| it.other_load = least_load);
    best.warnings.retain(|it| it.kind != UNDER_LOAD);
    best.warnings.extend(warning(&best, u32::MAX));
    best
}

/// Names the roofs that may be low, among those that bear on up to `threads` threads.
pub(super) fn warning(machine: &Machine, threads: u32) -> Option<Warning> {
    is_under_load(machine).then_some(())?;
    let of_compute = machine.compute.iter().map(|it| it.threads);
    let teams = of_compute.chain(machine.bandwidth.iter().map(|it| it.threads));
    let teams: BTreeSet<_> = teams.collect();
    // A count between two teams has its roof from both.
    let largest = teams.range(threads..).next().copied().unwrap_or(threads);
    let mut smallest_team = BTreeMap::new();
    for &team in teams.range(..=largest) {
        let compute = machine.compute.iter().filter(|it| it.threads == team);
        let precisions = compute.map(|it| &it.precision);
        let bandwidth = machine.bandwidth.iter().filter(|it| it.threads == team);
        let levels = bandwidth.map(|it| &it.level);
        let doubtful = precisions.filter(|it| !is_compute_sure(machine, it, team));
        for name in doubtful.chain(levels.filter(|it| !is_bandwidth_sure(machine, it, team))) {
            smallest_team.entry(name).or_insert(team);
        }
    }
    let name = |(name, team): (&String, u32)| match team {
        1 => name.clone(),
        _ => format!("{name} from {team} threads"),
    };
    let names: Vec<_> = smallest_team.into_iter().map(name).collect();
    (!names.is_empty()).then(|| Warning {
        kind: UNDER_LOAD.into(),
        message: format!(
            "other work took {:.0}% of the CPUs while the roofs were measured, and these may be \
             low: {}",
            100.0 * other_load(machine),
            names.join(", ")
        ),
    })
}

fn is_compute_sure(machine: &Machine, precision: &str, threads: u32) -> bool {
    let of_team = machine.compute.iter().filter(|it| it.threads == threads);
    let peaks = of_team.filter(|it| it.precision == precision);
    let peak = peaks
        .filter_map(|it| it.theoretical_gflops)
        .reduce(f64::max);
    let roof = |threads| machine.compute_roof(precision, threads).unwrap_or(0.0);
    roof(threads) >= NEARLY_ALL * peak.unwrap_or(roof(1) * cores(machine, threads))
}

/// Threads that take turns on their CPUs may repeat a low figure well, so a team is sure only if it
/// did as much as its cores do alone.
fn is_bandwidth_sure(machine: &Machine, level: &str, threads: u32) -> bool {
    let roof = |threads| machine.bandwidth_roof(level, threads).unwrap_or(0.0);
    if threads > 1 {
        return roof(threads) >= NEARLY_ALL * roof(1) * cores(machine, threads);
    }
    let mut alone = machine.bandwidth.iter().filter(|it| it.threads == 1);
    alone.any(|it| {
        let repeats_well = it.spread.is_some_and(|spread| spread <= WIDE_SPREAD);
        it.level == level && it.gbytes_per_s == roof(1) && repeats_well
    })
}

fn cores(machine: &Machine, threads: u32) -> f64 {
    let all = machine.conditions.as_ref().map_or(threads, |it| it.cores);
    threads.min(all.max(1)).into()
}

/// An idle desktop takes a few per cent, and the best repeats fall between such interruptions.
const MOST_LOAD: f64 = 0.15;
pub(super) const WIDE_SPREAD: f64 = 0.15;

pub fn is_under_load(machine: &Machine) -> bool {
    other_load(machine) > MOST_LOAD
}

pub(super) fn other_load(machine: &Machine) -> f64 {
    machine.conditions.as_ref().map_or(0.0, |c| c.other_load)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BandwidthRoof, ComputeRoof, Conditions};

    /// Two cores with a peak of 50 GFLOP/s each, and figures for one thread and two.
    fn probed(other_load: f64, gflops: [f64; 2], dram: [f64; 2]) -> Machine {
        let compute = |(threads, gflops)| ComputeRoof {
            precision: "f64".into(),
            threads,
            gflops,
            theoretical_gflops: Some(50.0 * f64::from(threads)),
            ..ComputeRoof::default()
        };
        let bandwidth = |(threads, gbytes_per_s)| BandwidthRoof {
            level: "DRAM".into(),
            threads,
            gbytes_per_s,
            spread: Some(0.02),
            ..BandwidthRoof::default()
        };
        let mut machine = Machine {
            compute: (1..).zip(gflops).map(compute).collect(),
            bandwidth: (1..).zip(dram).map(bandwidth).collect(),
            conditions: Some(Conditions {
                other_load,
                cores: 2,
                ..Conditions::default()
            }),
            ..Machine::default()
        };
        machine.warnings.extend(warning(&machine, u32::MAX));
        machine
    }

    fn in_doubt(machine: &Machine) -> Option<&str> {
        Some(machine.warnings.first()?.message.split_once("low: ")?.1)
    }

    #[test]
    fn only_roofs_that_the_load_may_have_lowered_are_in_doubt() {
        assert_eq!(in_doubt(&probed(0.7, [49.0, 97.0], [20.0, 38.0])), None);
        assert_eq!(in_doubt(&probed(0.0, [49.0, 50.0], [20.0, 21.0])), None);
        let mut machine = probed(0.7, [30.0, 50.0], [20.0, 21.0]);
        assert_eq!(in_doubt(&machine), Some("DRAM from 2 threads, f64"));
        limit_doubt_to(&mut machine, 1);
        assert_eq!(in_doubt(&machine), Some("f64"));
    }

    #[test]
    fn disturbed_probes_add_up_to_the_best_of_each_roof() {
        let first = probed(0.5, [49.0, 50.0], [20.0, 30.0]);
        let best = best_of(probed(0.7, [45.0, 97.0], [19.0, 21.0]), first);
        let compute = [1, 2].map(|threads| best.compute_roof("f64", threads));
        assert_eq!(compute, [Some(49.0), Some(97.0)]);
        assert_eq!(best.bandwidth_roof("DRAM", 2), Some(30.0));
        assert_eq!(in_doubt(&best), Some("DRAM from 2 threads"));

        let quiet = probed(0.01, [48.0, 96.0], [20.0, 29.0]);
        assert_eq!(in_doubt(&best_of(quiet.clone(), best)), None);
        let earlier = probed(0.01, [60.0, 120.0], [30.0, 40.0]);
        assert_eq!(best_of(quiet.clone(), earlier), quiet);
    }
}
