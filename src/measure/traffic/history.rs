//! Remembers who last fetched some of the sampled lines, which tells why a line is fetched again.

use rprof_translator::{AccessKind, Batch, BlockId, Labels, Touch};

use crate::cache::LINE_BYTES;

/// One line in this many is followed.
const FOLLOWED: u64 = 256;
/// Enough for 2 GB of data. Lines that collide look new, and so count as compulsory traffic.
const SLOTS: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct User {
    pub block: BlockId,
    pub stored: bool,
}

#[derive(Clone, Copy)]
struct Line {
    key: u64,
    labels: Labels,
    thread_index: u32,
    window: u32,
    last: User,
    /// The last block other than `last`'s.
    other: Option<User>,
    block_misses: u32,
    thread_misses: u32,
}

pub enum Past {
    New,
    /// The block fetched it before, but what happened since is unknown.
    Distant,
    /// The block fetched it before in this window, so many misses ago.
    Recent {
        block_misses: u32,
        /// What the thread has brought into L1 since.
        bytes_since: u64,
    },
}

pub struct LastUse {
    pub past: Past,
    pub other: Option<User>,
}

pub struct History {
    /// How many lines each sampled one stands for.
    factor: u64,
    lines: Vec<Option<Line>>,
    /// By thread. They wrap.
    misses: Vec<u32>,
    thread: usize,
}

impl History {
    pub fn new(factor: u64) -> Self {
        Self {
            factor,
            lines: Vec::new(),
            misses: Vec::new(),
            thread: 0,
        }
    }

    pub fn begin(&mut self, batch: &Batch) {
        self.thread = usize::from(batch.thread_index as u16);
        self.misses
            .resize(self.misses.len().max(self.thread + 1), 0);
    }

    /// Notes an L1 miss, the `block_misses`th of its block. `None` if the line is not followed.
    #[inline]
    pub fn miss(&mut self, batch: &Batch, touch: &Touch, block_misses: u32) -> Option<LastUse> {
        let thread_misses = self.misses[self.thread].wrapping_add(1);
        self.misses[self.thread] = thread_misses;
        let key = Some(hash(batch, touch)).filter(|&it| it < u64::MAX / FOLLOWED * self.factor)?;
        Some(self.replace(Line {
            key,
            labels: batch.labels,
            thread_index: batch.thread_index,
            window: batch.window,
            last: User {
                block: touch.block,
                stored: touch.kind != AccessKind::Load,
            },
            other: None,
            block_misses,
            thread_misses,
        }))
    }

    fn replace(&mut self, mut now: Line) -> LastUse {
        self.lines.resize(SLOTS, None);
        let slot = &mut self.lines[(now.key >> 32) as usize % SLOTS];
        let before = slot.filter(|line| line.key == now.key && line.labels == now.labels);
        let mut past = Past::New;
        if let Some(before) = before {
            let is_own = before.last.block == now.last.block;
            now.other = if is_own {
                before.other
            } else {
                Some(before.last)
            };
            let misses_since = now.thread_misses.wrapping_sub(before.thread_misses);
            if is_own && (before.thread_index, before.window) == (now.thread_index, now.window) {
                past = Past::Recent {
                    block_misses: now.block_misses.wrapping_sub(before.block_misses),
                    bytes_since: u64::from(misses_since) * self.factor * LINE_BYTES,
                };
            } else if is_own {
                past = Past::Distant;
            }
        }
        *slot = Some(now);
        LastUse {
            past,
            other: now.other,
        }
    }
}

#[inline]
fn hash(batch: &Batch, touch: &Touch) -> u64 {
    let hash = (touch.line ^ u64::from(batch.space.0) << 48).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}
