//! Collects touches into batches, and hands them to the observer.

use std::sync::Arc;

use super::sample::{LINE_BYTES, LineSample, PAGE_BYTES};
use super::walk::Origin;
use super::{Batch, Observer, Touch};
use crate::ids::BlockId;
use crate::{AccessKind, SpaceId};

const BATCH_TOUCHES: usize = 2048;
const PAGE_LINES: usize = (PAGE_BYTES / LINE_BYTES) as usize;

/// The batch's latest line at each offset in a page, above a bit for whether it was stored to.
///
/// Such a line is the most recently used of its set in every cache. Most touches are of one, and
/// would change nothing.
struct Latest([u64; PAGE_LINES]);

impl Latest {
    const NONE: Self = Self([u64::MAX; PAGE_LINES]);

    /// Notes a touch, and returns whether a cache could tell that it happened.
    #[inline]
    fn is_changed_by(&mut self, line: u64, kind: AccessKind) -> bool {
        let (latest, stores) = (
            &mut self.0[line as usize % PAGE_LINES],
            kind != AccessKind::Load,
        );
        let entry = line << 1 | u64::from(stores);
        if kind == AccessKind::StreamingStore {
            *latest = u64::MAX;
        } else if *latest == entry || *latest == entry | 1 {
            return false;
        } else {
            *latest = entry;
        }
        true
    }
}

pub struct Output {
    observer: Arc<dyn Observer>,
    sample: LineSample,
    pub batch: Batch,
    latest_sampled: Latest,
    latest_of_all: Latest,
    /// By block: its place in `batch.executed`, if the entry there is its own.
    places: Vec<u32>,
}

impl Output {
    pub fn new(space: SpaceId, sample: LineSample, observer: Arc<dyn Observer>) -> Self {
        Self {
            observer,
            sample,
            batch: Batch {
                space,
                ..Batch::default()
            },
            latest_sampled: Latest::NONE,
            latest_of_all: Latest::NONE,
            places: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn touch(&mut self, origin: Origin, start: u64, len: u64) {
        self.touch_sampled(origin, start, len);
        if self.batch.burst.is_some() {
            self.touch_all(origin, start, len);
        }
    }

    #[inline(always)]
    pub fn touch_sampled(&mut self, origin: Origin, start: u64, len: u64) {
        let (sample, line) = (self.sample, start / LINE_BYTES);
        if sample.is_complete() {
            return;
        }
        if start % LINE_BYTES + len > LINE_BYTES {
            self.add_sampled_range(origin, start, len);
        } else if len > 0 && sample.contains(line) {
            self.add_sampled(origin, line, len as u8);
        }
    }

    fn add_sampled_range(&mut self, origin: Origin, start: u64, len: u64) {
        (self.sample).for_lines(start, len, |line, bytes| {
            self.add_sampled(origin, line, bytes)
        });
    }

    #[inline(always)]
    fn add_sampled(&mut self, origin: Origin, line: u64, bytes: u8) {
        if self.latest_sampled.is_changed_by(line, origin.kind) {
            self.batch.sampled.push(touch(origin, line, bytes));
            if self.batch.sampled.len() >= BATCH_TOUCHES {
                self.flush();
            }
        }
    }

    #[inline(always)]
    pub fn touch_all(&mut self, origin: Origin, mut start: u64, mut len: u64) {
        while len > 0 {
            let (line, bytes) = (start / LINE_BYTES, len.min(LINE_BYTES - start % LINE_BYTES));
            if self.latest_of_all.is_changed_by(line, origin.kind) {
                self.batch.all.push(touch(origin, line, bytes as u8));
                if self.batch.all.len() >= BATCH_TOUCHES {
                    self.flush();
                }
            }
            (start, len) = (start.wrapping_add(bytes), len - bytes);
        }
    }

    #[inline]
    pub fn executed(&mut self, block: BlockId, bytes: u64) {
        if self.batch.burst.is_none() {
            return;
        }
        let (executed, index) = (&mut self.batch.executed, block.0 as usize);
        if index >= self.places.len() {
            self.places.resize(index + 1, 0);
        }
        match executed.get_mut(self.places[index] as usize) {
            Some((own, sum)) if *own == block => *sum = sum.saturating_add(bytes),
            _ => {
                self.places[index] = executed.len() as u32;
                executed.push((block, bytes));
            }
        }
    }

    #[cold]
    pub fn flush(&mut self) {
        let batch = &mut self.batch;
        let is_empty =
            batch.sampled.is_empty() && batch.all.is_empty() && batch.executed.is_empty();
        if !is_empty || batch.sample.is_some() || !batch.behaviour.is_empty() {
            self.observer.observe(batch);
        }
        batch.sample = None;
        batch.sampled.clear();
        batch.all.clear();
        batch.executed.clear();
        batch.strides.clear();
        batch.behaviour.clear();
        // Another thread's batch may come between.
        (self.latest_sampled, self.latest_of_all) = (Latest::NONE, Latest::NONE);
    }
}

#[inline]
fn touch(origin: Origin, line: u64, bytes: u8) -> Touch {
    Touch {
        line,
        block: origin.block,
        kind: origin.kind,
        bytes,
        locality: origin.locality,
    }
}
