//! Before counters are trusted, they measure a program whose work is known.
//!
//! That program is rprof itself, started and measured as any other: the same groups, markers,
//! threads, scaling and formulas.

mod breakpoints;
mod load;
mod round;

use std::time::Duration;

pub use load::{Load, Loops};
pub use round::Round;

use super::setup::Setup;
pub use super::verdict::{Known, Verdict};
use crate::profile::{Level, Row};

/// The hidden command of rprof's that runs a [`Load`], given as JSON.
pub const LOAD_COMMAND: &str = "self-check-load";

const TIME_PER_LOOP: Duration = Duration::from_millis(10);
const LEAST_TIME_PER_MULTIPLEXED_LOOP: Duration = Duration::from_millis(200);
/// Enough for each group to have a dozen.
const TURNS_PER_LOOP: f64 = 50.0;
/// An administrator can make a turn as long as they like.
const MOST_TIME_PER_LOOP: Duration = Duration::from_secs(1);

/// It is not for a set with breakpoints, if none of them counts FLOPs.
pub fn is_possible(setup: &Setup) -> bool {
    !setup.set.is_for_one_program() || !breakpoints::moved(&setup.plan).1.is_empty()
}

impl Setup {
    /// What the self-check counts, and the load that it runs.
    pub fn for_self_check(&self) -> (Self, Load) {
        let mut setup = self.clone();
        if !self.set.is_for_one_program() {
            return (setup, Load::Loops(self.loops()));
        }
        let (plan, loops) = breakpoints::moved(&self.plan);
        setup.plan = plan;
        (setup, Load::Breakpoints(loops))
    }

    /// The self-check's loops for these counters.
    pub fn loops(&self) -> Loops {
        let caches = rprof_probes::local().unwrap_or_default().caches;
        let largest_cache = caches.iter().map(|cache| cache.bytes).max().unwrap_or(0);
        let cores = self.plan.cores.iter().filter(|core| core.counts("flops"));
        let turns = self.uncore.iter().map(|it| it.turn).chain([self.plan.turn]);
        let many_turns = turns
            .map(|it| it.times(TURNS_PER_LOOP))
            .max()
            .unwrap_or_default();
        Loops {
            cpus: cores.map(|core| core.cpu).collect(),
            // An uncore, too, may have more events than counters.
            time_per_loop: match self.plan.is_multiplexed() || self.uncore.is_ok() {
                true => many_turns.clamp(LEAST_TIME_PER_MULTIPLEXED_LOOP, MOST_TIME_PER_LOOP),
                false => TIME_PER_LOOP,
            },
            // A cache may keep its own size of a stream, which must be well within the tolerance.
            array_bytes: (6 * largest_cache)
                .max(64 << 20)
                .min(rprof_probes::free_memory().map_or(u64::MAX, |free| free / 2)),
        }
    }

    /// What the `rows` that these counters gave for `loops` show of them.
    pub fn judge(&self, loops: &[Known], rows: &[Row]) -> Verdict {
        Verdict::of(loops, rows, |known, level| {
            let mut cores = self.plan.cores.iter().filter(|core| core.cpu == known.cpu);
            cores.any(|core| core.counts(level.name()))
                || level == Level::Dram && self.uncore.is_ok()
        })
    }
}
