//! The events that cost a loop more than their instructions show.

use crate::work::{PAGE, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hazard {
    /// Branches that go either way by chance.
    Misprediction,
    /// A chain of floating-point values that are stored and loaded again.
    Reload,
    /// A counter in memory, which some cores rename as if it were a register.
    IntegerReload,
    /// Independent multiplies of a subnormal number.
    Subnormal,
    /// A chain of them.
    SubnormalChain,
    IntegerDivide,
    /// AVX2 gathers of four doubles in L1.
    GatheredLane,
    /// AVX stores under a mask.
    MaskedStore,
    /// Atomic additions to a line of the thread's own.
    Atomic,
    /// The same by two cores, to one line.
    ContendedAtomic,
    /// The chain of [`Self::Reload`] on two cores, through one line.
    ContendedStore,
    /// Loads of lines that all fall in one set of L1, and too many for it.
    ConflictLoad,
    /// The same, each with a store.
    ConflictUpdate,
    /// Loads of cached lines, each in a small page that the TLB has lost.
    PageWalk,
}

impl Hazard {
    pub const ALL: [Self; 14] = [
        Self::Misprediction,
        Self::Reload,
        Self::IntegerReload,
        Self::Subnormal,
        Self::SubnormalChain,
        Self::IntegerDivide,
        Self::GatheredLane,
        Self::MaskedStore,
        Self::Atomic,
        Self::ContendedAtomic,
        Self::ContendedStore,
        Self::ConflictLoad,
        Self::ConflictUpdate,
        Self::PageWalk,
    ];

    /// In one iteration of a kernel.
    pub const REPEATS: u64 = 8;
    /// Twice what the largest TLBs hold.
    const WALKED_PAGES: u64 = 8192;

    pub fn name(self) -> &'static str {
        match self {
            Self::Misprediction => "misprediction",
            Self::Reload => "reload",
            Self::IntegerReload => "integer reload",
            Self::Subnormal => "subnormal",
            Self::SubnormalChain => "subnormal chain",
            Self::IntegerDivide => "integer divide",
            Self::GatheredLane => "gathered lane",
            Self::MaskedStore => "masked store",
            Self::Atomic => "atomic",
            Self::ContendedAtomic => "contended atomic",
            Self::ContendedStore => "contended store",
            Self::ConflictLoad => "conflict load",
            Self::ConflictUpdate => "conflict update",
            Self::PageWalk => "page walk",
        }
    }

    pub fn is_contended(self) -> bool {
        matches!(self, Self::ContendedAtomic | Self::ContendedStore)
    }

    pub(crate) fn footprint(self) -> u64 {
        match self {
            Self::ConflictLoad | Self::ConflictUpdate => 4 * Self::REPEATS * PAGE,
            Self::PageWalk => Self::WALKED_PAGES * PAGE,
            _ => 0,
        }
    }

    pub(crate) fn work(self) -> Work {
        let (flops, load_bytes, store_bytes) = match self {
            Self::Misprediction | Self::IntegerDivide => (0, 0, 0),
            Self::Subnormal | Self::SubnormalChain => (1, 0, 0),
            Self::GatheredLane => (0, 32, 0),
            Self::MaskedStore => (0, 0, 32),
            Self::ConflictLoad | Self::PageWalk => (0, 8, 0),
            Self::ConflictUpdate => (0, 8, 8),
            Self::Reload | Self::IntegerReload | Self::Atomic => (0, 8, 8),
            Self::ContendedAtomic | Self::ContendedStore => (0, 8, 8),
        };
        Work {
            flops: flops * Self::REPEATS,
            load_bytes: load_bytes * Self::REPEATS,
            store_bytes: store_bytes * Self::REPEATS,
            line_bytes: 0,
            operations: match self {
                Self::Misprediction => Self::REPEATS / 2,
                Self::GatheredLane => Self::REPEATS * 4,
                _ => Self::REPEATS,
            },
        }
    }
}
