//! Keeps track of why threads left the cache, and so ran uncounted.
//!
//! A refused request leaves work uncounted only once the thread has acted on the refusal.
//! Requests also fail because their process is dying, and such a thread runs nothing more.

use super::{Space, Uncounted};
use crate::address::GuestAddr;
use crate::lock::lock;

const MAX_REASONS: usize = 64;

impl Space {
    pub(crate) fn note_uncounted(&self, reason: Uncounted) {
        let certain = &mut lock(&self.uncounted_log).certain;
        if certain.len() < MAX_REASONS && !certain.contains(&reason) {
            certain.push(reason);
        }
    }

    pub(super) fn note_refusal(&self, slot: usize, reason: Uncounted) {
        lock(&self.uncounted_log).refusals.insert(slot, reason);
    }

    /// The slot's thread is gone.
    pub(super) fn close_refusal(&self, slot: usize) {
        let refusal = lock(&self.uncounted_log).refusals.remove(&slot);
        if let Some(reason) = refusal.filter(|_| self.stays_native(slot)) {
            self.note_uncounted(reason);
        }
    }

    /// A thread that was sent to code that cannot run, and takes a signal there, has run nothing
    /// unseen and may come back. `is_stuck` says that the instruction at `address` has never run.
    pub(crate) fn clear_refusal(&self, slot: usize, address: GuestAddr, is_stuck: bool) {
        let refusals = &mut lock(&self.uncounted_log).refusals;
        let ran_nothing = match refusals.get(&slot) {
            Some(&Uncounted::NotExecutable(at)) => at == address,
            Some(&Uncounted::Undecodable(at)) => at == address && is_stuck,
            _ => false,
        };
        if ran_nothing {
            refusals.remove(&slot);
            self.memory.thread(slot).stays_native.set(0);
        }
    }

    /// Keeps a thread that is outside the cache from coming back.
    pub(crate) fn keep_native(&self, slot: usize, reason: Uncounted) {
        self.note_uncounted(reason);
        self.memory.thread(slot).stays_native.set(1);
    }

    pub fn uncounted(&self) -> Vec<Uncounted> {
        let uncounted_log = lock(&self.uncounted_log);
        let acted_on = uncounted_log
            .refusals
            .iter()
            .filter(|&(&slot, _)| self.stays_native(slot));
        let uncounted = uncounted_log
            .certain
            .iter()
            .chain(acted_on.map(|(_, reason)| reason));
        uncounted.take(MAX_REASONS).cloned().collect()
    }
}
