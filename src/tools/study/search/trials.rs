//! Decides how often each setting runs, so that noise does not pick the winner.

use std::collections::BTreeMap;

use super::bench::{Bench, Halt};
use crate::model::spread::{clearly_slower, median};
use crate::tools::study::Setting;

/// Those that run in one round of the finals, with the leader.
const FINALISTS: usize = 4;

pub struct Trials<'a> {
    bench: &'a mut dyn Bench,
    repeat: usize,
    /// Empty for a setting that has ever failed.
    runs: BTreeMap<Setting, Vec<f64>>,
    /// And whether it is at its roof.
    leader: Option<(Setting, bool)>,
}

impl<'a> Trials<'a> {
    pub fn new(bench: &'a mut dyn Bench, repeat: usize) -> Self {
        Self {
            bench,
            repeat,
            runs: BTreeMap::new(),
            leader: None,
        }
    }

    pub fn count(&self) -> usize {
        self.runs.len()
    }

    pub fn has(&self, setting: &Setting) -> bool {
        self.runs.contains_key(setting)
    }

    pub fn spent(&self) -> f64 {
        self.bench.spent()
    }

    pub fn leader(&self) -> Option<&Setting> {
        self.leader.as_ref().map(|leader| &leader.0)
    }

    pub fn leader_at_roof(&self) -> Option<&Setting> {
        self.leader.as_ref().and_then(|it| it.1.then_some(&it.0))
    }

    /// Infinite for one that failed.
    pub fn seconds(&self, setting: &Setting) -> f64 {
        median(&self.runs[setting]).unwrap_or(f64::INFINITY)
    }

    /// Stops repeating a setting that is far behind, but not after one run, which may be a hiccup.
    pub fn try_out(&mut self, setting: &Setting) -> Result<(), Halt> {
        for run in 1..=self.repeat {
            if !self.run(setting)? {
                return Ok(());
            }
            let is_behind = |leader| clearly_slower(&self.runs[setting], &self.runs[leader]);
            if run > 1 && self.leader().is_some_and(is_behind) {
                return Ok(());
            }
        }
        if (self.leader()).is_none_or(|leader| self.seconds(setting) < self.seconds(leader)) {
            self.leader = Some((setting.clone(), self.bench.is_at_roof(setting)?));
        }
        Ok(())
    }

    /// Whether it worked.
    fn run(&mut self, setting: &Setting) -> Result<bool, Halt> {
        let seconds = self.bench.time(setting)?;
        let runs = self.runs.entry(setting.clone()).or_default();
        match seconds {
            Some(seconds) => runs.push(seconds),
            None => runs.clear(),
        }
        Ok(seconds.is_some())
    }

    /// The fastest of many was probably lucky, and the machine may have changed since. So the
    /// leaders run again by turns, until the rest are clearly slower or further runs would not tell.
    pub fn retest_leaders(&mut self) -> Result<(), Halt> {
        let most_runs = (2 * self.repeat).max(4 * self.repeat.min(3)).max(8);
        for _ in 0..most_runs {
            let mut finalists = self.leaders();
            let is_settled =
                matches!(&finalists[..], [only] if self.runs[only].len() > self.repeat);
            finalists.retain(|setting| !is_settled && self.runs[setting].len() < most_runs);
            if finalists.is_empty() {
                break;
            }
            for setting in finalists.iter().take(FINALISTS) {
                self.run(setting)?;
            }
        }
        Ok(())
    }

    /// The fastest first, then those that are not clearly slower.
    fn leaders(&self) -> Vec<Setting> {
        let mut ranked: Vec<_> = (self.runs.iter())
            .filter_map(|(setting, runs)| Some((median(runs)?, setting, runs)))
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        (ranked.iter())
            .filter(|(.., runs)| !clearly_slower(runs, ranked[0].2))
            .map(|&(_, setting, _)| setting.clone())
            .collect()
    }
}
