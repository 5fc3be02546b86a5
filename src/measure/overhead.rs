//! How much of the time that code took under counting was the counting's. Each kind of event has a
//! price on this machine. The benchmarks `overhead` and `apps` check the result against native runs.

use rprof_translator::{Cost, Prices};

/// Any code is slowed by up to this share, by what interrupts and rprof's threads take from the caches.
const DISTURBANCE: f64 = 0.05;
/// A block's copy lies elsewhere than it does, and so is predicted and prefetched otherwise. That gains or
/// loses up to the time of so many of its instructions.
const PLACEMENT: f64 = 0.75;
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

/// The relative error that the time of code of this `cost` would have were every price right.
pub fn unpriced_error(cost: &Cost) -> f64 {
    DISTURBANCE.hypot(PLACEMENT * cost.branches as f64 / (cost.instructions as f64).max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_in_short_blocks_is_less_sure_of_its_time() {
        let percent = |instructions| {
            let cost = Cost {
                branches: 1,
                instructions,
                ..Cost::default()
            };
            (100.0 * unpriced_error(&cost)).round()
        };
        assert_eq!([6, 20, 200].map(percent), [13.0, 6.0, 5.0]);
    }
}
