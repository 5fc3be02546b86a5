//! How much traffic goes with the work of each call stack, which tells a routine's callers apart.

use rprof_translator::{Batch, SpaceId};
use rustc_hash::FxHashMap;

use crate::cache::MAX_LEVELS;

/// Some work, and what its sampled lines moved at each level beyond L1.
#[derive(Clone, Copy, Default)]
pub struct Traced {
    pub work: f64,
    pub bytes: [f64; MAX_LEVELS],
}

#[derive(Default)]
pub struct Contexts {
    /// By thread: what has moved since its last sample.
    pending: FxHashMap<u32, [u64; MAX_LEVELS]>,
    by_stack: FxHashMap<SpaceId, FxHashMap<u32, Traced>>,
}

impl Contexts {
    /// A model that is not warm would make every stack seem to miss.
    pub fn add(&mut self, batch: &Batch, moved: [u64; MAX_LEVELS], is_warm: bool) {
        let pending = self.pending.entry(batch.thread_index).or_default();
        if let Some(sample) = batch.sample {
            let bytes = std::mem::take(pending);
            if let Some(stack) = sample.stack.filter(|_| is_warm) {
                let stacks = self.by_stack.entry(batch.space).or_default();
                let traced = stacks.entry(stack).or_default();
                traced.work += sample.work as f64;
                (traced.bytes.iter_mut().zip(bytes)).for_each(|(sum, it)| *sum += it as f64);
            }
        }
        (pending.iter_mut().zip(moved)).for_each(|(sum, it)| *sum += it);
    }

    /// By the stacks' numbers. An address space that has `ended` is forgotten.
    pub fn of(&mut self, space: SpaceId, ended: bool) -> FxHashMap<u32, Traced> {
        match ended {
            true => self.by_stack.remove(&space).unwrap_or_default(),
            false => self.by_stack.get(&space).cloned().unwrap_or_default(),
        }
    }
}
