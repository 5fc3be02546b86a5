//! A trial, and the rates that it has reached.

use crate::plan::{Figure, Trial};

/// A trial and its iterations a second on each visit.
#[derive(Clone, Debug)]
pub struct Timed {
    pub trial: Trial,
    pub rates: Vec<f64>,
}

impl Timed {
    pub fn best(&self) -> f64 {
        self.rates.iter().copied().fold(0.0, f64::max)
    }

    /// How many times longer the median visit took than the best.
    pub fn typical_slowdown(&self) -> Option<f64> {
        let mut rates = self.rates.clone();
        rates.sort_by(f64::total_cmp);
        Some(self.best() / rates.get(rates.len() / 2)?).filter(|it| it.is_finite())
    }

    /// The best rate in its figure's own unit, so that rivals can be compared.
    pub fn score(&self) -> f64 {
        let work = self.trial.kernel.work();
        let per_iteration = match &self.trial.figure {
            Figure::Bandwidth { set, .. } => work.bytes_at(set.level),
            Figure::Ceiling { level, .. } => work.bytes_at(level),
            Figure::Compute { .. } | Figure::Intensity(_) => work.flops,
            _ => work.operations,
        };
        self.best() * per_iteration as f64
    }

    /// How well the best repeats: the run is cut into five stretches, and this is how far the
    /// median of their bests fell below the best of all, as a share of it.
    pub fn spread(&self) -> Option<f64> {
        let stretches = self.rates.chunks(self.rates.len().div_ceil(5).max(1));
        let best_of = |rates: &[f64]| rates.iter().copied().fold(0.0, f64::max);
        let mut bests: Vec<f64> = stretches.map(best_of).collect();
        bests.sort_by(f64::total_cmp);
        (bests.len() > 1).then(|| 1.0 - bests[(bests.len() - 1) / 2] / self.best())
    }
}
