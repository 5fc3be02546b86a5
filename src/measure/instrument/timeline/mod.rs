//! Works out how long a row would have taken untraced, and how many threads worked in it.
//!
//! What counting added is taken out of each untraced phase. The time of a traced phase is replaced by its work at the rate of the untraced phases on either
//! side. The result is kept between the time really taken and that time less the most that tracing
//! can have cost, which keeps a sleep in a window from vanishing.

mod concurrency;
mod thread;

use concurrency::Concurrency;
pub use thread::ThreadWork;
use thread::{most, sum};

use crate::measure::overhead::{MOST_OVERHEAD, OVERHEAD_ERROR};
use crate::profile::detail::Team;

/// The share of its CPU time that a thread may lose to the cache model running beside it.
const CONTENTION: f64 = 0.35;
/// How much a rate may change from one phase to the next, beyond what is seen.
const DRIFT: f64 = 0.05;

/// As many as the program has, unless it changes its own affinity.
fn cpus() -> f64 {
    static CPUS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CPUS.get_or_init(|| rprof_probes::allowed_cpus().map_or(usize::MAX, |it| it.len())) as f64
}

/// One or more phases of the same kind.
#[derive(Clone, Copy, Default)]
struct Stretch {
    seconds: f64,
    work: f64,
    /// The most of `seconds` that can be due to tracing.
    excess: f64,
    user: f64,
    /// What has been taken out of `seconds` for counting.
    counting: f64,
}

#[derive(Clone, Default)]
pub struct Timeline {
    seconds: f64,
    /// What may all lean one way, and the sum of the squares of the windows' own errors.
    uncertainty: f64,
    window_variance: f64,
    user: f64,
    system: f64,
    starved: f64,
    counting: f64,
    markers: f64,
    last_untraced: Option<Stretch>,
    /// Traced phases that wait for an untraced one to follow.
    pending: Option<Stretch>,
    concurrency: Concurrency,
}

pub struct Timing {
    pub seconds: f64,
    /// Relative.
    pub error: f64,
    pub distorted: bool,
    pub cpu_seconds: f64,
    pub system_seconds: f64,
    pub starved_seconds: f64,
    pub marker_seconds: f64,
    pub threads: u32,
    pub team: Option<Team>,
}

impl Timeline {
    /// `elapsed` is how long some thread was in the row, and `unserved` how long any that stopped had to wait.
    /// rprof itself used `rprof_cpu` seconds meanwhile.
    pub fn add_phase(
        &mut self,
        elapsed: f64,
        [unserved, rprof_cpu]: [f64; 2],
        threads: &[ThreadWork],
    ) {
        let busy = concurrency::busy(threads);
        let held_up = concurrency::delay(&busy, elapsed, |it| it.paused + it.stalled);
        // While one thread waits for rprof, another may have its CPU.
        let least = most(threads, |it| it.cpu).max(sum(threads, |it| it.cpu) / cpus());
        let held_up = (held_up + unserved).min(elapsed - least).max(0.0);
        let mut phase = Stretch {
            seconds: elapsed - held_up,
            counting: 0.0,
            work: sum(threads, |thread| thread.work),
            excess: 0.0,
            user: sum(threads, |thread| thread.cpu - thread.system),
        };
        self.concurrency.add_phase(phase.seconds, threads, &busy);
        self.starved += sum(threads, |thread| thread.starved);
        self.system += sum(threads, |thread| thread.system - thread.switching());
        self.markers += most(threads, |thread| thread.markers);
        // Another run need not wait for a CPU as this one did, unless for its own threads.
        let starved = most(busy.iter().copied(), |thread| thread.starved);
        let starved = starved.min(phase.seconds - least).max(0.0);
        phase.seconds -= starved.min(rprof_cpu);
        self.uncertainty += (starved - rprof_cpu).max(0.0);

        if sum(threads, |thread| thread.traced_work) <= 0.01 * phase.work {
            let running = busy.iter().map(|it| it.cpu).sum::<f64>().max(phase.seconds);
            let added: f64 = busy.iter().map(|it| it.overhead() + it.switching()).sum();
            // The threads that set the pace were slowed by this share, for as long as any ran.
            phase.counting = (added * phase.seconds / running)
                .max(0.0)
                .min(MOST_OVERHEAD * phase.seconds.max(0.0));
            phase.seconds -= phase.counting;
            phase.user -= sum(threads, ThreadWork::overhead);
            return self.add_untraced(phase);
        }
        let others_stalled = (sum(threads, |thread| thread.stalled) - held_up).max(0.0);
        phase.excess = sum(threads, |thread| thread.tracing_overhead)
            + others_stalled
            + sum(threads, |thread| thread.sampling + thread.switching())
            + CONTENTION * most(threads, |thread| thread.cpu);
        self.add_traced(phase);
    }

    /// Takes out the CPU time of a thread that turned out not to be in the row. The row's elapsed
    /// time does not depend on it.
    pub fn subtract(&mut self, thread: &ThreadWork) {
        self.user -= thread.cpu - thread.system;
        self.system -= thread.system;
        self.starved -= thread.starved;
    }

    fn add_untraced(&mut self, phase: Stretch) {
        self.seconds += phase.seconds;
        self.user += phase.user;
        self.counting += phase.counting;
        if phase.work <= 0.0 || phase.seconds <= 0.0 {
            return;
        }
        self.resolve(Some(phase));
        self.last_untraced = Some(phase);
    }

    fn add_traced(&mut self, phase: Stretch) {
        let pending = self.pending.get_or_insert_default();
        pending.seconds += phase.seconds;
        pending.work += phase.work;
        pending.excess += phase.excess;
        pending.user += phase.user;
    }

    fn resolve(&mut self, after: Option<Stretch>) {
        let Some(traced) = self.pending.take() else {
            return;
        };
        let longest = traced.seconds.max(0.0);
        let shortest = (longest - traced.excess).max(0.0);
        let at_rate_of =
            |seconds: f64, work: f64| (traced.work * seconds / work).clamp(shortest, longest);
        let sides: Vec<_> = self.last_untraced.into_iter().chain(after).collect();
        let (estimate, uncertainty) = if sides.is_empty() {
            (longest, longest - shortest)
        } else {
            let (seconds, work) = sides.iter().fold((0.0, 0.0), |sum, side| {
                (sum.0 + side.seconds, sum.1 + side.work)
            });
            let estimate = at_rate_of(seconds, work);
            let spread = sides
                .iter()
                .map(|side| (at_rate_of(side.seconds, side.work) - estimate).abs())
                .fold(0.0, f64::max);
            // A rate from little work says less about much.
            let drift = DRIFT * (traced.work / work).sqrt().max(1.0) * estimate;
            (
                estimate,
                (spread + drift).min((longest - estimate).max(estimate - shortest)),
            )
        };
        self.seconds += estimate;
        self.window_variance += uncertainty.powi(2);
        let counting = sides
            .iter()
            .map(|it| it.counting / it.seconds)
            .fold(0.0, f64::max);
        self.counting += counting * estimate;
        self.user += if longest > 0.0 {
            traced.user * estimate / longest
        } else {
            0.0
        };
    }

    /// The share of the time that threads were ready to run in which they had no CPU.
    pub fn starved_share(&self) -> f64 {
        self.starved / (self.starved + self.user + self.system).max(0.05)
    }

    /// `unpriced` is the relative error of the time in which code ran.
    pub fn timing(&self, seconds_per_marker: f64, unpriced: f64) -> Timing {
        const DISTORTED: f64 = 0.5;
        // A roof for too few threads would be too low.
        const FAIR_PART: f64 = 0.25;
        let mut done = self.clone();
        done.resolve(None);
        // The kernel shares CPU time out by its timer's ticks, so a little may be on the wrong side.
        let cpu_seconds = (done.user + done.system).max(0.0);
        let seconds = done.seconds.max(cpu_seconds / cpus()).max(1e-9);
        let marker_seconds = (done.markers * seconds_per_marker).min(seconds);
        let errors = [
            unpriced * seconds.min(cpu_seconds),
            OVERHEAD_ERROR * done.counting,
            marker_seconds,
            done.uncertainty,
        ];
        let variance = done.window_variance + errors.iter().map(|it| it * it).sum::<f64>();
        Timing {
            seconds,
            error: variance.sqrt() / seconds,
            distorted: self.last_untraced.is_none()
                && self
                    .pending
                    .is_some_and(|traced| traced.excess > DISTORTED * seconds),
            cpu_seconds,
            system_seconds: done.system.clamp(0.0, cpu_seconds),
            starved_seconds: done.starved,
            marker_seconds,
            threads: done.concurrency.threads(FAIR_PART),
            team: done.concurrency.team(),
        }
    }
}

#[cfg(test)]
mod tests;
