//! What the trace has shown of each block, and the traffic that follows from it.

use std::sync::Arc;

use rprof_translator::{BlockId, Labels, Mode};
use rustc_hash::FxHashMap;

use super::causes::Causes;
use super::ratio::{Deviations, GROUPS, Observation, Ratio};
use super::{Estimate, Traffic};
use crate::cache::{LINE_BYTES, MAX_LEVELS};

/// A window that met only the tail of a block stands for no more than this many times as much.
const MOST_WEIGHT: f64 = 32.0;

/// Those of the open window, and of its latest slice.
#[derive(Clone, Copy)]
pub struct Groups {
    pub window: usize,
    pub slice: usize,
}

/// The sampled lines' traffic at one level beyond L1, in one window.
#[derive(Clone, Default)]
pub struct Sampled {
    /// Once the model was warm, by group.
    pub slices: [Slice; GROUPS],
    /// By subsample.
    pub warm_bytes: [u64; GROUPS],
    /// While the model's cache still held what an earlier window left.
    pub cold_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub touches: u64,
    pub bytes: u64,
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

/// What closed windows have shown of one level.
#[derive(Clone, Default)]
struct Closed {
    warm: Ratio,
    /// The same observations, grouped by window.
    by_window: Ratio,
    /// The operand bytes that `warm` was seen in, unweighted.
    seen: f64,
    /// The bytes in `warm`, by subsample of the lines.
    subsamples: [f64; GROUPS],
    cold: Observation,
}

#[derive(Clone, Default)]
pub struct Observed {
    pub window: Window,
    pub causes: Causes,
    levels: [Closed; MAX_LEVELS],
}

/// One block under one pair of labels. Its work is in operand bytes.
#[derive(Clone, Default)]
pub struct Evidence {
    pub executed: f64,
    /// In closed windows, and in the open one.
    traced: [f64; 2],
    /// The part of `executed` that closed windows stand for.
    represented: f64,
    closed_windows: u32,
    pub observed: Option<Box<Observed>>,
}

impl Evidence {
    pub fn add_executed(&mut self, mode: Mode, bytes: f64) {
        self.executed += bytes;
        self.traced[1] += if mode == Mode::Trace { bytes } else { 0.0 };
    }

    pub fn windows(&self) -> u32 {
        self.closed_windows + u32::from(self.traced[1] > 0.0)
    }

    /// The window stands for all that the block has executed since its last one. So windows need
    /// not be evenly spread, and a block that changes its behaviour has each phase weighed rightly.
    fn close_window(&mut self, groups: Groups, factor: f64) {
        let traced = std::mem::take(&mut self.traced[1]);
        if traced <= 0.0 {
            return;
        }
        let weight = ((self.executed - self.represented) / traced).clamp(1.0, MOST_WEIGHT);
        self.represented += weight * traced;
        self.traced[0] += traced;
        self.closed_windows += 1;

        let observed = self.observed.get_or_insert_default();
        let (window, [l1, outer @ ..]) =
            (std::mem::take(&mut observed.window), &mut observed.levels);
        l1.warm.add(&window.bursts, weight);
        l1.by_window.groups[groups.window].add(window.bursts.sum(), weight);
        l1.seen += window.burst_bytes;
        l1.cold.add(window.warming, weight);
        for (level, sampled) in outer.iter_mut().zip(window.outer) {
            // The counters cannot say when in the window the block ran, but its touches can.
            let executed = |touches| traced * touches as f64 / window.touches.max(1) as f64;
            let cold_touches =
                window.touches - sampled.slices.iter().map(|it| it.touches).sum::<u64>();
            let cold = Observation {
                moved: factor * sampled.cold_bytes as f64,
                executed: executed(cold_touches),
            };
            level.cold.add(cold, weight);
            let mut warm = Ratio {
                groups: sampled.slices.map(|slice| Observation {
                    moved: factor * slice.bytes as f64,
                    executed: executed(slice.touches),
                }),
            };
            if window.touches == 0 {
                warm.groups[groups.slice].executed = traced;
            }
            level.warm.add(&warm, weight);
            level.by_window.groups[groups.window].add(warm.sum(), weight);
            level.seen += traced - cold.executed;
            let subsamples = level.subsamples.iter_mut().zip(sampled.warm_bytes);
            subsamples.for_each(|(sum, bytes)| *sum += weight * factor * bytes as f64);
        }
    }

    /// `factor` is how many lines each sampled one stands for.
    fn traffic(&self, factor: f64) -> Traffic {
        let level = |index: usize| {
            let closed = &self.observed.as_ref()?.levels[index];
            closed.estimate(self.executed, if index == 0 { 1.0 } else { factor })
        };
        let unseen = Estimate {
            unseen: self.executed.max(0.0),
            ..Estimate::default()
        };
        Traffic {
            levels: std::array::from_fn(|index| level(index).unwrap_or(unseen)),
        }
    }
}

impl Closed {
    fn estimate(&self, executed: f64, factor: f64) -> Option<Estimate> {
        const LEAST_WARM_SHARE: f64 = 0.05;
        let warm = self.warm.sum();
        let mut estimate = Estimate {
            seen: executed,
            ..Estimate::default()
        };
        if warm.executed <= LEAST_WARM_SHARE * self.cold.executed {
            // Short-lived code, which ended before the model was warm.
            estimate.bytes = self.cold.rate()? * executed;
            estimate.deviations = Deviations::of_one(0, estimate.bytes);
            return Some(estimate);
        }
        let unseen_share = (1.0 - self.seen / executed).clamp(0.0, 1.0);
        (estimate.bytes, estimate.deviations) = self.warm.estimate(executed, unseen_share)?;
        // The parts of one window are more alike than windows are, but two of those say little.
        if self.by_window.groups_used() > 2 {
            let (_, between) = self.by_window.estimate(executed, unseen_share)?;
            if between.squared_error() > estimate.deviations.squared_error() {
                estimate.deviations = between;
            }
        }
        estimate.sampled = self.seen / factor;
        if factor > 1.0 {
            let residuals = self.subsamples.map(|it| it - warm.moved / GROUPS as f64);
            let scale = executed / warm.executed * (1.0 - 1.0 / factor).sqrt();
            (estimate.deviations).add(Deviations::of_residuals(residuals, GROUPS), scale);
        }
        Some(estimate)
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

    pub fn close_window(&mut self, groups: Groups, factor: f64) {
        (self.blocks.iter_mut()).for_each(|block| block.close_window(groups, factor));
    }

    pub fn into_traffic(mut self, groups: Groups, factor: f64) -> SpaceTraffic {
        let mut all = SpaceTraffic::default();
        all.reserve(self.places.len());
        for (&(labels, block), &place) in &self.places {
            self.blocks[place].close_window(groups, factor);
            let evidence = &mut self.blocks[place];
            let (traffic, observed) = (evidence.traffic(factor), evidence.observed.take());
            let traced = (evidence.traced[0] / evidence.executed, evidence.windows());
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
