//! What windows have shown of one block, and the traffic that follows from it.

use std::mem::take;

use super::Estimate;
use super::causes::Causes;
use super::level::{Pool, Sampled};
use super::ratio::{Observation, Ratio};
use super::warm_up::GRADES;
use crate::cache::MAX_LEVELS;

/// A window stands for no more than this many times the work that it saw, which may have been only a
/// block's tail. The rest is left to later ones.
const MOST_WEIGHT: f64 = 25.0;
/// What L3 was seen to do is worth this many times as much for each grade of its warmth.
const WORTH_PER_GRADE: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct OpenWindow {
    pub is_brief: bool,
    /// The groups that it and its latest slice are dealt into.
    pub group: usize,
    pub slice_group: usize,
}

/// What the open window has shown.
#[derive(Clone, Default)]
pub struct Window {
    /// Of L1: weighted, and grouped by burst.
    pub bursts: Ratio,
    /// The operand bytes of those bursts, unweighted.
    pub burst_bytes: f64,
    pub warming: Observation,
    pub touches: u64,
    pub outer: [Sampled; MAX_LEVELS - 1],
}

#[derive(Clone, Default)]
pub struct Observed {
    pub window: Window,
    pub causes: Causes,
    l1: Pool,
    /// What bursts saw while they warmed L1 up, weighted, and its work unweighted.
    warming: (Observation, f64),
    l2: Pool,
    /// By the grade of their warmth. Their work is the traffic that came to L3.
    l3: [Option<Box<Pool>>; GRADES],
    /// The work that closed windows stand for: all, and those of each grade.
    represented: f64,
    represented_by_grade: [f64; GRADES],
}

impl Observed {
    /// The bytes that missed L3 for each operand byte of the open window, warm or not.
    pub fn dram_rate(&self, traced: f64, factor: f64) -> f64 {
        let (all, l3) = (self.window.touches, &self.window.outer[1]);
        factor * l3.bytes() as f64 / traced * all as f64 / l3.touches.max(1) as f64
    }

    /// The window saw `traced` operand bytes, and stands for all that were `executed` since the last. So
    /// windows need not be evenly spread, and a block that changes its behaviour has each phase weighed rightly.
    pub fn close_window(&mut self, open: OpenWindow, [executed, traced]: [f64; 2], factor: f64) {
        let weigh = |represented: &mut f64| {
            let weight = ((executed - *represented) / traced).clamp(1.0, MOST_WEIGHT);
            *represented += weight * traced;
            weight
        };
        let (window, weight) = (take(&mut self.window), weigh(&mut self.represented));
        let bursts = [window.bursts, Ratio::default()];
        self.l1.add(&bursts, window.burst_bytes, open.group, weight);
        self.warming.0.add(window.warming, weight);
        self.warming.1 += window.warming.executed;

        // The counters cannot say when in the window the block ran, but its touches can.
        let [mut l2, l3] = window.outer;
        if window.touches == 0 {
            l2.add_to_slice(1, open.slice_group);
        }
        let seen = l2.observations(traced / window.touches.max(1) as f64, factor);
        (self.l2).add(&seen, seen[0].sum().executed, open.group, weight);

        let (seen, grade) = (l3.observations(factor, factor), l3.warmth.grade());
        let came = seen[0].sum().executed;
        let weight = weigh(&mut self.represented_by_grade[grade]);
        if came > 0.0 {
            (self.l3[grade].get_or_insert_default()).add(&seen, came, open.group, weight);
        }
    }

    /// What went beyond each cache. `factor` is how many lines each sampled one stands for.
    pub fn traffic(&self, executed: f64, factor: f64) -> [Option<Estimate>; MAX_LEVELS] {
        let l2 = self.l2.estimate(executed, factor);
        // A few long string instructions may all fall between bursts.
        let l1 = self.beyond_l1(executed).or(l2.map(Estimate::unsure));
        [l1, l2, l2.map(|came| self.beyond_l3(came, factor))]
    }

    fn beyond_l1(&self, executed: f64) -> Option<Estimate> {
        const LEAST_WARM_SHARE: f64 = 0.05;
        let (warming, seen) = self.warming;
        if self.l1.represented() > LEAST_WARM_SHARE * warming.executed {
            return self.l1.estimate(executed, 1.0);
        }
        let estimate = Estimate {
            bytes: warming.rate()? * executed,
            seen: executed,
            sampled: seen,
            ..Estimate::default()
        };
        Some(estimate.unsure())
    }

    /// The share that L3 was seen to pass on, of the traffic that all windows show to have come to it.
    fn beyond_l3(&self, came: Estimate, factor: f64) -> Estimate {
        let pools = (0..).zip(&self.l3);
        let pools = pools.filter_map(|(grade, pool)| Some((grade, pool.as_deref()?)));
        let worth = |&(grade, pool): &(i32, &Pool)| pool.seen * WORTH_PER_GRADE.powi(grade);
        let best = pools.max_by(|a, b| worth(a).total_cmp(&worth(b)));
        let left = best.filter(|_| came.bytes > 0.0).and_then(|(grade, pool)| {
            let mut left = pool.estimate(came.bytes, factor)?;
            (left.deviations).add(came.deviations, left.bytes / came.bytes);
            (left.seen, left.sampled) = (came.seen, came.seen * left.sampled / came.bytes);
            Some(if grade == 0 { left.unsure() } else { left })
        });
        left.unwrap_or(came.unsure())
    }
}

#[cfg(test)]
mod tests {
    use super::super::level::Passage;
    use super::super::warm_up::Warmth;
    use super::*;

    /// In each window, so many bytes all miss L2, and some of them L3. As much work goes unseen.
    fn dram_share(windows: &[(Warmth, u64, u64)]) -> (f64, bool) {
        let (mut observed, mut executed) = (Observed::default(), 0.0);
        for (group, &(warmth, came, left)) in windows.iter().enumerate() {
            let [l2, l3] = &mut observed.window.outer;
            observed.window.touches = came;
            l2.add(Passage { came, left: came }, (group, group));
            l3.add_touches(came, warmth);
            l3.add(Passage { came, left }, (group, group));
            executed += 2.0 * came as f64;
            let open = OpenWindow {
                is_brief: false,
                group,
                slice_group: group,
            };
            observed.close_window(open, [executed, came as f64], 1.0);
        }
        let dram = observed.traffic(executed, 1.0)[2].unwrap();
        let is_unsure = dram.deviations.squared_error().sqrt() > 0.99 * dram.bytes;
        (dram.bytes / executed, is_unsure)
    }

    #[test]
    fn a_warm_l3_outweighs_half_warm_ones_that_saw_more() {
        let windows = [
            (Warmth::Primed, 8000, 8000),
            (Warmth::Presumed, 2000, 0),
            (Warmth::Renewed, 500, 125),
            (Warmth::Quiet, 500, 125),
        ];
        assert_eq!(dram_share(&windows), (0.25, false));
    }

    #[test]
    fn a_glimpse_of_a_block_in_a_warm_l3_does_not_stand_for_the_rest() {
        let windows = [(Warmth::Renewed, 64, 64), (Warmth::Primed, 8000, 1000)];
        assert_eq!(dram_share(&windows), (0.125, true));
    }
}
