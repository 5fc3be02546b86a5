//! Sets of lines, each in order of last use.

/// Keeps a wrong machine file from taking all memory.
const MAX_ENTRIES: usize = 1 << 26;
pub const MAX_WAYS: usize = 256;

// An entry is a tag above the dirty bit. 0 is empty.
const DIRTY: u32 = 1;

/// Tells a line from the others in its set.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Tag(u32);

impl Tag {
    #[inline]
    pub fn of(line: u64) -> Self {
        Self((line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 & !DIRTY | 2)
    }

    /// A place for the line in a table of `len` entries.
    #[inline]
    pub fn slot(self, len: usize) -> usize {
        scale(self.0, len)
    }
}

/// `fraction` of 2^32, times `len`.
#[inline]
pub fn scale(fraction: u32, len: usize) -> usize {
    ((u64::from(fraction) * len as u64) >> 32) as usize
}

#[derive(Clone, Copy, Default)]
pub struct Found {
    pub hit: bool,
    pub dirty: bool,
}

pub struct Sets {
    entries: Vec<u32>,
    count: usize,
    depth: usize,
}

/// The most recently used line is first.
pub struct Set<'a>(&'a mut [u32]);

impl Sets {
    pub fn new(count: usize, depth: usize) -> Self {
        let count = count.clamp(1, MAX_ENTRIES / depth);
        Self {
            entries: vec![0; count * depth],
            count,
            depth,
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn clear(&mut self) {
        self.entries.fill(0);
    }

    pub fn deepen(&mut self, depth: usize) {
        if depth > self.depth {
            let mut deeper = vec![0; self.count * depth];
            for (new, old) in deeper
                .chunks_mut(depth)
                .zip(self.entries.chunks(self.depth))
            {
                new[..old.len()].copy_from_slice(old);
            }
            (self.entries, self.depth) = (deeper, depth);
        }
    }

    #[inline]
    pub fn set(&mut self, index: usize) -> Set<'_> {
        let index = if index < self.count {
            index
        } else {
            index % self.count
        };
        Set(&mut self.entries[index * self.depth..][..self.depth])
    }
}

impl Set<'_> {
    pub fn without_last_way(self) -> Self {
        let last = self.last();
        Self(&mut self.0[..last])
    }

    /// How many of the set's lines have been used since this one.
    #[inline]
    pub fn depth_of(&self, tag: Tag) -> Option<usize> {
        let is_it = |entry: &u32| entry & !DIRTY == tag.0;
        if is_it(&self.0[0]) {
            return Some(0);
        }
        // With no early exit, this is done in vectors.
        let is_there = self.0.iter().fold(false, |found, it| found | is_it(it));
        is_there.then(|| self.0.iter().position(is_it)).flatten()
    }

    /// Whether the line is the most recent, and as dirty as it is about to be.
    #[inline]
    pub fn is_unchanged_by(&self, tag: Tag, dirties: bool) -> bool {
        self.0[0] | u32::from(!dirties) == tag.0 | DIRTY
    }

    /// Puts the line first, and on a miss evicts the last. Hits are mostly shallow, so this
    /// searches and shifts in one pass.
    #[inline]
    pub fn use_line(&mut self, tag: Tag, dirties: bool) -> Found {
        let mut shifted = tag.0 | u32::from(dirties);
        for depth in 0..self.0.len() {
            std::mem::swap(&mut self.0[depth], &mut shifted);
            if shifted & !DIRTY == tag.0 {
                self.0[0] |= shifted & DIRTY;
                return Found {
                    hit: true,
                    dirty: shifted & DIRTY != 0,
                };
            }
        }
        Found::default()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.0[self.last()] != 0
    }

    #[inline]
    pub fn last(&self) -> usize {
        self.0.len() - 1
    }

    /// Puts the line first, and takes out the entry at `depth`, which on a `hit` is its own.
    #[inline]
    pub fn replace(&mut self, depth: usize, hit: bool, tag: Tag, dirties: bool) -> Found {
        let dirty = hit && self.0[depth] & DIRTY != 0;
        if depth > 0 {
            self.0.copy_within(..depth, 1);
        }
        self.0[0] = tag.0 | u32::from(dirty || dirties);
        Found { hit, dirty }
    }

    /// Returns whether the line at `depth` was dirty.
    pub fn clean(&mut self, depth: usize) -> bool {
        let was_dirty = self.0[depth] & DIRTY != 0;
        self.0[depth] &= !DIRTY;
        was_dirty
    }

    pub fn remove(&mut self, tag: Tag) {
        if let Some(depth) = self.depth_of(tag) {
            self.0[depth] = 0;
            self.0[depth..].rotate_left(1);
        }
    }
}
