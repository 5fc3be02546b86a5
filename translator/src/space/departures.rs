//! Keeps track of why threads left the cache.
//!
//! A refused request is a gap only once the thread has acted on the refusal. Requests also fail
//! because their process is dying, and such a thread runs nothing more.

use rustc_hash::FxHashMap;

use super::{Gap, Space};
use crate::address::GuestAddr;
use crate::lock;

const MAX_GAPS: usize = 64;

#[derive(Default)]
pub struct Departures {
    certain: Vec<Gap>,
    /// By thread slot.
    refusals: FxHashMap<usize, Gap>,
}

impl Space {
    pub(crate) fn note_gap(&self, gap: Gap) {
        let certain = &mut lock(&self.departures).certain;
        if certain.len() < MAX_GAPS && !certain.contains(&gap) {
            certain.push(gap);
        }
    }

    pub(super) fn note_refusal(&self, slot: usize, gap: Gap) {
        lock(&self.departures).refusals.insert(slot, gap);
    }

    /// The slot's thread is gone.
    pub(super) fn close_refusal(&self, slot: usize) {
        let refusal = lock(&self.departures).refusals.remove(&slot);
        if let Some(gap) = refusal.filter(|_| self.is_barred(slot)) {
            self.note_gap(gap);
        }
    }

    /// A thread that was sent to code that cannot run, and takes a signal there, has run nothing
    /// unseen and may come back. `is_stuck` says that the instruction at `address` has never run.
    pub(crate) fn readmit(&self, slot: usize, address: GuestAddr, is_stuck: bool) {
        let refusals = &mut lock(&self.departures).refusals;
        let ran_nothing = match refusals.get(&slot) {
            Some(&Gap::NotExecutable(at)) => at == address,
            Some(&Gap::Undecodable(at)) => at == address && is_stuck,
            _ => false,
        };
        if ran_nothing {
            refusals.remove(&slot);
            self.memory.thread(slot).barred.set(0);
        }
    }

    /// Keeps a thread that is outside the cache from coming back.
    pub(crate) fn bar(&self, slot: usize, gap: Gap) {
        self.note_gap(gap);
        self.memory.thread(slot).barred.set(1);
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let departures = lock(&self.departures);
        let acted_on = departures
            .refusals
            .iter()
            .filter(|&(&slot, _)| self.is_barred(slot));
        let gaps = departures
            .certain
            .iter()
            .chain(acted_on.map(|(_, gap)| gap));
        gaps.take(MAX_GAPS).cloned().collect()
    }
}
