//! The cache model: accesses to lines in, traffic out.
//!
//! Every level is set-associative, allocates on a write and writes back. A write-back is charged
//! when a line is dirtied, since every dirty line is written back some day. So no line needs to
//! remember who dirtied it, and no flush is needed at the end.
//!
//! [`L1`] is given every access for a short while. [`Outer`] is given a sample of the sets for long.

mod directory;
mod l1;
mod outer;
mod sets;

pub use l1::L1;
pub use outer::{Outcome, Outer, page_colours};

use crate::profile::{Level, Machine};

/// Saved in profiles. Raise it with any change that moves the traffic of ordinary programs.
pub const VERSION: u32 = 2;
pub const LINE_BYTES: u64 = 64;
pub const MAX_LEVELS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The address over [`LINE_BYTES`], made different for each address space in its high bits.
    pub line: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    /// A store that need not read the line first.
    Overwrite,
    /// A store of so many bytes that goes to memory past the caches.
    Stream(u8),
}

/// What an access moved between one cache and the next level out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
// One word, so that it stays in a register.
#[repr(align(4))]
pub struct Moved {
    pub fetched: bool,
    pub dirtied: bool,
    pub streamed_bytes: u8,
}

impl Moved {
    #[inline]
    pub fn bytes(self) -> u64 {
        (u64::from(self.fetched) + u64::from(self.dirtied)) * LINE_BYTES
            + u64::from(self.streamed_bytes)
    }

    /// What is left to move after a cache in which the line was `found`.
    #[inline]
    fn beyond(self, found: sets::Found) -> Self {
        Self {
            fetched: self.fetched && !found.hit,
            dirtied: self.dirtied && !found.dirty,
            ..self
        }
    }
}

impl Kind {
    /// What it moves if no cache has the line.
    #[inline]
    fn moves(self) -> Moved {
        Moved {
            fetched: matches!(self, Self::Load | Self::Store),
            dirtied: matches!(self, Self::Store | Self::Overwrite),
            streamed_bytes: if let Self::Stream(bytes) = self {
                bytes
            } else {
                0
            },
        }
    }
}

/// Where the traffic beyond each of the machine's caches goes to.
pub fn levels_beyond_l1(machine: &Machine) -> impl Iterator<Item = Level> + use<> {
    let caches = machine.caches.len().min(MAX_LEVELS);
    [Level::L2, Level::L3]
        .into_iter()
        .take(caches.saturating_sub(1))
        .chain([Level::Dram])
}

#[cfg(test)]
mod tests;
