//! Works out how long a row would have taken untraced, and how many threads worked in it.
//!
//! The time of a traced phase is replaced by its work at the rate of the untraced phases on either
//! side. The result is kept between the time really taken and that time less the most that tracing
//! can have cost, which keeps a sleep in a window from vanishing.

use std::collections::BTreeMap;

use rprof_translator::{Activity, Cost};

use crate::profile::detail::Team;

// The most that translated code adds, in seconds, with room for a slow processor.
const PER_INDIRECT_BRANCH: f64 = 2e-9;
const PER_COUNTED_BLOCK: f64 = 0.6e-9;
const PER_TRACED_BLOCK: f64 = 8e-9;
const PER_PROBE: f64 = 2.5e-9;
/// Counting makes nothing more than four times slower.
pub const MOST_OVERHEAD: f64 = 0.75;
/// The share of its CPU time that a thread may lose to the cache model running beside it.
const CONTENTION: f64 = 0.35;
/// How much a rate may change from one phase to the next, beyond what is seen.
const DRIFT: f64 = 0.05;
/// A thread with less of the busiest one's work than this is idle.
const IDLE_SHARE: f64 = 0.05;
/// Threads charge their time only every few milliseconds.
const SHORTEST_TELLING_PHASE: f64 = 0.015;
/// An untraced phase that is this much slower than its neighbour may have moved data unseen.
const NOTABLY_SLOWER: f64 = 1.25;

/// The most seconds that counting can have added.
pub fn counting_overhead(cost: &Cost) -> f64 {
    cost.indirect_branches as f64 * PER_INDIRECT_BRANCH + cost.blocks as f64 * PER_COUNTED_BLOCK
}

/// What one thread did in a row during one phase.
#[derive(Clone, Default)]
pub struct Lane {
    work: f64,
    traced_work: f64,
    flops: f64,
    paused: f64,
    stalled: f64,
    cpu: f64,
    starved: f64,
    system: f64,
    counting_overhead: f64,
    tracing_overhead: f64,
    markers: f64,
}

impl Lane {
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

/// One or more phases of the same kind.
#[derive(Clone, Copy, Default)]
struct Stretch {
    seconds: f64,
    work: f64,
    /// The most of `seconds` that can be due to tracing.
    excess: f64,
    user: f64,
}

#[derive(Clone, Default)]
pub struct Timeline {
    seconds: f64,
    uncertainty: f64,
    user: f64,
    system: f64,
    starved: f64,
    unexplained: f64,
    counting_overhead: f64,
    markers: f64,
    last_untraced: Option<Stretch>,
    /// The share of FLOPs in its work.
    last_mix: f64,
    /// Traced phases that wait for an untraced one to follow.
    pending: Option<Stretch>,
    /// The FLOPs and the work done by each number of threads.
    by_threads: BTreeMap<u32, (f64, f64)>,
    /// The work of each phase's busiest thread, summed.
    longest_share: f64,
    /// The most threads that did any notable FLOPs in one phase.
    most_computing: u32,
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
}

impl Timeline {
    /// `elapsed` is how long some thread was in the row. Returns the share of that which tracing
    /// and translating seem to have added.
    pub fn add_phase(&mut self, elapsed: f64, lanes: &[Lane]) -> f64 {
        let sum = |field: fn(&Lane) -> f64| lanes.iter().map(field).sum::<f64>();
        let most = |field: fn(&Lane) -> f64| lanes.iter().map(field).fold(0.0, f64::max);
        let (work, flops) = (sum(|lane| lane.work), sum(|lane| lane.flops));
        // The busiest threads set the pace, and the others' waits hold nobody up.
        let busy = working(
            lanes,
            if flops > 0.02 * work {
                |lane| lane.flops
            } else {
                |lane| lane.work
            },
        );
        let held_up = busy
            .iter()
            .map(|lane| lane.paused + lane.stalled)
            .fold(0.0, f64::max);
        let seconds = elapsed - held_up;
        let user = sum(|lane| lane.cpu - lane.system);

        let ready: f64 = busy
            .iter()
            .map(|lane| lane.cpu + lane.starved + lane.paused + lane.stalled)
            .sum();
        let took_turns = seconds > SHORTEST_TELLING_PHASE && ready < 1.1 * seconds;
        let weight = self
            .by_threads
            .entry(if took_turns { 1 } else { busy.len() as u32 })
            .or_default();
        *weight = (weight.0 + flops, weight.1 + work);
        self.longest_share += if took_turns {
            work
        } else {
            most(|lane| lane.work)
        };
        let least_flops = (0.002 * most(|lane| lane.flops)).max(1e4);
        let computing = lanes
            .iter()
            .filter(|lane| lane.flops >= least_flops)
            .count();
        self.most_computing = self.most_computing.max(computing as u32);
        self.starved += sum(|lane| lane.starved);
        self.system += sum(|lane| lane.system);
        self.counting_overhead += most(|lane| lane.counting_overhead);
        self.markers += most(|lane| lane.markers);
        // A pause also leaves caches and predictors cold, and those of other threads may add up.
        self.uncertainty += 0.25 * sum(|lane| lane.paused);
        // Another run need not wait for a CPU as this one did.
        self.uncertainty += busy.iter().map(|lane| lane.starved).fold(0.0, f64::max);

        if sum(|lane| lane.traced_work) <= 0.01 * work {
            let untraced = Stretch {
                seconds,
                work,
                excess: 0.0,
                user,
            };
            (self.seconds, self.user) = (self.seconds + seconds, self.user + user);
            if work > 0.0 && seconds > 0.0 {
                // Other code is expected to run at another rate, and is scaled on its own.
                let mix = flops / work;
                let is_same_code =
                    (mix - std::mem::replace(&mut self.last_mix, mix)).abs() <= 0.02 * mix;
                if let Some(before) = self.last_untraced.filter(|_| is_same_code) {
                    let beyond = |one: Stretch, other: Stretch| {
                        (one.user - NOTABLY_SLOWER * one.work * other.user.max(0.0) / other.work)
                            .max(0.0)
                    };
                    self.unexplained += beyond(untraced, before).max(beyond(before, untraced));
                }
                self.resolve(Some(untraced));
                self.last_untraced = Some(untraced);
            }
            return held_up / elapsed;
        }
        let others_stalled = (sum(|lane| lane.stalled) - held_up).max(0.0);
        let excess =
            sum(|lane| lane.tracing_overhead) + others_stalled + CONTENTION * most(|lane| lane.cpu);
        let pending = self.pending.get_or_insert_default();
        *pending = Stretch {
            seconds: pending.seconds + seconds,
            work: pending.work + work,
            excess: pending.excess + excess,
            user: pending.user + user,
        };
        let expected = self.last_untraced.map_or(seconds, |before| {
            (work * before.seconds / before.work).max(seconds - excess)
        });
        (1.0 - expected / elapsed).max(0.0)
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
        self.uncertainty += uncertainty;
        self.user += if longest > 0.0 {
            traced.user * estimate / longest
        } else {
            0.0
        };
    }

    /// CPU seconds by which untraced phases were slower than those next to them.
    pub fn unexplained_seconds(&self) -> f64 {
        self.unexplained
    }

    /// The share of the time that threads were ready to run in which they had no CPU.
    pub fn starved_share(&self) -> f64 {
        self.starved / (self.starved + self.user + self.system).max(0.05)
    }

    /// `noise` is the relative error that any run's time has.
    pub fn timing(&self, seconds_per_marker: f64, noise: f64) -> Timing {
        const DISTORTED: f64 = 0.5;
        // A roof for too few threads would be too low.
        const FAIR_PART: f64 = 0.25;
        let mut done = self.clone();
        done.resolve(None);
        let seconds = done.seconds.max(1e-9);
        let marker_seconds = (done.markers * seconds_per_marker).min(seconds);
        let overhead = ((done.counting_overhead + marker_seconds) / seconds).min(MOST_OVERHEAD);
        Timing {
            seconds,
            error: noise + overhead + done.uncertainty / seconds,
            distorted: self.last_untraced.is_none()
                && self
                    .pending
                    .is_some_and(|traced| traced.excess > DISTORTED * seconds),
            cpu_seconds: done.user.max(0.0) + done.system,
            system_seconds: done.system,
            starved_seconds: done.starved,
            marker_seconds,
            threads: done.threads(FAIR_PART),
        }
    }

    /// All threads that shared the work, however unevenly, if there were several.
    pub fn team(&self) -> Option<Team> {
        let threads = self.threads(2.0 * IDLE_SHARE).max(self.most_computing);
        let work: f64 = self.by_threads.values().map(|(_, work)| work).sum();
        (threads > 1).then(|| Team {
            threads,
            imbalance: (self.longest_share * f64::from(threads) / work).max(1.0),
        })
    }

    /// The most threads that did `part` of the work together.
    fn threads(&self, part: f64) -> u32 {
        let has_flops = self.by_threads.values().any(|(flops, _)| *flops > 0.0);
        let weight = |&(flops, work): &(f64, f64)| if has_flops { flops } else { work };
        let mut left = part * self.by_threads.values().map(weight).sum::<f64>();
        let enough = self.by_threads.iter().rev().find(|(_, weights)| {
            left -= weight(weights);
            left <= 0.0
        });
        enough.map_or(1, |(&threads, _)| threads.max(1))
    }
}

fn working(lanes: &[Lane], measure: fn(&Lane) -> f64) -> Vec<&Lane> {
    let most = lanes.iter().map(measure).fold(0.0, f64::max);
    lanes
        .iter()
        .filter(|lane| measure(lane) >= IDLE_SHARE * most && (most > 0.0 || lanes.len() == 1))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counted(work: f64, cpu: f64) -> Lane {
        Lane {
            work,
            flops: work / 2.0,
            cpu,
            ..Lane::default()
        }
    }

    fn traced(work: f64, cpu: f64, tracing_overhead: f64) -> Lane {
        Lane {
            traced_work: work,
            tracing_overhead,
            ..counted(work, cpu)
        }
    }

    fn timing(phases: &[(f64, &[Lane])]) -> Timing {
        let mut timeline = Timeline::default();
        phases
            .iter()
            .for_each(|(elapsed, lanes)| _ = timeline.add_phase(*elapsed, lanes));
        timeline.timing(0.0, 0.0)
    }

    #[test]
    fn a_window_takes_the_rate_of_its_neighbours() {
        let result = timing(&[
            (1.0, &[counted(100.0, 1.0)]),
            (1.0, &[traced(20.0, 1.0, 1.0)]),
            (1.0, &[counted(100.0, 1.0)]),
        ]);
        assert!((result.seconds - 2.2).abs() < 1e-9 && result.error < 0.01 && !result.distorted);
    }

    #[test]
    fn a_sleep_in_a_window_keeps_its_time() {
        let result = timing(&[
            (1.0, &[counted(100.0, 1.0)]),
            (1.0, &[traced(1.0, 0.01, 0.01)]),
            (1.0, &[counted(100.0, 1.0)]),
        ]);
        assert!(result.seconds > 2.98, "{}", result.seconds);
    }

    #[test]
    fn neighbours_that_disagree_widen_the_error_to_cover_both() {
        let result = timing(&[
            (1.0, &[counted(200.0, 1.0)]),
            (1.0, &[traced(50.0, 1.0, 1.0)]),
            (1.0, &[counted(50.0, 1.0)]),
        ]);
        let (low, high) = (
            result.seconds * (1.0 - result.error),
            result.seconds * (1.0 + result.error),
        );
        assert!(low <= 2.25 && high >= 3.0 - 1e-9, "{low} to {high}");
    }

    #[test]
    fn only_the_same_code_running_slower_hints_at_a_burst() {
        let unexplained = |second: Lane| {
            let mut timeline = Timeline::default();
            timeline.add_phase(1.0, &[counted(100.0, 1.0)]);
            timeline.add_phase(2.0, &[second]);
            timeline.unexplained_seconds()
        };
        assert_eq!(unexplained(counted(100.0, 2.0)), 0.75);
        assert_eq!(
            unexplained(Lane {
                flops: 5.0,
                ..counted(100.0, 2.0)
            }),
            0.0
        );
    }

    #[test]
    fn a_row_that_was_only_ever_traced_is_distorted() {
        assert!(timing(&[(1.0, &[traced(10.0, 1.0, 1.0)])]).distorted);
    }

    #[test]
    fn pauses_are_left_out() {
        assert_eq!(
            timing(&[(
                1.0,
                &[Lane {
                    paused: 0.25,
                    ..counted(1.0, 0.75)
                }]
            )])
            .seconds,
            0.75
        );
    }

    #[test]
    fn threads_that_take_turns_are_one_unless_they_waited_for_a_cpu() {
        let (half, starved) = (
            counted(50.0, 0.5),
            Lane {
                starved: 0.5,
                ..counted(50.0, 0.5)
            },
        );
        assert_eq!(timing(&[(1.0, &[half.clone(), half])]).threads, 1);
        assert_eq!(timing(&[(1.0, &[starved.clone(), starved])]).threads, 2);
    }

    #[test]
    fn an_idle_pool_is_no_thread() {
        let spinner = Lane {
            flops: 0.0,
            ..counted(90.0, 1.0)
        };
        assert_eq!(
            timing(&[(1.0, &[counted(100.0, 1.0), counted(40.0, 1.0), spinner])]).threads,
            2
        );
    }
}
