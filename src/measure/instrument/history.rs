//! Remembers who last fetched some of the sampled lines, which tells why a line is fetched again.

use rprof_translator::{AccessKind, Batch, BlockId, Labels, SAMPLING_FACTOR, Touch};

/// One sampled line in this many is followed.
const FOLLOWED: u64 = 8;
/// Enough for 2 GB of data. Lines that collide look new, and so count as compulsory traffic.
const SLOTS: usize = 1 << 17;

/// What a lane has done. It wraps.
#[derive(Clone, Copy, Default)]
struct LaneClock {
    l1_misses: u32,
    /// In each of the two sampled sets.
    touches: [u32; 2],
}

#[derive(Clone, Copy)]
pub struct User {
    pub block: BlockId,
    pub stored: bool,
}

#[derive(Clone, Copy)]
struct Line {
    key: u64,
    labels: Labels,
    lane: u32,
    window: u32,
    last: User,
    /// The last block other than `last`'s.
    other: Option<User>,
    block_misses: u32,
    clock: LaneClock,
}

pub enum Past {
    New,
    /// The block fetched it before, but what happened since is unknown.
    Distant,
    /// The block fetched it before in this window, so many misses ago.
    Recent {
        block_misses: u32,
        lane_misses: u32,
        /// Nearly all accesses since were to the line's own set.
        in_one_set: bool,
    },
}

pub struct Recollection {
    pub past: Past,
    pub other: Option<User>,
}

#[derive(Default)]
pub struct History {
    lines: Vec<Option<Line>>,
    lanes: Vec<LaneClock>,
    /// That of the present batch's lane.
    clock: LaneClock,
    lane: usize,
}

impl History {
    pub fn begin(&mut self, batch: &Batch) {
        let lane = usize::from(batch.lane as u16);
        self.lanes
            .resize(self.lanes.len().max(lane + 1), LaneClock::default());
        self.lanes[self.lane] = self.clock;
        (self.lane, self.clock) = (lane, self.lanes[lane]);
    }

    #[inline]
    pub fn touch(&mut self, touch: &Touch) {
        let touches = &mut self.clock.touches[set_of(touch)];
        *touches = touches.wrapping_add(1);
    }

    /// Notes an L1 miss, the `block_misses`th of its block. `None` if the line is not followed.
    #[inline]
    pub fn miss(
        &mut self,
        batch: &Batch,
        touch: &Touch,
        block_misses: u32,
    ) -> Option<Recollection> {
        self.clock.l1_misses = self.clock.l1_misses.wrapping_add(1);
        let key = key_of(batch, touch)?;
        Some(self.replace(
            set_of(touch),
            Line {
                key,
                labels: batch.labels,
                lane: batch.lane,
                window: batch.window,
                last: User {
                    block: touch.block,
                    stored: touch.kind != AccessKind::Load,
                },
                other: None,
                block_misses,
                clock: self.clock,
            },
        ))
    }

    fn replace(&mut self, set: usize, mut now: Line) -> Recollection {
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
            let since = |set: usize| now.clock.touches[set].wrapping_sub(before.clock.touches[set]);
            if is_own && (before.lane, before.window) == (now.lane, now.window) {
                past = Past::Recent {
                    block_misses: now.block_misses.wrapping_sub(before.block_misses),
                    lane_misses: now.clock.l1_misses.wrapping_sub(before.clock.l1_misses),
                    in_one_set: since(1 - set) < since(set) / 8,
                };
            } else if is_own {
                past = Past::Distant;
            }
        }
        *slot = Some(now);
        Recollection {
            past,
            other: now.other,
        }
    }
}

fn set_of(touch: &Touch) -> usize {
    (touch.line / SAMPLING_FACTOR % 2) as usize
}

#[inline]
fn key_of(batch: &Batch, touch: &Touch) -> Option<u64> {
    let hash = (touch.line ^ u64::from(batch.space.0) << 48).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hash = (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (hash < u64::MAX / FOLLOWED).then_some(hash)
}
