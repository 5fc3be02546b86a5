//! What windows have shown of one block at one level of the caches.

use super::Estimate;
use super::ratio::{Deviations, GROUPS, Observation, Ratio};
use super::warm_up::Warmth;

/// What came to a cache, and the bytes that went on from it. That is touches for L2, and bytes for L3.
#[derive(Clone, Copy, Default)]
pub struct Passage {
    pub came: u64,
    pub left: u64,
}

impl Passage {
    #[inline]
    fn add(&mut self, other: Self) {
        self.came += other.came;
        self.left += other.left;
    }
}

/// The sampled lines' traffic in the open window. Only the part in which the model was warmest is kept.
#[derive(Clone, Default)]
pub struct Sampled {
    /// The same traffic, grouped by time and by subsample of the lines.
    slices: [Passage; GROUPS],
    subsamples: [Passage; GROUPS],
    pub touches: u64,
    pub warmth: Warmth,
    is_busy: bool,
}

impl Sampled {
    /// Returns whether the model is warmer than when it last met the block.
    #[inline]
    pub fn add_touches(&mut self, touches: u64, warmth: Warmth) -> bool {
        let is_warmer = warmth > self.warmth;
        if is_warmer {
            *self = Self {
                warmth,
                ..Self::default()
            };
        }
        self.touches += touches;
        is_warmer
    }

    /// For what comes to all subsamples alike.
    #[inline]
    pub fn add_to_slice(&mut self, came: u64, slice: usize) {
        self.slices[slice].came += came;
    }

    #[inline]
    pub fn add(&mut self, passage: Passage, (slice, subsample): (usize, usize)) {
        self.slices[slice].add(passage);
        self.subsamples[subsample].add(passage);
    }

    pub fn bytes(&self) -> u64 {
        self.slices.iter().map(|it| it.left).sum()
    }

    /// True only the first time that it has so many `touches`.
    #[inline]
    pub fn has_become_busy(&mut self, touches: u64) -> bool {
        self.touches >= touches && !std::mem::replace(&mut self.is_busy, true)
    }

    /// By slice and by subsample, where each thing that came stands for `work`, and each line for `factor`.
    pub fn observations(&self, work: f64, factor: f64) -> [Ratio; 2] {
        let ratio = |passages: [Passage; GROUPS]| Ratio {
            groups: passages.map(|it| Observation {
                moved: factor * it.left as f64,
                executed: work * it.came as f64,
            }),
        };
        let (slices, mut subsamples) = (ratio(self.slices), ratio(self.subsamples));
        let alike = (slices.sum().executed - subsamples.sum().executed) / GROUPS as f64;
        (subsamples.groups.iter_mut()).for_each(|it| it.executed += alike);
        [slices, subsamples]
    }
}

/// The observations of closed windows, weighted, and grouped in three ways.
#[derive(Clone, Default)]
pub struct Pool {
    by_slice: Ratio,
    by_window: Ratio,
    by_subsample: Ratio,
    /// The work that they were of, unweighted.
    pub seen: f64,
}

impl Pool {
    pub fn add(
        &mut self,
        [slices, subsamples]: &[Ratio; 2],
        seen: f64,
        window: usize,
        weight: f64,
    ) {
        self.by_slice.add(slices, weight);
        self.by_window.groups[window].add(slices.sum(), weight);
        self.by_subsample.add(subsamples, weight);
        self.seen += seen;
    }

    /// Its work with the weights.
    pub fn represented(&self) -> f64 {
        self.by_slice.sum().executed
    }

    /// The traffic of all the `work`. `factor` is how many lines each sampled one stands for.
    pub fn estimate(&self, work: f64, factor: f64) -> Option<Estimate> {
        let unseen_share = (1.0 - self.seen / work).clamp(0.0, 1.0);
        let (bytes, mut deviations) = self.by_slice.estimate(work, unseen_share)?;
        // The parts of one window are more alike than windows are, but two of those say little.
        if self.by_window.groups_used() > 2 {
            let (_, between) = self.by_window.estimate(work, unseen_share)?;
            if between.squared_error() > deviations.squared_error() {
                deviations = between;
            }
        }
        if factor > 1.0 {
            let residuals =
                (self.by_subsample.groups).map(|it| it.moved - bytes / work * it.executed);
            let scale = work / self.represented() * (1.0 - 1.0 / factor).sqrt();
            deviations.add(Deviations::of_residuals(residuals, GROUPS), scale);
        }
        Some(Estimate {
            bytes,
            deviations,
            seen: work,
            unseen: 0.0,
            sampled: self.seen / factor,
        })
    }
}
