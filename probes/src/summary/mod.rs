//! Turns timings into a machine's figures. Nothing here touches the machine.

mod cycles;
mod doubt;
mod plateaus;
mod warnings;

use cycles::{Cycles, giga};
pub use doubt::{UNDER_LOAD, best_of, limit_doubt_to};

use crate::kernel::{Kernel, Pattern};
use crate::plan::Figure;
use crate::plan::teams::Team;
use crate::run::Timed;
use crate::topology::Cpu;
use crate::{
    BandwidthCeiling, BandwidthRoof, ComputeRoof, IntensityPoint, Latency, Machine, SizePoint,
};

/// Adds all that was timed to a machine that has its caches and conditions.
pub fn fill(machine: &mut Machine, timed: &[Timed], teams: &[Team], cpus: &[Cpu]) {
    let cycles = Cycles { timed, teams, cpus };
    machine.clocks = cycles.clocks();
    machine.issue_width = cycles.issue_width();
    machine.instructions = cycles.instructions();
    machine.penalties = cycles.penalties();
    for winner in winners(timed) {
        add(machine, winner, &teams[winner.trial.team], &cycles);
    }
    if !doubt::is_under_load(machine) {
        plateaus::check_caches(&mut machine.caches, timed);
    }
    let warnings = warnings::of(machine);
    machine.warnings.extend(warnings);
}

fn gbytes_per_s(timed: &Timed, level: &str) -> f64 {
    giga(timed, timed.trial.kernel.work().bytes_at(level))
}

/// The fastest trial of each team for each figure.
fn winners(timed: &[Timed]) -> Vec<&Timed> {
    let mut winners: Vec<&Timed> = Vec::new();
    for candidate in timed {
        match winners
            .iter_mut()
            .find(|w| w.trial.rivals(&candidate.trial))
        {
            Some(winner) if winner.score() < candidate.score() => *winner = candidate,
            Some(_) => {}
            None => winners.push(candidate),
        }
    }
    winners
}

fn add(machine: &mut Machine, timed: &Timed, team: &Team, cycles: &Cycles) {
    let kernel = timed.trial.kernel;
    let work = kernel.work();
    let threads = team.workers.len() as u32;
    let core_type = team.core_type.map(|kind| kind.name().to_owned());
    let spread = timed.spread();
    match timed.trial.figure.clone() {
        Figure::Timing => {}
        Figure::Compute { name, precision } => machine.compute.push(ComputeRoof {
            name,
            precision: precision.name().into(),
            threads,
            gflops: giga(timed, work.flops),
            theoretical_gflops: cycles.theoretical_gflops(&timed.trial),
            spread,
            core_type,
        }),
        Figure::Bandwidth { set, pattern } => machine.bandwidth.push(BandwidthRoof {
            level: set.level.into(),
            pattern,
            threads,
            gbytes_per_s: gbytes_per_s(timed, set.level),
            stream_gbytes_per_s: matches!(kernel, Kernel::Stream(s) if s.pattern == Pattern::Triad)
                .then(|| gbytes_per_s(timed, "L1")),
            working_set_bytes: Some(
                u64::from(threads) * kernel.footprint() * timed.trial.schedule.blocks.max(1),
            ),
            spread,
            core_type,
            doubtful: set.doubtful,
        }),
        Figure::Ceiling {
            level,
            pattern,
            condition,
        } => machine.bandwidth_ceilings.push(BandwidthCeiling {
            level: level.into(),
            pattern: pattern.into(),
            condition,
            threads,
            gbytes_per_s: gbytes_per_s(timed, level),
            spread,
            typical_slowdown: timed.typical_slowdown(),
        }),
        Figure::Latency { level, condition } => {
            machine.latencies.extend(cycles.unloaded_ghz().map(|ghz| {
                let cycles = ghz / giga(timed, work.operations) - Kernel::CHASE_CYCLES;
                Latency {
                    level: level.into(),
                    condition: condition.map(str::to_owned),
                    nanoseconds: cycles / ghz,
                    cycles,
                }
            }));
        }
        Figure::Size(bytes) => machine.size_sweep.push(SizePoint {
            bytes,
            gbytes_per_s: giga(timed, work.load_bytes),
        }),
        Figure::Intensity(_) => machine.intensity_sweep.push(IntensityPoint {
            threads,
            intensity: work.flops as f64 / work.line_bytes as f64,
            gflops: giga(timed, work.flops),
        }),
    }
}
