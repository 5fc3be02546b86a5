//! Whose turn it is. Trials take turns, so that a burst of noise spoils one repeat of many trials
//! and not all repeats of one.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Timed;
use crate::plan::Lane;

const SHARES: [(Lane, f64); 3] = [(Lane::Slow, 0.6), (Lane::Roof, 0.25), (Lane::Brief, 0.15)];

#[derive(Default)]
pub struct Turns {
    spent: BTreeMap<Lane, Duration>,
    /// Where each lane goes on; for the fast lanes, by team.
    cursors: BTreeMap<(Lane, Option<usize>), usize>,
    /// That of the last slow trial. The fast lanes keep to it, so that its cores stay busy and
    /// their governor has no reason to slow them down.
    team: usize,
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
            trial.schedule.lane == lane
                && team.is_none_or(|team| team == trial.team)
                && !is_beaten(&timed[index], timed)
        })?;
        *cursor = index + 1;
        self.team = timed[index].trial.team;
        Some(index)
    }

    pub fn charge(&mut self, lane: Lane, time: Duration) {
        *self.spent.entry(lane).or_default() += time;
    }
}

/// A slow trial that has twice stayed behind a rival leaves its time to the others.
fn is_beaten(candidate: &Timed, all: &[Timed]) -> bool {
    let beats = |rival: &Timed| {
        rival.trial.rivals(&candidate.trial) && rival.score() * 0.92 > candidate.score()
    };
    candidate.trial.schedule.lane == Lane::Slow
        && candidate.rates.len() >= 2
        && all.iter().any(beats)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kernel;
    use crate::plan::{Figure, Schedule, Trial};

    /// The visits that trials of `(lane, figure, rate)` get in a second, if a slow one takes 10 ms
    /// and any other 1 ms.
    fn visits<const N: usize>(trials: [(Lane, u64, f64); N]) -> [usize; N] {
        let mut timed = trials.map(|(lane, size, _)| Timed {
            trial: Trial {
                team: 0,
                workers: vec![0],
                stand_in: None,
                figure: Figure::Size(size),
                kernel: Kernel::Issue,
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
            turns.charge(lane, Duration::from_millis(milliseconds));
            now += milliseconds;
        }
        timed.map(|timed| timed.rates.len())
    }

    #[test]
    fn lanes_get_their_shares_and_a_beaten_trial_drops_out() {
        let visits = visits([
            (Lane::Slow, 1, 10.0),
            (Lane::Slow, 1, 5.0),
            (Lane::Roof, 2, 1.0),
            (Lane::Brief, 3, 1.0),
        ]);
        assert_eq!(visits, [58, 2, 250, 150]);
    }

    #[test]
    fn every_trial_is_visited_even_if_time_runs_out() {
        assert_eq!(visits([(Lane::Slow, 1, 1.0); 200]), [1; 200]);
    }
}
