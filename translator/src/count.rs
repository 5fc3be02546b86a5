//! What has been counted, block by block.

use std::ops::Range;

use iced_x86::InstructionInfoFactory;

use crate::mode::Mode;
use crate::x86::block::Block;
use crate::{BlockId, Cost, GuestAddr, KnownBlock, Labels};

/// A cost, and the number of times that it was paid.
#[derive(Clone, Copy)]
pub struct Count<'a> {
    /// The thread that paid it, or a later one that took that thread's place.
    pub tid: u32,
    pub labels: Labels,
    pub block: BlockId,
    pub code: &'a KnownBlock,
    pub mode: Mode,
    /// `None` for whole executions. Otherwise the cost is that of a lane or an element of this
    /// instruction, or of what a signal cut off from here on.
    pub instruction: Option<u16>,
    pub cost: &'a Cost,
    pub times: i64,
    /// The block's mean [`crate::Overhead::fetch_cycles`] for each execution.
    pub fetch_cycles: f64,
}

pub struct Instruction {
    pub range: Range<u64>,
    /// Without what depends on a mask or a count.
    pub cost: Cost,
}

/// A block's instructions, and where it leads within its function.
pub struct Outline {
    pub instructions: Vec<Instruction>,
    pub successors: Vec<u64>,
    /// It ends with a jump that may be through a table.
    pub is_switch: bool,
}

impl Outline {
    /// Addresses are as if the block were at `start`.
    pub fn of(start: u64, bytes: &[u8]) -> Option<Self> {
        let block =
            Block::decode(GuestAddr(start), bytes, &mut InstructionInfoFactory::new()).ok()?;
        Some(Self {
            instructions: block
                .outline()
                .map(|(range, cost)| Instruction { range, cost })
                .collect(),
            successors: block
                .successors()
                .into_iter()
                .flatten()
                .map(|next| next.0)
                .collect(),
            is_switch: block.is_switch(),
        })
    }
}
