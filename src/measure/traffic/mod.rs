//! Estimates traffic from a sample of the accesses.
//!
//! Each block's traffic is the rate at which the trace saw it move bytes, times its exact count. So
//! a window that falls on one loop does not stand for the code around it.

mod causes;
mod contexts;
mod evidence;
mod history;
mod level;
mod observed;
mod placement;
mod ratio;
mod simulation;
mod warm_up;

pub use causes::Causes;
pub use contexts::Traced;
pub use evidence::SpaceTraffic;
pub use placement::PlacementSampler;
use ratio::Deviations;
pub use simulation::{Demand, Simulation};
pub use warm_up::Progress;

use crate::cache::{LINE_BYTES, MAX_LEVELS};

/// With less of its work in blocks that were observed, a row's traffic is not given.
const LEAST_COVERAGE: f64 = 0.5;
/// Code that every window missed took little time for its work. So it moved no more for each operand byte
/// than a stream of stores does.
const STREAM_RATE: f64 = 2.0;
/// A sample with no miss in it may come from code that has this many, at 95%.
const MISSES_UNSEEN: f64 = 3.0;

/// After a break in the trace, the model's caches are a little wrong in the same way each time, which no
/// spread shows. This is by how much, at 95%, against complete simulations of the applications.
const RESTART_ERROR: f64 = 0.025;

/// The traffic of some blocks at one level. Work is in operand bytes.
#[derive(Clone, Copy, Default)]
struct Estimate {
    bytes: f64,
    deviations: Deviations,
    /// The work of the blocks that were observed, and of those that never were.
    seen: f64,
    unseen: f64,
    /// The part of `seen` that the model was given.
    sampled: f64,
}

/// The traffic of a set of blocks.
#[derive(Clone, Default)]
pub struct Traffic {
    levels: [Estimate; MAX_LEVELS],
}

impl Traffic {
    pub fn add(&mut self, other: &Self) {
        self.add_share(other, 1.0);
    }

    /// A share of one block's traffic.
    pub fn scaled(&self, share: f64) -> Self {
        let mut scaled = Self::default();
        scaled.add_share(self, share);
        scaled
    }

    fn add_share(&mut self, other: &Self, share: f64) {
        for (own, other) in self.levels.iter_mut().zip(&other.levels) {
            own.bytes += share * other.bytes;
            own.deviations.add(other.deviations, share);
            own.seen += share * other.seen;
            own.unseen += share * other.unseen;
            own.sampled += share * other.sampled;
        }
    }

    /// The bytes at a level of the blocks that were observed.
    pub fn seen_bytes(&self, level: usize) -> f64 {
        self.levels[level].bytes
    }

    /// The bytes at a level and their relative error, unless too little was observed.
    pub fn at(&self, level: usize) -> Option<(u64, f64)> {
        let (bytes, error) = self.levels[level].interval()?;
        // What passes a level has passed those before it. A burst cannot show this of a line that
        // another core took away.
        let beyond = self.levels.get(level + 1).and_then(Estimate::interval);
        let bytes = bytes.max(beyond.map_or(0.0, |(bytes, error)| bytes - error));
        // With any doubt it is not 0, so that a relative error can say how much there may be.
        let bytes = bytes.max(error.min(LINE_BYTES as f64));
        Some((bytes.round() as u64, error / bytes.max(1.0)))
    }
}

impl Estimate {
    /// For what only a cold model has seen, which may be off by all of it.
    fn unsure(self) -> Self {
        Self {
            deviations: Deviations::of_one(0, self.bytes),
            ..self
        }
    }

    /// Bytes, and their error at 95%.
    fn interval(&self) -> Option<(f64, f64)> {
        let work = self.seen + self.unseen;
        if work <= 0.0 {
            return Some((0.0, 0.0));
        } else if self.seen < LEAST_COVERAGE * work {
            return None;
        }
        let extrapolated = self.unseen * (self.bytes / self.seen).min(STREAM_RATE);
        let lines_each = (work / self.sampled - 1.0).clamp(0.0, work / LINE_BYTES as f64);
        let resolution = MISSES_UNSEEN * lines_each * LINE_BYTES as f64;
        let restarts = RESTART_ERROR * self.bytes * f64::from(lines_each > 0.0);
        let others = [extrapolated, resolution, restarts].map(|it| it * it);
        let squared = self.deviations.squared_error() + others.iter().sum::<f64>();
        Some((self.bytes + extrapolated, squared.sqrt()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_no_window_met_moves_no_more_than_a_stream() {
        let unseen_bytes = |rate: f64| {
            let estimate = Estimate {
                bytes: 800.0 * rate,
                seen: 800.0,
                unseen: 200.0,
                sampled: 1000.0,
                ..Estimate::default()
            };
            estimate.interval().unwrap().0 - estimate.bytes
        };
        assert_eq!([0.5, 8.0].map(unseen_bytes), [100.0, 400.0]);
    }
}
