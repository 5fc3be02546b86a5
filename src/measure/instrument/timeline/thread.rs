//! What a thread did, and the most that measuring it can have cost.

use rprof_translator::{Activity, Cost};

// The most that translated code adds, in seconds, with room for a slow processor.
const PER_INDIRECT_BRANCH: f64 = 2e-9;
const PER_COUNTED_BLOCK: f64 = 0.6e-9;
const PER_TRACED_BLOCK: f64 = 8e-9;
const PER_PROBE: f64 = 2.5e-9;
/// Counting makes nothing more than four times slower.
pub const MOST_OVERHEAD: f64 = 0.75;

/// The most seconds that counting can have added.
pub fn counting_overhead(cost: &Cost) -> f64 {
    cost.indirect_branches as f64 * PER_INDIRECT_BRANCH + cost.blocks as f64 * PER_COUNTED_BLOCK
}

/// What one thread did in a row during one phase.
#[derive(Clone, Default)]
pub struct ThreadWork {
    pub(super) work: f64,
    pub(super) traced_work: f64,
    pub(super) flops: f64,
    pub(super) paused: f64,
    pub(super) stalled: f64,
    pub(super) cpu: f64,
    pub(super) starved: f64,
    pub(super) system: f64,
    pub(super) counting_overhead: f64,
    pub(super) tracing_overhead: f64,
    pub(super) markers: f64,
}

impl ThreadWork {
    pub fn add(&mut self, activity: &Activity, seconds_per_tick: f64) {
        let [counted, traced] = &activity.cost;
        let work = |cost: &Cost| {
            cost.instructions as f64 - cost.spinning as f64 + cost.total_flops() as f64
        };
        self.work += work(counted) + work(traced);
        self.traced_work += work(traced);
        self.paused += activity.paused_ticks as f64 * seconds_per_tick;
        self.stalled += activity.stalled_ticks as f64 * seconds_per_tick;
        self.cpu += (activity.ticks as f64 - activity.idle_ticks as f64) * seconds_per_tick;
        self.starved += activity.starved_ticks as f64 * seconds_per_tick;
        self.system += activity.system_nanoseconds as f64 * 1e-9;
        self.markers += activity.hook_calls as f64;
        self.tracing_overhead +=
            traced.blocks as f64 * PER_TRACED_BLOCK + traced.probes as f64 * PER_PROBE;
        for cost in [counted, traced] {
            self.flops += cost.total_flops() as f64;
            // A thread that spins is not held up by running slowly.
            let busy = 1.0 - cost.spinning as f64 / (cost.instructions as f64).max(1.0);
            self.counting_overhead += busy * counting_overhead(cost);
        }
    }
}

pub fn sum(threads: &[ThreadWork], field: fn(&ThreadWork) -> f64) -> f64 {
    threads.iter().map(field).sum()
}

pub fn most<'a>(
    threads: impl IntoIterator<Item = &'a ThreadWork>,
    field: fn(&ThreadWork) -> f64,
) -> f64 {
    threads.into_iter().map(field).fold(0.0, f64::max)
}
