//! Whose turn it is. Trials take turns, so that a burst of noise spoils one repeat of many trials
//! and not all repeats of one.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Timed;
use crate::plan::{Figure, Queue};

const SHARES: [(Queue, f64); 4] = [
    (Queue::Slow, 0.45),
    (Queue::Roof, 0.17),
    (Queue::Brief, 0.13),
    (Queue::Leading, 0.25),
];
/// A trial that reaches this share of another's rate may yet overtake it.
const WITHIN_REACH: f64 = 0.92;

#[derive(Default)]
pub struct Scheduler {
    spent: BTreeMap<Queue, Duration>,
    /// Where each queue goes on; for the fast queues, by team.
    cursors: BTreeMap<(Queue, Option<usize>), usize>,
    /// That of the last slow trial. The fast queues keep to it, so that its cores stay busy and
    /// their governor has no reason to slow them down.
    team: usize,
    /// That of the last turn.
    queue: Option<Queue>,
}

impl Scheduler {
    /// Once `late`, only trials that have had no visit are left.
    pub fn next(&mut self, timed: &[Timed], late: bool) -> Option<usize> {
        if late {
            return timed.iter().position(|timed| timed.rates.is_empty());
        }
        let used = |&(queue, share): &(Queue, f64)| {
            self.spent.get(&queue).map_or(0.0, Duration::as_secs_f64) / share
        };
        let mut queues = SHARES;
        queues.sort_by(|a, b| used(a).total_cmp(&used(b)));
        queues
            .iter()
            .find_map(|&(queue, _)| self.next_in(queue, timed))
    }

    fn next_in(&mut self, queue: Queue, timed: &[Timed]) -> Option<usize> {
        let team = (queue != Queue::Slow).then_some(self.team);
        let cursor = self.cursors.entry((queue, team)).or_default();
        let index = (*cursor..timed.len()).chain(0..*cursor).find(|&index| {
            let trial = &timed[index].trial;
            team.is_none_or(|team| team == trial.team)
                && match queue {
                    Queue::Leading => is_leading(&timed[index], timed),
                    _ => trial.schedule.queue == queue && !is_beaten(&timed[index], timed),
                }
        })?;
        *cursor = index + 1;
        self.team = timed[index].trial.team;
        self.queue = Some(queue);
        Some(index)
    }

    /// Takes the time of the last turn from its queue's share.
    pub fn charge(&mut self, time: Duration) {
        if let Some(queue) = self.queue {
            *self.spent.entry(queue).or_default() += time;
        }
    }
}

/// The best of a handful of visits to a level that other guests share differs from probe to probe.
fn is_leading(candidate: &Timed, all: &[Timed]) -> bool {
    let roof = |timed: &Timed| match timed.trial.figure {
        Figure::Bandwidth { set, .. } => Some((timed.trial.team, set.level)),
        _ => None,
    };
    if roof(candidate).is_none() || candidate.rates.is_empty() {
        return false;
    }
    let mut others = all.iter().filter(|other| roof(other) == roof(candidate));
    let score = candidate.score();
    others.all(|other| !other.rates.is_empty() && other.score() * WITHIN_REACH <= score)
}

/// A slow trial that has twice stayed behind a rival leaves its time to the others.
fn is_beaten(candidate: &Timed, all: &[Timed]) -> bool {
    let beats = |rival: &Timed| {
        rival.trial.rivals(&candidate.trial) && rival.score() * WITHIN_REACH > candidate.score()
    };
    candidate.trial.schedule.queue == Queue::Slow
        && candidate.rates.len() >= 2
        && all.iter().any(beats)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{Isa, Kernel, Pattern, Stream};
    use crate::plan::sizes::WorkingSet;
    use crate::plan::{Schedule, Trial};

    /// The visits that trials of `(queue, figure, rate)` get in a second, if a slow one takes 10 ms
    /// and any other 1 ms.
    fn visits<const N: usize>(trials: [(Queue, Figure, f64); N]) -> [usize; N] {
        let mut timed = trials.clone().map(|(queue, figure, _)| Timed {
            trial: Trial {
                team: 0,
                workers: vec![0],
                stand_in: None,
                figure,
                kernel: Kernel::Stream(Stream::new(Pattern::Load, Isa::Sse, 1 << 20)),
                schedule: Schedule {
                    queue,
                    ..Schedule::BRIEF
                },
            },
            rates: Vec::new(),
        });
        let (mut scheduler, mut now) = (Scheduler::default(), 0);
        while let Some(index) = scheduler.next(&timed, now >= 1000) {
            let (queue, _, rate) = trials[index];
            let milliseconds = if queue == Queue::Slow { 10 } else { 1 };
            timed[index].rates.push(rate);
            scheduler.charge(Duration::from_millis(milliseconds));
            now += milliseconds;
        }
        timed.map(|timed| timed.rates.len())
    }

    #[test]
    fn queues_get_their_shares_and_a_beaten_trial_drops_out() {
        let visits = visits([
            (Queue::Slow, Figure::Size(1), 10.0),
            (Queue::Slow, Figure::Size(1), 5.0),
            (Queue::Roof, Figure::Size(2), 1.0),
            (Queue::Brief, Figure::Size(3), 1.0),
        ]);
        assert_eq!(visits, [58, 2, 227, 173]);
    }

    #[test]
    fn the_patterns_that_set_a_roof_get_more_visits() {
        let set = WorkingSet {
            level: "L3",
            bytes: 1 << 20,
            capacity: 1 << 25,
            doubtful: false,
        };
        let trial = |(pattern, rate): (&str, f64)| {
            let pattern = pattern.into();
            (Queue::Slow, Figure::Bandwidth { set, pattern }, rate)
        };
        let [behind, close, ahead] = visits([("a", 5.0), ("b", 9.5), ("c", 10.0)].map(trial));
        assert!(close.abs_diff(ahead) <= 2 && close > behind * 3 / 2);
    }

    #[test]
    fn every_trial_is_visited_even_if_time_runs_out() {
        let trials = [(); 200].map(|()| (Queue::Slow, Figure::Size(1), 1.0));
        assert_eq!(visits(trials), [1; 200]);
    }
}
