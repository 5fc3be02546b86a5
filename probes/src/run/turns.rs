//! Whose turn it is. Trials take turns, so that a burst of noise spoils one repeat of many trials
//! and not all repeats of one.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Timed;
use crate::plan::{Figure, Lane};

const SHARES: [(Lane, f64); 4] = [
    (Lane::Slow, 0.45),
    (Lane::Roof, 0.17),
    (Lane::Brief, 0.13),
    (Lane::Leading, 0.25),
];
/// A trial that reaches this share of another's rate may yet overtake it.
const WITHIN_REACH: f64 = 0.92;

#[derive(Default)]
pub struct Turns {
    spent: BTreeMap<Lane, Duration>,
    /// Where each lane goes on; for the fast lanes, by team.
    cursors: BTreeMap<(Lane, Option<usize>), usize>,
    /// That of the last slow trial. The fast lanes keep to it, so that its cores stay busy and
    /// their governor has no reason to slow them down.
    team: usize,
    /// That of the last turn.
    lane: Option<Lane>,
}

impl Turns {
    /// Once `late`, only trials that have had no visit are left.
    pub fn next(&mut self, timed: &[Timed], late: bool) -> Option<usize> {
        if late {
            return timed.iter().position(|timed| timed.rates.is_empty());
        }
        let used = |&(lane, share): &(Lane, f64)| {
            self.spent.get(&lane).map_or(0.0, Duration::as_secs_f64) / share
        };
        let mut lanes = SHARES;
        lanes.sort_by(|a, b| used(a).total_cmp(&used(b)));
        lanes
            .iter()
            .find_map(|&(lane, _)| self.next_in(lane, timed))
    }

    fn next_in(&mut self, lane: Lane, timed: &[Timed]) -> Option<usize> {
        let team = (lane != Lane::Slow).then_some(self.team);
        let cursor = self.cursors.entry((lane, team)).or_default();
        let index = (*cursor..timed.len()).chain(0..*cursor).find(|&index| {
            let trial = &timed[index].trial;
            team.is_none_or(|team| team == trial.team)
                && match lane {
                    Lane::Leading => is_leading(&timed[index], timed),
                    _ => trial.schedule.lane == lane && !is_beaten(&timed[index], timed),
                }
        })?;
        *cursor = index + 1;
        self.team = timed[index].trial.team;
        self.lane = Some(lane);
        Some(index)
    }

    /// Takes the time of the last turn from its lane's share.
    pub fn charge(&mut self, time: Duration) {
        if let Some(lane) = self.lane {
            *self.spent.entry(lane).or_default() += time;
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
    candidate.trial.schedule.lane == Lane::Slow
        && candidate.rates.len() >= 2
        && all.iter().any(beats)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{Isa, Kernel, Pattern, Stream};
    use crate::plan::sizes::WorkingSet;
    use crate::plan::{Schedule, Trial};

    /// The visits that trials of `(lane, figure, rate)` get in a second, if a slow one takes 10 ms
    /// and any other 1 ms.
    fn visits<const N: usize>(trials: [(Lane, Figure, f64); N]) -> [usize; N] {
        let mut timed = trials.clone().map(|(lane, figure, _)| Timed {
            trial: Trial {
                team: 0,
                workers: vec![0],
                stand_in: None,
                figure,
                kernel: Kernel::Stream(Stream::new(Pattern::Load, Isa::Sse, 1 << 20)),
                schedule: Schedule {
                    lane,
                    ..Schedule::BRIEF
                },
            },
            rates: Vec::new(),
        });
        let (mut turns, mut now) = (Turns::default(), 0);
        while let Some(index) = turns.next(&timed, now >= 1000) {
            let (lane, _, rate) = trials[index];
            let milliseconds = if lane == Lane::Slow { 10 } else { 1 };
            timed[index].rates.push(rate);
            turns.charge(Duration::from_millis(milliseconds));
            now += milliseconds;
        }
        timed.map(|timed| timed.rates.len())
    }

    #[test]
    fn lanes_get_their_shares_and_a_beaten_trial_drops_out() {
        let visits = visits([
            (Lane::Slow, Figure::Size(1), 10.0),
            (Lane::Slow, Figure::Size(1), 5.0),
            (Lane::Roof, Figure::Size(2), 1.0),
            (Lane::Brief, Figure::Size(3), 1.0),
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
            (Lane::Slow, Figure::Bandwidth { set, pattern }, rate)
        };
        let [behind, close, ahead] = visits([("a", 5.0), ("b", 9.5), ("c", 10.0)].map(trial));
        assert!(close.abs_diff(ahead) <= 2 && close > behind * 3 / 2);
    }

    #[test]
    fn every_trial_is_visited_even_if_time_runs_out() {
        let trials = [(); 200].map(|()| (Lane::Slow, Figure::Size(1), 1.0));
        assert_eq!(visits(trials), [1; 200]);
    }
}
