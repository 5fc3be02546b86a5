//! Every set of one L1. It is indexed by virtual address, and evicts the least recently used line.

use super::sets::{MAX_WAYS, Sets, Tag};
use super::{Access, Kind, LINE_BYTES, Moved};
use crate::profile::Cache;

/// Real ones hold under a thousand.
const MAX_LINES: u64 = 1 << 16;

pub struct L1 {
    sets: Sets,
    /// Lately fetched lines, each with the count of `fills` at that time.
    fetched: Vec<(Tag, u32)>,
    fills: u32,
}

impl L1 {
    pub fn new(cache: &Cache) -> Self {
        let lines = (cache.bytes / LINE_BYTES).clamp(1, MAX_LINES) as usize;
        let ways = (cache.ways as usize).clamp(1, MAX_WAYS.min(lines));
        // An index is some bits of the address.
        let count = 1 << (lines / ways).ilog2();
        Self {
            sets: Sets::new(count, lines / count),
            fetched: vec![Default::default(); 8 * lines],
            fills: 0,
        }
    }

    fn lines(&self) -> u32 {
        (self.sets.count() * self.sets.depth()) as u32
    }

    pub fn clear(&mut self) {
        self.sets.clear();
        self.fills = self.fills.wrapping_add(self.lines());
    }

    #[inline]
    pub fn access(&mut self, Access { line, kind }: Access) -> Moved {
        let (tag, moves) = (Tag::of(line), kind.moves());
        let mut set = self.sets.set(line as usize & (self.sets.count() - 1));
        if let Kind::Stream(_) = kind {
            set.remove(tag);
            return moves;
        }
        moves.beyond(set.use_line(tag, moves.dirtied))
    }

    /// Notes that `line` was fetched. Returns whether that was so soon after the last time that it
    /// would have stayed, had lines been spread evenly over the sets.
    pub fn note_fill(&mut self, line: u64) -> bool {
        let tag = Tag::of(line);
        let slot = tag.slot(self.fetched.len());
        self.fills = self.fills.wrapping_add(1);
        let (former, then) = std::mem::replace(&mut self.fetched[slot], (tag, self.fills));
        former == tag && self.fills.wrapping_sub(then) < self.lines()
    }
}
