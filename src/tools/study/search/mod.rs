//! The search for the fastest setting. It knows programs only through a [`Bench`].

mod bench;
#[cfg(test)]
mod tests;
mod trials;

use std::time::Duration;

pub use bench::{Bench, Halt};
use trials::Trials;

use super::{Ending, Setting};

/// The share of a time budget that is kept for measuring the leaders again.
const KEPT_FOR_FINALS: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Strategy {
    /// Every combination, in order
    Exhaustive,
    /// One parameter at a time from the first values, until no change helps
    Greedy,
    /// Greedy, then again from random starts, until --budget is spent
    Budget,
}

pub struct Tuning {
    pub strategy: Strategy,
    pub repeat: usize,
    pub budget: Option<Duration>,
    /// The share of a roof that counts as reaching it.
    pub stop_at: Option<f64>,
}

/// How many combinations there are of parameters with `sizes` values.
pub fn combinations(sizes: &[usize]) -> usize {
    (sizes.iter()).fold(1, |product, &size| product.saturating_mul(size))
}

/// Runs promising settings `repeat` times, and the leaders until they can be told apart.
pub fn search(
    bench: &mut dyn Bench,
    sizes: &[usize],
    strategy: Strategy,
    repeat: usize,
) -> Result<Ending, Halt> {
    let mut search = Search {
        trials: Trials::new(bench, repeat),
        sizes,
        random: fastrand::Rng::with_seed(1),
    };
    let ending = match search.explore(strategy) {
        Ok(()) if search.is_exhausted() => Ending::Complete,
        Ok(()) => Ending::Converged,
        Err(Halt::Ended(Ending::AtRoof)) if search.is_exhausted() => Ending::Complete,
        Err(Halt::Ended(ending @ (Ending::AtRoof | Ending::OutOfTime))) => ending,
        Err(halt) => return Err(halt),
    };
    match search.trials.retest_leaders() {
        Ok(()) | Err(Halt::Ended(Ending::OutOfTime)) => Ok(ending),
        Err(halt) => Err(halt),
    }
}

struct Search<'a> {
    trials: Trials<'a>,
    sizes: &'a [usize],
    random: fastrand::Rng,
}

impl Search<'_> {
    fn explore(&mut self, strategy: Strategy) -> Result<(), Halt> {
        /// Starts in a row that a greedy search tries while nothing at all has worked.
        const MOST_STARTS: usize = 5;
        if strategy == Strategy::Exhaustive {
            return (0..combinations(self.sizes)).try_for_each(|n| self.visit(&self.nth(n)));
        }
        let mut start = self.nth(0);
        for starts in 1.. {
            self.descend(start)?;
            let is_done = self.trials.leader().is_some() || starts == MOST_STARTS;
            if self.is_exhausted() || strategy == Strategy::Greedy && is_done {
                break;
            }
            start = self.untried();
        }
        Ok(())
    }

    /// The last parameter changes fastest.
    fn nth(&self, mut number: usize) -> Setting {
        let mut setting = vec![0; self.sizes.len()];
        for (index, size) in setting.iter_mut().zip(self.sizes).rev() {
            (*index, number) = (number % size, number / size);
        }
        setting
    }

    fn is_exhausted(&self) -> bool {
        self.trials.count() >= combinations(self.sizes)
    }

    fn untried(&mut self) -> Setting {
        loop {
            let pick = |&size| self.random.usize(..size);
            let setting: Setting = self.sizes.iter().map(pick).collect();
            if !self.trials.has(&setting) {
                return setting;
            }
        }
    }

    /// Moves to the best value of each parameter in turn, until a whole round changes nothing.
    fn descend(&mut self, mut here: Setting) -> Result<(), Halt> {
        self.visit(&here)?;
        loop {
            let before = here.clone();
            for (parameter, &size) in self.sizes.iter().enumerate() {
                for value in 0..size {
                    let next = changed(&here, parameter, value);
                    self.visit(&next)?;
                    if self.trials.seconds(&next) < self.trials.seconds(&here) {
                        here = next;
                    }
                }
            }
            if here == before {
                return Ok(());
            }
        }
    }

    /// A setting at its roof can still be beaten by one that moves fewer bytes or uses more threads.
    /// So it ends the search only after it has beaten the ends and the middle of every parameter.
    fn visit(&mut self, setting: &Setting) -> Result<(), Halt> {
        self.try_out(setting)?;
        while let Some(leader) = self.trials.leader_at_roof() {
            let challenger = (self.sizes.iter().enumerate())
                .flat_map(|(parameter, size)| {
                    [size - 1, size / 2, 0].map(|value| changed(leader, parameter, value))
                })
                .find(|challenger| !self.trials.has(challenger));
            self.try_out(&challenger.ok_or(Halt::Ended(Ending::AtRoof))?)?;
        }
        Ok(())
    }

    fn try_out(&mut self, setting: &Setting) -> Result<(), Halt> {
        if self.trials.has(setting) {
            Ok(())
        } else if self.trials.spent() >= 1.0 - KEPT_FOR_FINALS {
            Err(Halt::Ended(Ending::OutOfTime))
        } else {
            self.trials.try_out(setting)
        }
    }
}

fn changed(setting: &Setting, parameter: usize, value: usize) -> Setting {
    let mut setting = setting.clone();
    setting[parameter] = value;
    setting
}
