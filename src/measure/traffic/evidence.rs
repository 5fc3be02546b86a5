//! The exact work of each block, and how much of it windows have seen.

use std::mem::take;
use std::sync::Arc;

use rprof_translator::{BlockId, Labels, Mode};
use rustc_hash::FxHashMap;

use super::causes::Causes;
use super::observed::{Observed, OpenWindow};
use super::{Estimate, Traffic};
use crate::cache::LINE_BYTES;

/// A block is worth a window of its own once it has executed this many operand bytes, and again each
/// time that they have grown by these factors: with no window at all, and with no long one.
const HOT_BYTES: f64 = 1e6;
const GROWTH_PER_WINDOW: [f64; 2] = [2.0, 8.0];

/// One block under one pair of labels. Its work is in operand bytes.
#[derive(Clone, Default)]
pub struct Evidence {
    pub executed: f64,
    /// In the open window.
    traced: f64,
    /// What `executed` was at the last window, and at the last long one.
    executed_when_traced: [f64; 2],
    /// These two are of long windows.
    traced_before: f64,
    closed_windows: u32,
    /// As [`Self::latest_dram_rate`], of closed windows.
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

    /// The bytes that missed L3 for each operand byte, in the windows that met it. Each counts twice as much as the one before.
    pub fn latest_dram_rate(&self, factor: f64) -> f64 {
        match &self.observed {
            Some(observed) if self.traced > 0.0 => {
                f64::midpoint(self.missed_l3, observed.dram_rate(self.traced, factor))
            }
            _ => self.missed_l3,
        }
    }

    fn close_window(&mut self, open: OpenWindow, factor: f64) {
        self.missed_l3 = self.latest_dram_rate(factor);
        let traced = take(&mut self.traced);
        if traced <= 0.0 {
            return;
        }
        (self.observed.get_or_insert_default()).close_window(open, [self.executed, traced], factor);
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
        let levels = (self.observed.as_ref()).map(|it| it.traffic(self.executed, factor));
        Traffic {
            levels: levels.unwrap_or_default().map(|it| it.unwrap_or(unseen)),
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
pub struct SpaceTraffic {
    /// With no window open.
    evidence: SpaceEvidence,
    causes: FxHashMap<Key, Arc<Causes>>,
    factor: f64,
}

impl SpaceTraffic {
    pub fn of(&self, key: Key) -> (Traffic, Option<Arc<Causes>>) {
        let SpaceEvidence { blocks, places, .. } = &self.evidence;
        let traffic = places.get(&key).map(|&it| blocks[it].traffic(self.factor));
        (traffic.unwrap_or_default(), self.causes.get(&key).cloned())
    }
}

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
        self.close_window(open, factor);
        let mut causes = FxHashMap::default();
        for (&(labels, block), &place) in &self.places {
            let evidence = &mut self.blocks[place];
            let observed = evidence.observed.as_mut().map(|it| take(&mut it.causes));
            let Some(observed) = observed.filter(|it| !it.is_empty()) else {
                continue;
            };
            let traced = (
                evidence.traced_before / evidence.executed,
                evidence.closed_windows,
            );
            let executed = |other| {
                let place = self.places.get(&(labels, other));
                place.map_or(0.0, |&place| self.blocks[place].executed)
            };
            let settled = observed.settled(block, traced, factor * LINE_BYTES as f64, executed);
            causes.insert((labels, block), Arc::new(settled));
        }
        SpaceTraffic {
            evidence: self,
            causes,
            factor,
        }
    }
}
