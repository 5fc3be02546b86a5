//! How much of the time that code took under counting was the counting's. Each kind of event has a
//! price on this machine. The benchmarks `overhead` and `apps` check the result against native runs.

use rprof_translator::{Cost, Prices};

/// Any code is slowed by up to this share, by the sampler's interrupts and by rprof's threads.
const DISTURBANCE: f64 = 0.03;
/// A block's copy lies elsewhere than it does, and so takes more or less time: by up to so many cycles, and
/// by no more than one of its instructions takes.
const PLACEMENT_CYCLES: f64 = 0.6;
/// The error of what is taken out, relative to that.
pub const OVERHEAD_ERROR: f64 = 0.3;
/// Counting makes nothing more than six times slower.
pub const MOST_OVERHEAD: f64 = 5.0 / 6.0;

/// The part of `seconds`, in which code of this `cost` ran, that counting added.
pub fn counting_seconds(cost: &Cost, seconds: f64) -> f64 {
    let added = Prices::here().seconds(cost.overhead);
    // A thread that spins is not held up by running slowly.
    let working = 1.0 - cost.spinning as f64 / (cost.instructions as f64).max(1.0);
    (added * working).min(MOST_OVERHEAD * seconds).max(0.0)
}

/// The relative error that remains in the `seconds` of code of this `cost`, were every price right.
pub fn unpriced_error(cost: &Cost, seconds: f64) -> f64 {
    let per_instruction = 1.0 / (cost.instructions as f64).max(1.0);
    let per_block = per_instruction.min(PLACEMENT_CYCLES * Prices::here().cycle / seconds);
    DISTURBANCE.hypot(cost.branches as f64 * per_block)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_blocks_that_run_fast_are_unsure_of_their_time() {
        let percent = |instructions_each: i64, cycles_each: f64| {
            let cost = Cost {
                branches: 1000,
                instructions: 1000 * instructions_each,
                ..Cost::default()
            };
            let seconds = 1000.0 * cycles_each * Prices::here().cycle;
            (100.0 * unpriced_error(&cost, seconds)).round()
        };
        let errors = [percent(6, 1.0), percent(6, 15.0), percent(200, 50.0)];
        assert_eq!(errors, [17.0, 5.0, 3.0]);
    }
}
