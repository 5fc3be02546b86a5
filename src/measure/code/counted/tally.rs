//! Adds up the samples that counters took.

use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;
use std::sync::Arc;

use rprof_translator::Cost;

use crate::measure::place::Module;
use crate::profile::{Figure, Source};

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Of CPU time.
    pub(super) seconds: f64,
    pub(super) flop_samples: f64,
}

impl Tally {
    pub const OF_FLOPS: Self = Self {
        seconds: 0.0,
        flop_samples: 1.0,
    };

    pub fn of_time(seconds: f64) -> Self {
        Self {
            seconds,
            flop_samples: 0.0,
        }
    }

    /// The larger of its shares of the time and of the FLOPs.
    pub(super) fn share_of(self, all: Self) -> f64 {
        (self.seconds / all.seconds).max(self.flop_samples / all.flop_samples)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.flop_samples += other.flop_samples;
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut sum = Self::default();
        tallies.for_each(|it| sum += it);
        sum
    }
}

/// By offset and path.
pub(super) type Tallies = BTreeMap<(u64, usize), Tally>;

#[derive(Clone, Default)]
pub struct Counted {
    /// The sequences of regions that samples fell in.
    pub(super) paths: Vec<Arc<[String]>>,
    pub(super) modules: BTreeMap<Module, Tallies>,
    /// The share of the FLOPs that no sample stands for. Without it, code has time alone.
    pub unsampled_flops: Option<f64>,
}

/// A region, or the whole run.
pub(super) struct ScopeTotal {
    pub(super) samples: Tally,
    /// What its samples of FLOPs share out.
    pub(super) flops: Figure<u64>,
    /// What its decoded code accounts for.
    pub(super) decoded: Cost,
}

/// By region, where `None` is the whole run.
pub(super) type ScopeTotals<'a> = HashMap<Option<&'a str>, ScopeTotal>;

impl ScopeTotal {
    pub(super) fn flops_per_sample(&self) -> Option<f64> {
        Some(self.flops.value()? as f64 / self.samples.flop_samples).filter(|it| it.is_finite())
    }

    /// Code that no sample fell in may have done some, so its FLOPs are unknown.
    pub(super) fn flops_of(&self, own: Tally) -> Figure<u64> {
        let flops = self.flops_per_sample().filter(|_| own.flop_samples > 0.0);
        let flops = Figure::from(flops.map(|each| (each * own.flop_samples).round() as u64));
        let error = self.flops.error().unwrap_or(0.0) + 2.0 / own.flop_samples.sqrt();
        flops.with_source(Source::Sampled).with_error(error)
    }
}
