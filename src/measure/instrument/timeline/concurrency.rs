//! How many threads worked in a row, and how evenly.

use std::collections::BTreeMap;

use super::thread::{ThreadWork, most, sum};
use crate::profile::detail::Team;

/// A thread with less of the busiest one's work than this is idle.
const IDLE_SHARE: f64 = 0.05;
/// Threads charge their time only every few milliseconds.
const SHORTEST_TELLING_PHASE: f64 = 0.015;

#[derive(Clone, Default)]
pub struct Concurrency {
    /// The FLOPs and the work done by each number of threads.
    by_threads: BTreeMap<u32, (f64, f64)>,
    /// The work of each phase's busiest thread, summed.
    longest_share: f64,
    /// The most threads that did any notable FLOPs in one phase.
    most_computing: u32,
}

/// The threads that set a phase's pace. The others' waits hold nobody up.
pub fn busy(threads: &[ThreadWork]) -> Vec<&ThreadWork> {
    let computes = sum(threads, |thread| thread.flops) > 0.02 * sum(threads, |thread| thread.work);
    let measure: fn(&ThreadWork) -> f64 = if computes {
        |thread| thread.flops
    } else {
        |thread| thread.work
    };
    let most = most(threads, measure);
    threads
        .iter()
        .filter(|thread| measure(thread) >= IDLE_SHARE * most && (most > 0.0 || threads.len() == 1))
        .collect()
}

/// How much of `elapsed` the `busy` threads' waits of one kind made up. Any of those that work together
/// holds the rest up, and the waits of those that take turns add up.
pub fn delay(busy: &[&ThreadWork], elapsed: f64, wait: fn(&ThreadWork) -> f64) -> f64 {
    let at_once = (ready_seconds(busy) / elapsed).max(1.0);
    let all: f64 = busy.iter().copied().map(wait).sum();
    most(busy.iter().copied(), wait).max(all / at_once)
}

fn ready_seconds(threads: &[&ThreadWork]) -> f64 {
    let ready = |it: &&ThreadWork| it.cpu + it.starved + it.paused + it.stalled;
    threads.iter().map(ready).sum()
}

impl Concurrency {
    pub fn add_phase(&mut self, seconds: f64, threads: &[ThreadWork], busy: &[&ThreadWork]) {
        let took_turns = seconds > SHORTEST_TELLING_PHASE && ready_seconds(busy) < 1.1 * seconds;
        let work = sum(threads, |thread| thread.work);
        let at_once = if took_turns { 1 } else { busy.len() as u32 };
        let longest = most(threads, |thread| thread.work);
        let weights = self.by_threads.entry(at_once).or_default();
        *weights = (
            weights.0 + sum(threads, |thread| thread.flops),
            weights.1 + work,
        );
        self.longest_share += longest;
        let least_flops = (0.002 * most(threads, |thread| thread.flops)).max(1e4);
        let computing = threads.iter().filter(|thread| thread.flops >= least_flops);
        self.most_computing = self.most_computing.max(computing.count() as u32);
    }

    /// All threads that shared the work, however unevenly, if there were several.
    pub fn team(&self) -> Option<Team> {
        let threads = self.threads(2.0 * IDLE_SHARE).max(self.most_computing);
        let work: f64 = self.by_threads.values().map(|(_, work)| work).sum();
        (threads > 1).then(|| Team {
            threads,
            busiest_over_mean: (self.longest_share * f64::from(threads) / work).max(1.0),
        })
    }

    /// The most threads that did `part` of the work together.
    pub fn threads(&self, part: f64) -> u32 {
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
