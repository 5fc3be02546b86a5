//! Reads the threads' traces in about the order in which they ran, so that they meet in a shared
//! cache as they did.

use std::sync::Arc;

use rprof_resident::{U64, futex};

use super::Space;
use crate::layout::{CHUNK_BYTES, CHUNK_SLACK, CHUNKS, Thread};
use crate::lock::lock;
use crate::trace::expand::Expander;
use crate::trace::site::Site;

pub struct Reader<'a> {
    space: &'a Space,
    expander: Expander,
    sites: Vec<Arc<Site>>,
    words: Vec<u64>,
    /// By slot: the words of its present chunk that were read while that was open.
    read_early: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(space: &'a Space) -> Self {
        Self {
            space,
            expander: Expander::new(
                space.id,
                space.config.sampling.lines,
                space.config.observer.clone(),
            ),
            sites: Vec::new(),
            words: Vec::new(),
            read_early: vec![0; space.memory.sizes.threads],
        }
    }

    /// Returns false if no thread has handed one over.
    pub fn read_oldest_chunk(&mut self) -> bool {
        let memory = &self.space.memory;
        let ready = memory
            .threads()
            .filter(|(_, thread)| (1..=CHUNKS as u32).contains(&unread_chunks(thread)));
        let Some((slot, thread)) = ready.min_by_key(|(_, thread)| opened_at(thread)) else {
            return false;
        };
        // A thread that sleeps, or waits for a CPU, cannot hand over what it did before.
        for (slot, other) in memory.threads() {
            if opened_at(other) < opened_at(thread)
                && let Some(end) = self.end_so_far(other)
            {
                self.read(slot, other, end);
            }
        }
        self.read(slot, thread, thread.chunk_ends[present_chunk(thread)].get());
        self.read_early[slot] = 0;
        thread.consumed.add(1);
        futex::wake(&thread.consumed);
        true
    }

    /// The thread may be running. Its cursor is in the present chunk if that stays open meanwhile.
    fn end_so_far(&self, thread: &Thread) -> Option<u64> {
        let is_open = unread_chunks(thread) == 0 && thread.chunk_is_open.get() != 0;
        is_open
            .then(|| self.space.memory.current_array(thread).cursor.get())
            .filter(|_| unread_chunks(thread) == 0)
    }

    /// Goes on in a thread's present chunk, up to the address `end`.
    fn read(&mut self, slot: usize, thread: &Thread, end: u64) {
        let memory = &self.space.memory;
        let start = memory.ring_offset(slot) + present_chunk(thread) * CHUNK_BYTES + CHUNK_SLACK;
        let len = (end.saturating_sub(memory.address(start)) as usize).min(CHUNK_BYTES) / 8;
        let read = &mut self.read_early[slot];
        if len <= *read {
            return;
        }
        self.words.clear();
        self.words
            .extend(memory.shared.slice(start, len).iter().map(U64::get));
        self.sites
            .extend_from_slice(&lock(&self.space.cache).catalog.sites[self.sites.len()..]);
        *read = self.expander.chunk(&self.words, *read, &self.sites);
        for block in self.expander.short_loops.found.drain(..) {
            if lock(&self.space.cache).trace_each_access(memory, block) {
                self.space.request_poll();
            }
        }
    }
}

fn unread_chunks(thread: &Thread) -> u32 {
    thread.produced.get().wrapping_sub(thread.consumed.get())
}

/// The first that has not been read to its end.
fn present_chunk(thread: &Thread) -> usize {
    thread.consumed.get() as usize % CHUNKS
}

fn opened_at(thread: &Thread) -> u64 {
    thread.chunk_opened_at[present_chunk(thread)].get()
}
