//! What the trace has shown of each block, and the traffic that follows from it.

use std::sync::Arc;

use rprof_translator::{BlockId, Labels, Mode};
use rustc_hash::FxHashMap;

use super::causes::Causes;
use super::ratio::{Deviations, GROUPS, Observation, Ratio};
use super::warm_up::Warmth;
use super::{Estimate, Traffic};
use crate::cache::{LINE_BYTES, MAX_LEVELS};

/// A window that met only the tail of a block stands for no more than this many times as much.
const MOST_WEIGHT: f64 = 100.0;

/// A block is worth a window of its own once it has executed this many operand bytes, and again each
/// time that they have grown by this factor with no window.
const HOT_BYTES: f64 = 1e6;
const GROWTH_PER_WINDOW: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct OpenWindow {
    pub is_brief: bool,
    /// The groups that it and its latest slice are dealt into.
    pub group: usize,
    pub slice_group: usize,
}

/// The sampled lines' traffic at one level beyond L1, in one window.
#[derive(Clone, Default)]
pub struct Sampled {
    /// Once the model was warm, by group.
    slices: [Slice; GROUPS],
    /// By subsample.
    warm_bytes: [u64; GROUPS],
    /// While the model's cache still held what an earlier window left.
    cold_bytes: u64,
    /// The sum over `slices`.
    warm_touches: u64,
    /// That of the touches in `slices`.
    warmth: Warmth,
    is_busy: bool,
}

impl Sampled {
    #[inline]
    pub fn add_touches(&mut self, touches: u64, group: usize, warmth: Warmth) {
        if warmth > self.warmth {
            *self = Self {
                cold_bytes: self.cold_bytes + self.warm_bytes.iter().sum::<u64>(),
                warmth,
                ..Self::default()
            };
        }
        if warmth != Warmth::Cold {
            self.slices[group].touches += touches;
            self.warm_touches += touches;
        }
    }

    #[inline]
    pub fn add_bytes(&mut self, bytes: u64, (group, subsample): (usize, usize), warmth: Warmth) {
        if warmth == Warmth::Cold {
            self.cold_bytes += bytes;
        } else {
            self.warm_bytes[subsample] += bytes;
            self.slices[group].bytes += bytes;
        }
    }

    /// True only the first time that it has so many warm `touches`.
    #[inline]
    pub fn has_become_busy(&mut self, touches: u64) -> bool {
        self.warm_touches >= touches && !std::mem::replace(&mut self.is_busy, true)
    }
}

#[derive(Clone, Copy, Default)]
struct Slice {
    touches: u64,
    bytes: u64,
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
    seen_cold: f64,
}

#[derive(Clone, Default)]
pub struct Observed {
    pub window: Window,
    pub causes: Causes,
    levels: [Closed; MAX_LEVELS],
    /// What reached L3 in the long windows, which alone show what missed it.
    reached_l3: Observation,
}

/// One block under one pair of labels. Its work is in operand bytes.
#[derive(Clone, Default)]
pub struct Evidence {
    pub executed: f64,
    /// In the open window.
    traced: f64,
    /// The parts of `executed` that all closed windows stand for, and that the long ones do.
    represented: [f64; 2],
    /// What `executed` was at the last window, and at the last long one.
    executed_when_traced: [f64; 2],
    /// These two are of long windows.
    traced_before: f64,
    closed_windows: u32,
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
        (self.executed_when_traced)
            .map(|then| self.executed >= HOT_BYTES.max(GROWTH_PER_WINDOW * then))
    }

    /// The window stands for all that the block has executed since its last one. So windows need
    /// not be evenly spread, and a block that changes its behaviour has each phase weighed rightly.
    fn close_window(&mut self, open: OpenWindow, factor: f64) {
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
        let (window, [l1, l2, l3]) = (std::mem::take(&mut observed.window), &mut observed.levels);
        let weight = weigh(&mut self.represented[0]);
        l1.warm.add(&window.bursts, weight);
        l1.by_window.groups[open.group].add(window.bursts.sum(), weight);
        l1.seen += window.burst_bytes;
        l1.add_cold(window.warming, weight);
        let scale = Scale {
            traced,
            touches: window.touches,
            factor,
        };
        let reached_l3 = l2.add_window(&window.outer[0], open, scale, weight);
        if open.is_brief {
            let moved = factor * window.outer[1].cold_bytes as f64;
            l3.add_cold(
                Observation {
                    moved,
                    executed: traced,
                },
                weight,
            );
        } else {
            let weight = weigh(&mut self.represented[1]);
            l3.add_window(&window.outer[1], open, scale, weight);
            observed.reached_l3.add(reached_l3, weight);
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
            let estimate =
                |level: usize, factor| observed.levels[level].estimate(self.executed, factor);
            let [l1, l2, mut l3] = [estimate(0, 1.0), estimate(1, factor), estimate(2, factor)];
            // The long windows tell what share of its traffic L3 passes on, and all windows how much that traffic is.
            let in_long_windows = observed.reached_l3.rate().filter(|&it| it > 0.0);
            if let (Some(l2), Some(l3), Some(rate)) = (&l2, &mut l3, in_long_windows) {
                l3.scale(l2.bytes / (rate * self.executed));
            }
            [l1, l2, l3].map(|it| it.unwrap_or(unseen))
        });
        Traffic {
            levels: levels.unwrap_or([unseen; MAX_LEVELS]),
        }
    }
}

/// What a block's sampled touches in one window stand for.
#[derive(Clone, Copy)]
struct Scale {
    traced: f64,
    touches: u64,
    factor: f64,
}

impl Scale {
    /// The counters cannot say when in the window the block ran, but its touches can.
    fn observation(self, Slice { touches, bytes }: Slice) -> Observation {
        Observation {
            moved: self.factor * bytes as f64,
            executed: self.traced * touches as f64 / self.touches.max(1) as f64,
        }
    }
}

impl Closed {
    fn add_cold(&mut self, cold: Observation, weight: f64) {
        self.cold.add(cold, weight);
        self.seen_cold += cold.executed;
    }

    /// Returns the window's warm part.
    fn add_window(
        &mut self,
        sampled: &Sampled,
        open: OpenWindow,
        scale: Scale,
        weight: f64,
    ) -> Observation {
        let cold = scale.observation(Slice {
            touches: scale.touches - sampled.warm_touches,
            bytes: sampled.cold_bytes,
        });
        self.add_cold(cold, weight);
        let mut warm = Ratio {
            groups: sampled.slices.map(|slice| scale.observation(slice)),
        };
        if scale.touches == 0 {
            warm.groups[open.slice_group].executed = scale.traced;
        }
        self.warm.add(&warm, weight);
        self.by_window.groups[open.group].add(warm.sum(), weight);
        self.seen += scale.traced - cold.executed;
        let subsamples = self.subsamples.iter_mut().zip(sampled.warm_bytes);
        subsamples.for_each(|(sum, bytes)| *sum += weight * scale.factor * bytes as f64);
        warm.sum()
    }

    fn estimate(&self, executed: f64, factor: f64) -> Option<Estimate> {
        const LEAST_WARM_SHARE: f64 = 0.05;
        let warm = self.warm.sum();
        let mut estimate = Estimate {
            seen: executed,
            ..Estimate::default()
        };
        if warm.executed <= LEAST_WARM_SHARE * self.cold.executed {
            // No window saw enough of this code once the model was warm.
            estimate.bytes = self.cold.rate()? * executed;
            estimate.deviations = Deviations::of_one(0, estimate.bytes);
            estimate.sampled = self.seen_cold / factor;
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
