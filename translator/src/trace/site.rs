//! The places that write trace records. A record is 64-bit words: its site's tag, then what the
//! site's pattern says.

use crate::Precision;
use crate::ids::BlockId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessKind {
    #[default]
    Load,
    Store,
    /// Goes to memory past the caches.
    StreamingStore,
    /// A string store, which need not read the lines that it covers whole.
    Overwrite,
}

pub struct Site {
    pub block: BlockId,
    /// The [`crate::Cost::operand_bytes`] of a record, or of each of its lanes, elements or iterations.
    pub operand_bytes: u64,
    pub pattern: Pattern,
}

/// One of the accesses that a record stands for.
#[derive(Clone, Copy)]
pub struct Member {
    /// From the recorded address, or from 0 if it `is_fixed`.
    pub offset: i64,
    pub bytes: u32,
    pub kind: AccessKind,
    pub is_fixed: bool,
    /// A store may too.
    pub loads: bool,
    /// The thread pointer is added.
    pub thread_local: bool,
}

/// The lowest offset, and the bytes from there to the end of the highest member.
pub fn span(members: &[Member]) -> (i64, u64) {
    let start = members.iter().map(|it| it.offset).min().unwrap_or(0);
    let ends = members.iter().map(|it| it.offset + i64::from(it.bytes));
    (start, (ends.max().unwrap_or(0) - start) as u64)
}

/// What the values in a record are.
#[derive(Clone, Copy)]
pub enum Operands {
    /// Operands and results of multiplies and divides.
    Factors(Precision),
    /// The floating-point arguments of a call.
    Arguments,
}

pub enum Pattern {
    /// An address.
    Group { members: Vec<Member> },
    /// The stack pointer. Only bursts record it.
    Frame { members: Vec<Member> },
    /// The low eight bytes of some vector registers.
    Values { kind: Operands, count: usize },
    /// The base, the mask, and 64 bytes of indices.
    Gather {
        lanes: u32,
        index_bytes: u32,
        scale: u32,
        bytes: u32,
        kind: AccessKind,
    },
    /// The address after the last element, then the count before and after.
    String {
        bytes: u32,
        kind: AccessKind,
        downwards: bool,
    },
    /// The registers on entry, then the loop's counter before and after.
    Loop {
        registers: usize,
        streams: Vec<Stream>,
    },
}

impl Pattern {
    #[inline]
    pub fn record_words(&self) -> usize {
        match self {
            Self::Group { .. } | Self::Frame { .. } => 2,
            Self::Values { count, .. } => count + 1,
            Self::Gather { .. } => 11,
            Self::String { .. } => 4,
            Self::Loop { registers, .. } => registers + 3,
        }
    }

    /// Of a loop's record, without its tag. They are 0 until the loop has ended.
    #[inline]
    pub fn iterations(&self, words: &[u64]) -> Option<u64> {
        let Self::Loop { registers, .. } = *self else {
            return None;
        };
        Some(words[registers + 1].wrapping_sub(words[registers]))
    }
}

/// Iteration `i` of a loop accesses `bytes` from `start + i * stride`.
pub struct Stream {
    pub start: Formula,
    pub stride: Formula,
    /// A store may too.
    pub loads: bool,
    pub bytes: u32,
    /// Of those bytes. The others lie between the fields that it accesses.
    pub used: u32,
    pub kind: AccessKind,
}

/// A constant plus multiples of a record's registers.
pub struct Formula {
    pub terms: Vec<(usize, u64)>,
    pub constant: u64,
}

impl Formula {
    pub fn value(&self, registers: &[u64]) -> u64 {
        let add = |sum: u64, &(register, factor): &(usize, u64)| {
            sum.wrapping_add(registers[register].wrapping_mul(factor))
        };
        self.terms.iter().fold(self.constant, add)
    }
}
