//! Scales sampled traffic up to a whole run, with error bars.
//!
//! Each block is scaled by its own share of traced executions, so a window that falls on a burst
//! does not stand for the code around it.

mod skew;

use rprof_translator::{Count, Mode, SAMPLING_FACTOR};
use skew::correction;

use super::evidence::Evidence;
use crate::cache::{LINE_BYTES, MAX_LEVELS};

const FACTOR: f64 = SAMPLING_FACTOR as f64;
const LINE: f64 = LINE_BYTES as f64;
/// What a sample of the sets misses even in a whole trace, and what the placement of pages changes
/// from one run to the next.
const SET_SAMPLING_ERROR: f64 = 0.05;
/// A sample with no miss in it may stand for this much, at 95%.
pub const UNSAMPLED_BYTES: f64 = 3.0 * FACTOR * LINE;

/// Untraced code may write whole arrays: a fill and a write-back for each byte stored.
const WORST_TRAFFIC_PER_BYTE: f64 = 2.0;
/// With less of its L1 traffic in traced blocks, a row's deeper traffic is not given.
const LEAST_COVERAGE: f64 = 0.5;

/// A block's exact L1 traffic.
#[derive(Clone, Copy, Default)]
pub struct Use {
    pub bytes: f64,
    pub traced_bytes: f64,
    pub traced_executions: f64,
    pub executions: i64,
    pub stored_bytes: f64,
    /// The lines, in each execution, of its accesses that keep to some cache sets.
    pub leaning_lines: f64,
}

impl Use {
    pub fn add(&mut self, count: &Count) {
        let bytes = count.cost.bytes() as f64 * count.times as f64;
        let executions = if count.instruction.is_none() {
            count.times
        } else {
            0
        };
        self.bytes += bytes;
        self.stored_bytes += count.cost.store_bytes as f64 * count.times as f64;
        self.executions = self.executions.saturating_add(executions);
        if count.mode == Mode::Trace {
            self.traced_bytes += bytes;
            self.traced_executions += executions as f64;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct LevelSum {
    bytes: f64,
    /// Errors that are independent between blocks, squared.
    variance: f64,
    /// Errors that may all lean the same way.
    bias: f64,
    /// What was taken off `bytes` for the surplus.
    removed: f64,
}

/// The traffic of a set of blocks.
#[derive(Clone, Default)]
pub struct Traffic {
    levels: [LevelSum; MAX_LEVELS],
    /// L1 bytes of the blocks that were traced at times, and of those that never were.
    seen: f64,
    unseen: f64,
    traced: f64,
    /// Of strided accesses: the lines that missed the sample, and those that it had too many.
    unsampled: f64,
    surplus: f64,
}

impl Traffic {
    pub fn add(&mut self, other: &Self) {
        for (sum, other) in self.levels.iter_mut().zip(other.levels) {
            *sum = LevelSum {
                bytes: sum.bytes + other.bytes,
                variance: sum.variance + other.variance,
                bias: sum.bias + other.bias,
                removed: sum.removed + other.removed,
            };
        }
        self.seen += other.seen;
        self.unseen += other.unseen;
        self.traced += other.traced;
        self.unsampled += other.unsampled;
        self.surplus += other.surplus;
    }

    /// A share of one block's traffic.
    pub fn scaled(&self, share: f64) -> Self {
        let scale = |sum: LevelSum| LevelSum {
            bytes: sum.bytes * share,
            variance: sum.variance * share * share,
            bias: sum.bias * share,
            removed: sum.removed * share,
        };
        Self {
            levels: self.levels.map(scale),
            seen: self.seen * share,
            unseen: self.unseen * share,
            traced: self.traced * share,
            unsampled: self.unsampled * share,
            surplus: self.surplus * share,
        }
    }

    pub fn add_block(&mut self, used: Use, evidence: Option<&Evidence>) {
        // A block traced for only a few executions may have missed the sampled sets by chance.
        const FEWEST_BYTES: f64 = 4.0 * FACTOR * LINE;
        if used.traced_bytes <= 0.0 || used.traced_bytes < FEWEST_BYTES.min(0.5 * used.bytes) {
            self.unseen += used.bytes.max(0.0);
            return;
        }
        self.seen += used.bytes;
        self.traced += used.traced_bytes;
        let untouched = (used.leaning_lines > 0.0).then(Evidence::default);
        let Some(evidence) = evidence.or(untouched.as_ref()) else {
            return;
        };

        let traced_share = (used.traced_bytes / used.bytes).min(1.0);
        let mut all = evidence.warming;
        all += evidence.warm;
        let basis = if evidence.warm.touches * 4 >= all.touches {
            evidence.warm
        } else {
            all
        };
        let skew = correction(used, evidence, all.touches as f64);
        // The rest of a line that it uses in part may be in the count of another block.
        self.unsampled += skew.unsampled.min(used.traced_bytes / LINE) / traced_share;
        self.surplus += skew.surplus / traced_share;
        // A line that is stored to is also written back, and an update stores half of its bytes.
        let stored = (2.0 * used.stored_bytes / used.bytes).min(1.0);
        let misweighted = skew.unsure * (1.0 + stored);
        let whole = FACTOR * skew.factor / traced_share;
        let scale = whole * all.touches as f64 / basis.touches.max(1) as f64;
        let moments = evidence.moments();
        let footprint = evidence.causes.as_ref().map(|it| it.footprint.error());

        for (level, sum) in self.levels.iter_mut().enumerate() {
            let flow = basis.flows[level];
            let bytes = flow.bytes as f64 * scale;
            let spread = if moments.windows > 1 {
                let ratio = all.flows[level].bytes as f64 / all.touches as f64;
                moments.spread(level, ratio) * (1.0 - traced_share).sqrt() * whole
            } else {
                // Its misses may all be first touches, which the untraced part does not repeat.
                bytes * (1.0 - traced_share)
            };
            // Misses are few enough to be counted, and the count has its own error.
            let counting = 2.0 * (flow.bytes as f64 * LINE).sqrt() * scale;
            let counting = counting.max(bytes * footprint.unwrap_or(0.0));
            // The first time through its data, which no window need have seen, a block misses.
            let warming = evidence.warming.flows[level];
            let cold_start = (warming.maybe_more + warming.maybe_less) as f64 * FACTOR
                / f64::from(moments.windows.max(1));
            sum.bytes += bytes;
            sum.removed += bytes * (1.0 / skew.factor - 1.0).max(0.0);
            sum.variance += spread.powi(2) + counting.powi(2);
            let stale = flow.maybe_more.max(flow.maybe_less);
            let marginal = flow.near_hits.max(flow.near_misses);
            sum.bias +=
                (stale + marginal) as f64 * scale + cold_start + misweighted * LINE / traced_share;
        }
    }

    /// The bytes at a level of the blocks that were traced.
    pub fn seen_bytes(&self, level: usize) -> f64 {
        self.levels[level].bytes
    }

    /// The bytes at a level and their relative error, unless too little was traced.
    pub fn at(&self, level: usize) -> Option<(u64, f64)> {
        if self.seen + self.unseen <= 0.0 {
            return Some((0, 0.0));
        } else if self.seen < LEAST_COVERAGE * (self.seen + self.unseen) {
            return None;
        }
        let sum = self.levels[level];
        let guessed = sum.bytes * self.unseen / self.seen;
        // Where blocks share out the lines of each row, the sample's surplus in one is its lack in
        // another, and the best guess at that.
        let lent = sum.removed * (self.unsampled / self.surplus.max(1.0)).min(1.0);
        // Never 0, so that a relative error can say how much there may be.
        let bytes = (sum.bytes + guessed + lent.min(sum.bias)).max(LINE);
        let unsampled = UNSAMPLED_BYTES * self.seen / self.traced;
        let error = sum.variance.sqrt()
            + sum.bias
            + guessed.max(WORST_TRAFFIC_PER_BYTE * self.unseen - guessed)
            + unsampled;
        Some((bytes.round() as u64, SET_SAMPLING_ERROR + error / bytes))
    }
}

#[cfg(test)]
mod tests;
