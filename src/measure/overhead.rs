//! How much of the time that code took under counting was the counting's. Each kind of event has a
//! price on this machine. The benchmarks `overhead` and `apps` check the result against native runs.

use rprof_translator::{Cost, Prices};

/// The relative error of any time: how a run differs from the next, and a loop with where its code lies.
pub const TIME_NOISE: f64 = 0.1;
/// The error of what is taken out, relative to that.
pub const OVERHEAD_ERROR: f64 = 0.3;
/// Counting makes nothing more than six times slower.
pub const MOST_OVERHEAD: f64 = 5.0 / 6.0;

/// The part of `seconds`, in which code of this `cost` ran in user mode, that counting added.
pub fn counting_seconds(cost: &Cost, seconds: f64) -> f64 {
    let added = Prices::here().seconds(cost.overhead);
    // A thread that spins is not held up by running slowly.
    let working = 1.0 - cost.spinning as f64 / (cost.instructions as f64).max(1.0);
    (added * working).min(MOST_OVERHEAD * seconds).max(0.0)
}
