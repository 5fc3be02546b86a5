//! Feeds the trace to the cache model, and keeps what each block's accesses caused.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rprof_translator::{AccessKind, Batch, BlockId, Labels, Observer, SpaceId, Strided};
use rustc_hash::FxHashMap;

use super::causes::Causes;
use super::evidence::{Sample, SpaceEvidence};
use super::history::History;
use crate::cache::{Hierarchy, LINE_BYTES, MAX_LEVELS, Reach};
use crate::profile::Machine;
use crate::profile::detail::Placement;

/// What one block has done in the present batch.
struct Active {
    block: BlockId,
    sample: Sample,
    /// On loan from its evidence.
    causes: Option<Box<Causes>>,
}

/// Memory that a block fetched from beyond L2.
pub struct FarAccess {
    pub space: SpaceId,
    pub address: u64,
    key: (Labels, BlockId),
}

struct State {
    history: History,
    model: Hierarchy,
    evidence: FxHashMap<SpaceId, SpaceEvidence>,
    /// The newest window, and when it counts as warm at the latest. `None` if the trace is whole.
    warm_from: Option<(u32, Instant)>,
    /// The newest window's warm part, over all blocks.
    recent: Sample,
    /// The same for the window before.
    former: Sample,
    active: Vec<Active>,
    /// By block: its place in `active`, if the entry there is its own.
    places: Vec<u32>,
}

pub struct Samples {
    state: Mutex<State>,
    last_level: usize,
    cache_bytes: Vec<u64>,
}

impl Samples {
    pub fn new(machine: &Machine, has_gaps: bool) -> Self {
        let state = State {
            model: Hierarchy::new(&machine.caches, has_gaps),
            evidence: FxHashMap::default(),
            warm_from: None,
            recent: Sample::default(),
            former: Sample::default(),
            history: History::default(),
            active: Vec::new(),
            places: Vec::new(),
        };
        Self {
            state: Mutex::new(state),
            cache_bytes: machine.caches.iter().map(|cache| cache.bytes).collect(),
            last_level: machine.caches.len().clamp(1, MAX_LEVELS) - 1,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open_window(&self, window: u32, warm_from: Instant) {
        let mut state = self.state();
        state.warm_from = Some((window, warm_from));
        state.former = std::mem::take(&mut state.recent);
    }

    /// The share of the newest window's memory traffic that rests on stale cache contents.
    pub fn doubt(&self) -> f64 {
        let flow = self.state().recent.flows[self.last_level];
        (flow.maybe_more + flow.maybe_less) as f64 / flow.bytes.max(1) as f64
    }

    /// Whether the last two windows disagree on the memory traffic of an access.
    pub fn is_bursty(&self) -> bool {
        let state = self.state();
        let [now, before] = [state.recent, state.former].map(|sample| {
            sample.flows[self.last_level].bytes as f64 / sample.touches.max(1) as f64
        });
        (now - before).abs() > 0.2 * now.max(before)
    }

    /// One for each busy block that has fetched from far since the last call. With `all` false, only
    /// for those whose speed depends on the size of pages.
    pub fn take_far_accesses(&self, all: bool) -> Vec<FarAccess> {
        const BUSY_TOUCHES: u64 = 10_000;
        let mut accesses = Vec::new();
        for (&space, SpaceEvidence { blocks, .. }) in &mut self.state().evidence {
            accesses.extend(blocks.iter_mut().filter_map(|(&key, evidence)| {
                let is_busy = evidence.warm.touches + evidence.warming.touches >= BUSY_TOUCHES;
                let causes = evidence
                    .causes
                    .as_mut()
                    .filter(|it| is_busy && (all || it.is_irregular()))?;
                let address = causes.far_line.take()?.wrapping_mul(LINE_BYTES);
                Some(FarAccess {
                    space,
                    address,
                    key,
                })
            }));
        }
        accesses
    }

    pub fn place(&self, access: &FarAccess, placement: Placement) {
        let evidence = &mut self.state().evidence;
        let block = evidence
            .get_mut(&access.space)
            .and_then(|it| it.blocks.get_mut(&access.key));
        if let Some(causes) = block.and_then(|it| it.causes.as_mut()) {
            causes.placement = Some(placement);
        }
    }

    pub fn copy(&self, space: SpaceId) -> SpaceEvidence {
        self.state()
            .evidence
            .get(&space)
            .cloned()
            .unwrap_or_default()
    }

    pub fn take(&self, space: SpaceId) -> SpaceEvidence {
        self.state().evidence.remove(&space).unwrap_or_default()
    }
}

impl Observer for Samples {
    fn observe(&self, batch: &Batch) {
        let State {
            model,
            evidence,
            warm_from,
            recent,
            history,
            active,
            places,
            ..
        } = &mut *self.state();
        let mut core = model.core(batch.lane, batch.space.0, batch.window);
        let is_warm = core.is_warm()
            || warm_from
                .is_none_or(|(window, from)| batch.window < window || Instant::now() >= from);
        let SpaceEvidence {
            blocks: evidence,
            leaning_sites,
        } = evidence.entry(batch.space).or_default();
        history.begin(batch);
        for &(block, stride) in &batch.strides {
            let causes = &mut evidence.entry((batch.labels, block)).or_default().causes;
            causes.get_or_insert_default().stride = Some(stride);
        }
        for touch in &batch.touches {
            let index = touch.block.0 as usize;
            if index >= places.len() {
                places.resize(index + 1, 0);
            }
            if active
                .get(places[index] as usize)
                .is_none_or(|it| it.block != touch.block)
            {
                places[index] = active.len() as u32;
                let known = evidence.get_mut(&(batch.labels, touch.block));
                active.push(Active {
                    block: touch.block,
                    sample: Sample::default(),
                    causes: known.and_then(|it| it.causes.take()),
                });
            }
            let Active { sample, causes, .. } = &mut active[places[index] as usize];
            sample.touches += 1;
            history.touch(touch);
            let reach = core.access(touch, &mut sample.flows);
            if reach == Reach::default() && touch.kind != AccessKind::StreamingStore {
                continue;
            }
            let causes = causes.get_or_insert_default();
            let misses = causes.add(touch, reach);
            if reach.fetched > 0
                && let Some(found) = history.miss(batch, touch, misses)
            {
                causes.add_followed(found, reach, &self.cache_bytes);
            }
        }
        for Active {
            block,
            sample,
            mut causes,
        } in active.drain(..)
        {
            causes.iter_mut().for_each(|causes| causes.end_batch());
            let evidence = evidence.entry((batch.labels, block)).or_default();
            evidence.causes = causes;
            evidence.add(batch.window, sample, is_warm);
            if is_warm {
                *recent += sample;
            }
        }
        for (labels, skew) in &batch.skews {
            let strided = &mut evidence.entry((*labels, skew.block)).or_default().strided;
            *strided = (strided.0 + skew.lines, strided.1 + skew.sampled);
            if let Strided::Site { site, lines_each } = skew.of {
                let sites = leaning_sites.entry(skew.block).or_default();
                sites.insert(site, lines_each);
            }
        }
        for &(block, number, tally) in &batch.pieces {
            let evidence = evidence.entry((batch.labels, block)).or_default();
            evidence.add_pieces(number, tally);
        }
    }
}
