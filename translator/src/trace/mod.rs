//! Turns the records that traced threads write into the cache lines that they touched.

pub mod expand;
pub mod gait;
mod leaning;
mod pieces;
pub mod sample;
pub mod site;
mod walk;

pub use pieces::Tally;

use crate::catalog::BlockId;
use crate::{AccessKind, Gait, Labels, SpaceId};

/// An access to a sampled line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The virtual address over 64.
    pub line: u64,
    pub block: BlockId,
    pub kind: AccessKind,
    /// How much of the line the access covered.
    pub bytes: u8,
    pub gait: Gait,
}

/// How well the sample stands for a loop's strided accesses. A stride with a large power of two in
/// it visits only some cache sets, so it can fall wholly in or out of the sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Skew {
    pub block: BlockId,
    pub of: Strided,
    pub lines: u64,
    pub sampled: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strided {
    /// The accesses of an affine loop that skip lines.
    Columns,
    /// This access of another block. It touches `lines_each` each time that the block is traced,
    /// which `lines` leaves out.
    Site { site: u32, lines_each: f64 },
}

/// Consecutive accesses of one thread.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub space: SpaceId,
    /// See [`crate::Activity::lane`].
    pub lane: u32,
    pub labels: Labels,
    pub window: u32,
    pub touches: Vec<Touch>,
    pub skews: Vec<(Labels, Skew)>,
    /// Short runs of lines, by their block and a number within it.
    pub pieces: Vec<(BlockId, usize, Tally)>,
    /// Blocks with accesses that skip lines at a fixed distance, and that distance in bytes.
    pub strides: Vec<(BlockId, u64)>,
}

/// Called on a thread of the translator's, one for each address space. Traced threads wait when
/// it falls behind.
pub trait Observer: Send + Sync {
    fn observe(&self, batch: &Batch);
}
