//! What the trace has shown of each block, and the traffic that follows from it.

use std::sync::Arc;

use rprof_translator::{BlockId, Labels, Mode};
use rustc_hash::FxHashMap;

use super::causes::Causes;
use super::level::{Pool, Sampled};
use super::ratio::{Observation, Ratio};
use super::warm_up::GRADES;
use super::{Estimate, Traffic};
use crate::cache::{LINE_BYTES, MAX_LEVELS};

/// A window stands for no more than this many times the work that it saw, which may have been only a
/// block's tail. The rest is left to later ones.
const MOST_WEIGHT: f64 = 25.0;
/// What L3 was seen to do is worth this many times as much for each grade of its warmth.
const WORTH_PER_GRADE: f64 = 4.0;

/// A block is worth a window of its own once it has executed this many operand bytes, and again each
/// time that they have grown by these factors: with no window at all, and with no long one.
const HOT_BYTES: f64 = 1e6;
const GROWTH_PER_WINDOW: [f64; 2] = [2.0, 8.0];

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
    /// By [`Warmth::grade`]. Their work is the traffic that came to L3.
    l3: [Option<Box<Pool>>; GRADES],
}

impl Observed {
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

/// One block under one pair of labels. Its work is in operand bytes.
#[derive(Clone, Default)]
pub struct Evidence {
    pub executed: f64,
    /// In the open window.
    traced: f64,
    /// The parts of `executed` that closed windows stand for: all, and those of each grade.
    represented: f64,
    represented_by_grade: [f64; GRADES],
    /// What `executed` was at the last window, and at the last long one.
    executed_when_traced: [f64; 2],
    /// These two are of long windows.
    traced_before: f64,
    closed_windows: u32,
    /// For each operand byte, in the latest closed window that met it.
    missed_l3: f64,
    pub observed: Option<Box<Observed>>,
}

impl Evidence {
    pub fn add_executed(&mut self, mode: Mode, bytes: f64, is_brief: bool) {
        self.executed += bytes;
        if mode == Mode::Trace {
            self.traced += bytes;
            self.executed_when_traced[..2 - usize::from(is_brief)].fill(self.executed);
        }
    }

    /// Whether it wants one of any kind, and a long one.
    pub fn wants_a_window(&self) -> [bool; 2] {
        [0, 1].map(|kind| {
            self.executed
                >= HOT_BYTES.max(GROWTH_PER_WINDOW[kind] * self.executed_when_traced[kind])
        })
    }

    /// The bytes that missed L3 for each operand byte, in the latest window that met it, warm or not.
    pub fn latest_dram_rate(&self, factor: f64) -> f64 {
        match &self.observed {
            Some(observed) if self.traced > 0.0 => {
                let (all, l3) = (observed.window.touches, &observed.window.outer[1]);
                factor * l3.bytes() as f64 / self.traced * all as f64 / l3.touches.max(1) as f64
            }
            _ => self.missed_l3,
        }
    }

    /// The window stands for all that the block has executed since its last one. So windows need
    /// not be evenly spread, and a block that changes its behaviour has each phase weighed rightly.
    fn close_window(&mut self, open: OpenWindow, factor: f64) {
        self.missed_l3 = self.latest_dram_rate(factor);
        let traced = std::mem::take(&mut self.traced);
        if traced <= 0.0 {
            return;
        }
        let weigh = |represented: &mut f64| {
            let weight = ((self.executed - *represented) / traced).clamp(1.0, MOST_WEIGHT);
            *represented += weight * traced;
            weight
        };
        let observed = self.observed.get_or_insert_default();
        let (window, weight) = (
            std::mem::take(&mut observed.window),
            weigh(&mut self.represented),
        );
        let bursts = [window.bursts, Ratio::default()];
        (observed.l1).add(&bursts, window.burst_bytes, open.group, weight);
        observed.warming.0.add(window.warming, weight);
        observed.warming.1 += window.warming.executed;

        // The counters cannot say when in the window the block ran, but its touches can.
        let [mut l2, l3] = window.outer;
        if window.touches == 0 {
            l2.add_to_slice(1, open.slice_group);
        }
        let seen = l2.observations(traced / window.touches.max(1) as f64, factor);
        (observed.l2).add(&seen, seen[0].sum().executed, open.group, weight);

        let (seen, grade) = (l3.observations(factor, factor), l3.warmth.grade());
        let (came, weight) = (
            seen[0].sum().executed,
            weigh(&mut self.represented_by_grade[grade]),
        );
        if came > 0.0 {
            let pool = observed.l3[grade].get_or_insert_default();
            pool.add(&seen, came, open.group, weight);
        }
        if !open.is_brief {
            self.traced_before += traced;
            self.closed_windows += 1;
        }
    }

    /// `factor` is how many lines each sampled one stands for.
    fn traffic(&self, factor: f64) -> Traffic {
        let unseen = Estimate {
            unseen: self.executed.max(0.0),
            ..Estimate::default()
        };
        let levels = self.observed.as_ref().map(|observed| {
            let l2 = observed.l2.estimate(self.executed, factor);
            let l3 = l2.map(|came| observed.beyond_l3(came, factor));
            // A few long string instructions may all fall between bursts.
            let l1 = (observed.beyond_l1(self.executed)).or(l2.map(Estimate::unsure));
            [l1, l2, l3].map(|it| it.unwrap_or(unseen))
        });
        Traffic {
            levels: levels.unwrap_or([unseen; MAX_LEVELS]),
        }
    }
}

type Key = (Labels, BlockId);

#[derive(Clone, Default)]
pub struct SpaceEvidence {
    blocks: Vec<Evidence>,
    places: FxHashMap<Key, usize>,
    /// By block: the labels that it last ran under, and its place.
    latest: Vec<Option<(Labels, u32)>>,
}

/// The traffic of an address space's blocks.
pub type SpaceTraffic = FxHashMap<Key, (Traffic, Option<Arc<Causes>>)>;

impl SpaceEvidence {
    #[inline]
    pub fn of(&mut self, labels: Labels, block: BlockId) -> &mut Evidence {
        let place = match self.latest.get(block.0 as usize) {
            Some(&Some((own, place))) if own == labels => place as usize,
            _ => self.look_up(labels, block),
        };
        &mut self.blocks[place]
    }

    #[cold]
    fn look_up(&mut self, labels: Labels, block: BlockId) -> usize {
        let place = *(self.places.entry((labels, block))).or_insert(self.blocks.len());
        (self.blocks).resize_with(self.blocks.len().max(place + 1), Evidence::default);
        let index = block.0 as usize;
        self.latest.resize(self.latest.len().max(index + 1), None);
        self.latest[index] = Some((labels, place as u32));
        place
    }

    /// Visits the causes of the blocks that have been observed.
    pub fn for_causes(&mut self, mut visit: impl FnMut(Key, &mut Causes)) {
        for (&key, &place) in &self.places {
            if let Some(observed) = &mut self.blocks[place].observed {
                visit(key, &mut observed.causes);
            }
        }
    }

    pub fn close_window(&mut self, open: OpenWindow, factor: f64) {
        (self.blocks.iter_mut()).for_each(|block| block.close_window(open, factor));
    }

    pub fn into_traffic(mut self, open: OpenWindow, factor: f64) -> SpaceTraffic {
        let mut all = SpaceTraffic::default();
        all.reserve(self.places.len());
        for (&(labels, block), &place) in &self.places {
            self.blocks[place].close_window(open, factor);
            let evidence = &mut self.blocks[place];
            let (traffic, observed) = (evidence.traffic(factor), evidence.observed.take());
            let traced = (
                evidence.traced_before / evidence.executed,
                evidence.closed_windows,
            );
            let executed = |other| {
                let place = self.places.get(&(labels, other));
                place.map_or(0.0, |&place| self.blocks[place].executed)
            };
            let causes = observed.map(|it| it.causes).filter(|it| !it.is_empty());
            let line_bytes = factor * LINE_BYTES as f64;
            let causes = causes.map(|it| Arc::new(it.settled(block, traced, line_bytes, executed)));
            all.insert((labels, block), (traffic, causes));
        }
        all
    }
}
