//! Feeds the trace to the cache model, and keeps what each block's accesses caused.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rprof_translator::{
    AccessKind, Activity, Batch, BlockId, Burst, Labels, LineSample, Observer, SpaceId, Touch,
};
use rustc_hash::FxHashMap;

use super::contexts::{Contexts, Traced};
use super::evidence::{SpaceEvidence, SpaceTraffic};
use super::history::History;
use super::level::Passage;
use super::observed::{Observed, OpenWindow};
use super::ratio::{GROUPS, Observation};
use super::warm_up::{Progress, WarmUp, Warmth};
use crate::cache::{Access, Kind, L1, LINE_BYTES, Moved, Outcome, Outer, page_colours};
use crate::profile::detail::Placement;
use crate::profile::{Cache, Machine};

/// A sparser sample would save little time, and say less of small arrays.
const SPARSEST_SAMPLE: u64 = 16;
/// A window is cut into slices, each an observation of its own. One takes about a millisecond.
const SLICE_TOUCHES: u64 = 1 << 14;
/// A window has found a busy block once that has one in this many of its touches, and no fewer than this.
const BUSY_ONE_IN: u64 = 100;
const BUSY_TOUCHES: u64 = 1000;

/// Memory that a block fetched from beyond L2.
pub struct FarAccess {
    pub space: SpaceId,
    pub address: u64,
    key: (Labels, BlockId),
}

/// Some bytes, and the part of them that were in hot blocks which have had too few windows.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub all: f64,
    pub lacking: f64,
}

impl Amount {
    fn add(&mut self, amount: f64, is_lacking: bool) {
        self.all += amount;
        self.lacking += if is_lacking { amount } else { 0.0 };
    }
}

/// How much some work calls for windows.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// Any window will do for these.
    pub operand_bytes: Amount,
    /// As earlier windows suggest. Only a long one can tell.
    pub dram_bytes: Amount,
}

struct State {
    /// By thread, with the address space and epoch of the burst that it last saw.
    l1: FxHashMap<u32, (L1, (SpaceId, u16))>,
    outer: Option<Outer>,
    history: History,
    contexts: Contexts,
    evidence: FxHashMap<SpaceId, SpaceEvidence>,
    window: u32,
    is_brief: bool,
    /// How many windows there have been, of the long kind and of the brief.
    windows: [usize; 2],
    /// Of sampled lines: in all, and before the open window, which starts a new slice.
    touches: u64,
    touches_before: u64,
    has_new_touches: bool,
    /// `None` if the trace has no gaps to speak of.
    warm_up: Option<WarmUp>,
}

impl State {
    fn open(&self) -> OpenWindow {
        OpenWindow {
            is_brief: self.is_brief,
            group: self.windows[usize::from(self.is_brief)] % GROUPS,
            slice_group: (self.touches / SLICE_TOUCHES) as usize % GROUPS,
        }
    }
}

pub struct Simulation {
    state: Mutex<State>,
    pub lines: LineSample,
    caches: Vec<Cache>,
}

impl Simulation {
    /// If it `is_complete`, it is given every access, and simulates every set.
    pub fn new(machine: &Machine, is_complete: bool, seed: u64) -> Self {
        // With any sparser sample, some offsets in a page would have no whole set of L2.
        let colours = machine.caches.get(1).map_or(u64::MAX, page_colours);
        let lines = LineSample::one_in(if is_complete {
            1
        } else {
            colours.min(SPARSEST_SAMPLE)
        });
        let beyond_l1 = machine.caches.get(1..).unwrap_or_default();
        let state = State {
            l1: FxHashMap::default(),
            outer: Outer::new(beyond_l1, lines.factor(), seed),
            history: History::new(lines.factor()),
            evidence: FxHashMap::default(),
            contexts: Contexts::default(),
            window: 0,
            is_brief: false,
            windows: [0; 2],
            touches: 0,
            touches_before: 0,
            has_new_touches: false,
            warm_up: None,
        };
        Self {
            state: Mutex::new(state),
            lines,
            caches: machine.caches.clone(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The trace of the window before must have been read by now, and its counts added. A window
    /// with no warm-up is brief, and says nothing of what misses L3.
    pub fn open_window(&self, window: u32, longest_warm_up: Option<Duration>) {
        let state = &mut *self.state();
        let (last, factor) = (state.open(), self.factor());
        (state.window, state.touches) =
            (window, (state.touches + 1).next_multiple_of(SLICE_TOUCHES));
        (state.touches_before, state.is_brief) = (state.touches, longest_warm_up.is_none());
        state.windows[usize::from(state.is_brief)] += 1;
        (state.evidence.values_mut()).for_each(|space| space.close_window(last, factor));
        state.outer.iter_mut().for_each(Outer::begin_window);
        state.warm_up = Some(WarmUp::new(longest_warm_up));
    }

    fn factor(&self) -> f64 {
        self.lines.factor() as f64
    }

    /// Of the open window, once its warm-up is over.
    pub fn progress(&self) -> Option<Progress> {
        self.state().warm_up.as_ref()?.progress()
    }

    /// Takes in exact counts, and adds them to `demand`.
    pub fn add_activity(&self, space: SpaceId, activity: &Activity, demand: &mut Demand) {
        let state = &mut *self.state();
        let evidence = state.evidence.entry(space).or_default();
        for &(block, mode, bytes) in &activity.blocks {
            let (block, bytes) = (evidence.of(activity.labels, block), bytes as f64);
            block.add_executed(mode, bytes, state.is_brief);
            let [any, long] = block.wants_a_window();
            demand.operand_bytes.add(bytes, any);
            (demand.dram_bytes).add(bytes * block.latest_dram_rate(self.factor()), long);
        }
    }

    /// One for each busy block that has fetched from far since the last call. With `all` false, only
    /// for those whose speed depends on the size of pages.
    pub fn take_far_accesses(&self, all: bool) -> Vec<FarAccess> {
        let (state, mut accesses) = (&mut *self.state(), Vec::new());
        let is_new = std::mem::take(&mut state.has_new_touches);
        for (&space, evidence) in state.evidence.iter_mut().filter(|_| is_new) {
            evidence.for_causes(|key, causes| {
                let line = causes.take_far_line(all);
                accesses.extend(line.map(|line| FarAccess {
                    space,
                    address: line.wrapping_mul(LINE_BYTES),
                    key,
                }));
            });
        }
        accesses
    }

    pub fn place(&self, FarAccess { space, key, .. }: &FarAccess, placement: Placement) {
        if let Some(evidence) = self.state().evidence.get_mut(space) {
            observed(evidence, key.0, key.1).causes.placement = Some(placement);
        }
    }

    /// An address space that has `ended` is forgotten.
    pub fn traffic(&self, space: SpaceId, ended: bool) -> SpaceTraffic {
        let mut state = self.state();
        let evidence = match ended {
            true => state.evidence.remove(&space),
            false => state.evidence.get(&space).cloned(),
        };
        let open = state.open();
        drop(state);
        (evidence.unwrap_or_default()).into_traffic(open, self.factor())
    }

    pub fn traced_by_stack(&self, space: SpaceId, ended: bool) -> FxHashMap<u32, Traced> {
        self.state().contexts.of(space, ended)
    }

    fn observe_burst(&self, state: &mut State, batch: &Batch, burst: Burst) {
        let Some(cache) = self.caches.first() else {
            return;
        };
        let epoch = (batch.space, burst.epoch);
        let (l1, seen) =
            (state.l1.entry(batch.thread_index)).or_insert_with(|| (L1::new(cache), epoch));
        if std::mem::replace(seen, epoch) != epoch {
            l1.clear();
        }
        let evidence = state.evidence.entry(batch.space).or_default();
        let add = |observed: &mut Observed, moved: u64, executed: u64| {
            let (moved, executed, window) = (moved as f64, executed as f64, &mut observed.window);
            let observation = Observation { moved, executed };
            let Some(weight) = burst.weight else {
                return window.warming.add(observation, 1.0);
            };
            window.bursts.groups[burst.number as usize % GROUPS].add(observation, weight.into());
            window.burst_bytes += executed;
        };
        for run in batch.all.chunk_by(|a, b| a.block == b.block) {
            let (observed, mut bytes) = (observed(evidence, batch.labels, run[0].block), 0);
            for touch in run {
                let access = access(batch, touch);
                let moved = l1.access(access);
                if moved != Moved::default() {
                    let is_conflict = moved.fetched && l1.note_fill(access.line);
                    observed.causes.add_at_l1(touch, moved, is_conflict);
                    bytes += moved.bytes();
                }
            }
            add(observed, bytes, 0);
        }
        for &(block, bytes) in &batch.executed {
            add(observed(evidence, batch.labels, block), 0, bytes);
        }
    }

    fn observe_sampled(&self, state: &mut State, batch: &Batch, touches: &[Touch]) {
        let (group, in_window) = (
            state.open().slice_group,
            state.touches - state.touches_before,
        );
        state.touches += touches.len() as u64;
        state.has_new_touches |= !state.is_brief;
        let Some(outer) = &mut state.outer else {
            return;
        };
        outer.switch_to(batch.thread_index as u16);
        let mut warm_up = state.warm_up.as_mut();
        let warmth = match &mut warm_up {
            Some(_) if batch.window != state.window => [Warmth::Cold; 2],
            Some(warm_up) => warm_up.check(batch, in_window, outer.renewal()),
            None => [Warmth::Renewed; 2],
        };
        let busy = BUSY_TOUCHES.max(in_window / BUSY_ONE_IN);
        let (evidence, history) = (
            state.evidence.entry(batch.space).or_default(),
            &mut state.history,
        );
        history.begin(batch);
        let (mut followed, mut in_all) = (Vec::new(), [0; 3]);
        for run in touches.chunk_by(|a, b| a.block == b.block) {
            let Observed { window, causes, .. } = observed(evidence, batch.labels, run[0].block);
            window.touches += run.len() as u64;
            let [l2, l3] = &mut window.outer;
            l2.add_touches(run.len() as u64, warmth[0]);
            l2.add_to_slice(run.len() as u64, group);
            let is_warmer = l3.add_touches(run.len() as u64, warmth[1]);
            let is_busy = l3.has_become_busy(busy);
            if let Some(warm_up) = warm_up.as_mut().filter(|_| is_warmer || is_busy) {
                warm_up.meet(run[0].block, is_busy);
            }
            for touch in run {
                let (access, colour) = (access(batch, touch), self.lines.colour(touch.line));
                if outer.is_repeat(access, colour) {
                    continue;
                }
                let outcome = outer.access(access, colour);
                let Outcome { moved, .. } = outcome;
                in_all[0] += u64::from(!outcome.is_recent);
                if moved[0] != Moved::default() {
                    let [came, left] = moved.map(|it| it.bytes());
                    (in_all[1], in_all[2]) = (in_all[1] + came, in_all[2] + left);
                    let groups = (group, self.lines.subsample(touch.line));
                    l2.add(
                        Passage {
                            came: 0,
                            left: came,
                        },
                        groups,
                    );
                    l3.add(Passage { came, left }, groups);
                    causes.add_beyond_l1(touch, outcome);
                }
                if !outcome.is_recent
                    && !state.is_brief
                    && touch.kind != AccessKind::StreamingStore
                    && let Some(found) = history.miss(batch, touch, causes.count_miss())
                {
                    causes.add_followed(found, moved, &self.caches);
                    followed.push(touch.block);
                }
            }
        }
        state
            .contexts
            .add(batch, in_all, warmth[1] >= Warmth::Rough);
        (followed.into_iter())
            .for_each(|it| observed(evidence, batch.labels, it).causes.end_batch());
    }
}

#[inline]
fn observed(evidence: &mut SpaceEvidence, labels: Labels, block: BlockId) -> &mut Observed {
    evidence.of(labels, block).observed.get_or_insert_default()
}

#[inline]
fn access(batch: &Batch, touch: &Touch) -> Access {
    Access {
        line: touch.line ^ u64::from(batch.space.0).reverse_bits(),
        kind: match touch.kind {
            AccessKind::Load => Kind::Load,
            AccessKind::Overwrite if u64::from(touch.bytes) == LINE_BYTES => Kind::Overwrite,
            AccessKind::Store | AccessKind::Overwrite => Kind::Store,
            AccessKind::StreamingStore => Kind::Stream(touch.bytes),
        },
    }
}

impl Observer for Simulation {
    fn observe(&self, batch: &Batch) {
        let state = &mut *self.state();
        for &(block, stride) in &batch.strides {
            let evidence = state.evidence.entry(batch.space).or_default();
            observed(evidence, batch.labels, block).causes.stride = Some(stride);
        }
        for (block, behaviour) in &batch.behaviour {
            let evidence = state.evidence.entry(batch.space).or_default();
            let causes = &mut observed(evidence, batch.labels, *block).causes;
            causes.behaviour.add(behaviour);
        }
        if let Some(burst) = batch.burst {
            self.observe_burst(state, batch, burst);
        }
        let is_complete = self.lines.is_complete();
        self.observe_sampled(
            state,
            batch,
            if is_complete {
                &batch.all
            } else {
                &batch.sampled
            },
        );
    }
}
