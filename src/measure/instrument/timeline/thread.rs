//! What a thread did, and the most that measuring it can have cost.

use rprof_translator::{Activity, Cost};

use crate::measure::overhead::{MOST_OVERHEAD, counting_seconds, seconds_per_stop};
use crate::measure::sampling::seconds_per_sleep;

// The most that tracing adds, in seconds, with room for a slow processor.
const PER_TRACED_BLOCK: f64 = 8e-9;
const PER_PROBE: f64 = 2.5e-9;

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
    pub(super) sampling: f64,
    /// The price of what stops took, and that the sampler added to other sleeps.
    pub(super) switching: f64,
    /// Of the code that was counted and not traced.
    pub(super) counted: Cost,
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
        self.tracing_overhead += traced.overhead.increments as f64 * PER_TRACED_BLOCK
            + traced.overhead.probes as f64 * PER_PROBE;
        self.flops += counted.total_flops() as f64 + traced.total_flops() as f64;
        self.sampling += activity.sampling_ticks as f64 * seconds_per_tick;
        self.switching +=
            activity.sleeps.saturating_sub(activity.stops) as f64 * seconds_per_sleep();
        if activity.stops > 0 {
            self.switching += activity.stops as f64 * seconds_per_stop();
        }
        self.counted.add(counted, 1);
    }

    /// That is all in the kernel, so a price that is too high takes nothing from the program's own code.
    pub(super) fn switching(&self) -> f64 {
        (self.switching.min(self.system)).min(MOST_OVERHEAD * self.cpu.max(0.0))
    }

    /// The CPU seconds that counting and samples of the stack added, if nothing was traced.
    pub(super) fn overhead(&self) -> f64 {
        // What follows a wait for a translation is mostly the kernel's time.
        let cpu = self.cpu.max(0.0);
        let sampling = self.sampling.min(cpu);
        sampling + counting_seconds(&self.counted, cpu - sampling)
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
