//! Turns the records that traced threads write into the cache lines that they touched.
//!
//! A traced thread always records its accesses to [sampled](sample) lines. In short bursts it
//! records every access.

pub mod behaviour;
pub mod expand;
pub mod locality;
mod output;
pub mod sample;
mod short_loops;
pub mod site;
mod spans;
mod walk;

use crate::ids::BlockId;
use crate::{AccessKind, Behaviour, Labels, LineSample, Locality, SpaceId};

/// What traced threads record.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub lines: LineSample,
    /// Bursts start close together, and thin out until they take one part in this many of a
    /// thread's accesses. With 1 or a complete sample, the whole trace is one burst.
    pub burst_period: u32,
    pub seed: u64,
    /// Whether a thread that stops tracing waits until the observer has seen all its trace.
    pub waits_for_observer: bool,
}

/// An access to one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Touch {
    /// The virtual address over 64.
    pub line: u64,
    pub block: BlockId,
    pub kind: AccessKind,
    /// How much of the line the access covered. Plain loads and stores may leave it 0.
    pub bytes: u8,
    pub locality: Locality,
}

impl Touch {
    /// All but the line.
    #[inline]
    fn by(block: BlockId, kind: AccessKind, locality: Locality) -> Self {
        Self {
            block,
            kind,
            locality,
            ..Self::default()
        }
    }
}

/// A stretch of a thread's work in which every access is recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Burst {
    /// Counts up in each thread.
    pub number: u32,
    /// It changes when accesses have gone unrecorded since the burst before.
    pub epoch: u16,
    /// How many accesses each of these stands for. `None` while the burst only warms a model up.
    pub weight: Option<f32>,
}

/// A sample of a thread's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// Its [`crate::StackSamples::number`], if the accesses since the sample before were made under it.
    pub stack: Option<u32>,
    /// The instructions and FLOPs that it stands for.
    pub work: u64,
}

/// Consecutive accesses of one thread, without the repeats that would change no cache.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub space: SpaceId,
    /// See [`crate::Activity::thread_index`].
    pub thread_index: u32,
    pub labels: Labels,
    pub window: u32,
    /// The CPU time of the thread's own work, a moment before these accesses. It wraps.
    pub cpu_microseconds: u32,
    /// It was taken just before these accesses.
    pub sample: Option<Sample>,
    /// The touches of sampled lines. A complete sample leaves this empty, as it is one long burst.
    pub sampled: Vec<Touch>,
    pub burst: Option<Burst>,
    /// In a burst, the touches of all lines.
    pub all: Vec<Touch>,
    /// In a burst, the [`crate::Cost::operand_bytes`] that each block executed.
    pub executed: Vec<(BlockId, u64)>,
    /// Blocks with accesses that skip lines at a fixed distance, and that distance in bytes.
    pub strides: Vec<(BlockId, u64)>,
    /// What the blocks did in the bursts that were looked at closely.
    pub behaviour: Vec<(BlockId, Behaviour)>,
}

/// Called on a thread of the translator's, one for each address space. Traced threads wait when
/// it falls behind.
pub trait Observer: Send + Sync {
    fn observe(&self, batch: &Batch);
}
