//! The numbers of address spaces, blocks and counters.

use crate::layout::CounterArray;

/// Some guest code. It keeps its id through every translation, and loses it if it is rewritten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CounterId(pub(crate) u32);

impl CounterId {
    /// Where the counter is in a counter array.
    pub fn offset(self) -> usize {
        size_of::<CounterArray>() + 8 * self.0 as usize
    }
}

/// Different for every `exec` and `fork`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpaceId(pub u32);
