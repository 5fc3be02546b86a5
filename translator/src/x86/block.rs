//! A block: guest instructions from some address to the next transfer of control.
//!
//! Blocks may overlap. Where one ends depends on its bytes alone, so that its counting and tracing
//! translations cover the same instructions.

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, Register,
};

pub use super::instruction::STATUS_FLAGS;
use super::instruction::{Decoded, Registers};
use crate::address::GuestAddr;
use crate::cost::Cost;

const MAX_INSTRUCTIONS: usize = 1024;
/// The most bytes that decoding a block can look at.
pub const MAX_BYTES: usize = MAX_INSTRUCTIONS * 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The last instruction is an ordinary one.
    FallsThrough,
    Jump(GuestAddr),
    Branch(GuestAddr),
    Call(GuestAddr),
    IndirectJump,
    IndirectCall,
    Return,
    Syscall,
    /// `xbegin`, with the address that an aborted transaction goes to.
    Transaction(GuestAddr),
}

/// Why the instruction at some address cannot run from the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untranslatable {
    Undecodable,
    UsesGs,
    FarTransfer,
    RestartableSequence,
}

pub struct Block {
    pub start: GuestAddr,
    pub bytes: Vec<u8>,
    pub end: End,
    pub(super) instructions: Vec<Decoded>,
    /// The status flags that are live before each instruction.
    pub(super) live_flags: Vec<u32>,
}

impl Block {
    /// The block stops short of an instruction that cannot be translated, unless that is its first.
    pub fn decode(
        start: GuestAddr,
        code: &[u8],
        factory: &mut InstructionInfoFactory,
    ) -> Result<Self, Untranslatable> {
        let mut decoder = Decoder::with_ip(64, code, start.0, DecoderOptions::NONE);
        let mut instructions = Vec::with_capacity(12);
        let (mut end, mut len) = (End::FallsThrough, 0);
        while end == End::FallsThrough && instructions.len() < MAX_INSTRUCTIONS {
            let instruction = decoder.decode();
            end = match classify(&instruction) {
                Ok(end) => end,
                Err(why) if instructions.is_empty() => return Err(why),
                Err(_) => break,
            };
            len += instruction.len();
            let displacement_at = decoder
                .get_constant_offsets(&instruction)
                .displacement_offset();
            instructions.push(Decoded::new(instruction, displacement_at, factory));
            if instruction.flow_control() != FlowControl::Next {
                break;
            }
        }
        let mut block = Self {
            start,
            bytes: code[..len].to_vec(),
            end,
            live_flags: vec![0; instructions.len()],
            instructions,
        };
        block.set_live_flags_after(STATUS_FLAGS);
        Ok(block)
    }

    pub fn set_live_flags_after(&mut self, mut live: u32) {
        for (decoded, before) in self.instructions.iter().zip(&mut self.live_flags).rev() {
            live = decoded.flags_live_before(live);
            *before = live;
        }
    }

    pub fn live_flags_at_start(&self) -> u32 {
        self.live_flags[0]
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    /// The address after the last instruction.
    pub fn next(&self) -> GuestAddr {
        GuestAddr(self.start.0 + self.bytes.len() as u64)
    }

    /// Where control can go next without leaving the function, as far as can be told.
    pub fn successors(&self) -> [Option<GuestAddr>; 2] {
        let runs_on = self
            .instructions
            .last()
            .is_some_and(|last| last.instruction.flow_control() == FlowControl::Next);
        match self.end {
            End::Jump(target) | End::Transaction(target) => [Some(target), None],
            End::Branch(target) => [Some(self.next()), Some(target)],
            End::Call(_) | End::IndirectCall | End::Syscall => [Some(self.next()), None],
            End::FallsThrough if runs_on => [Some(self.next()), None],
            End::FallsThrough | End::IndirectJump | End::Return => [None, None],
        }
    }

    /// Every cycle of direct jumps has one of these.
    pub fn jumps_back(&self) -> bool {
        matches!(self.end, End::Jump(target) | End::Branch(target) | End::Transaction(target) if target < self.next())
    }

    pub fn branches_indirectly(&self) -> bool {
        matches!(
            self.end,
            End::Return | End::IndirectJump | End::IndirectCall
        )
    }

    /// The fixed address that its indirect branch reads the target from, as in the PLT.
    pub fn pointer(&self) -> Option<u64> {
        let last = &self.instructions.last()?.instruction;
        (self.branches_indirectly() && last.is_ip_rel_memory_operand())
            .then(|| last.ip_rel_memory_address())
    }

    /// A jump through a [`Self::pointer`] leaves the function.
    pub fn is_switch(&self) -> bool {
        self.end == End::IndirectJump && self.pointer().is_none()
    }

    /// Whether some instruction's cost depends on a mask or a count.
    pub fn has_repeats(&self) -> bool {
        self.instructions
            .iter()
            .any(|decoded| decoded.each.is_some())
    }

    pub fn serializes(&self) -> bool {
        let mut mnemonics = self.instructions.iter().map(|it| it.instruction.mnemonic());
        mnemonics.any(|it| matches!(it, Mnemonic::Cpuid | Mnemonic::Serialize))
    }

    pub fn has_flops(&self) -> bool {
        let each = self
            .instructions
            .iter()
            .flat_map(|it| &it.each)
            .map(|it| &*it.1);
        let fixed = self.instructions.iter().map(|it| &it.fixed);
        fixed.chain(each).any(|cost| !cost.flops.is_empty())
    }

    /// Whether it only reads memory, as a loop does that waits for another thread.
    pub fn only_reads(&self) -> bool {
        let cost = self.cost_from(0);
        cost.load_bytes > 0 && cost.store_bytes == 0 && cost.flops.is_empty()
    }

    /// Cuts its bytes into aligned parts of up to a word, and gives each one's offset and width.
    pub fn aligned_parts(&self) -> impl Iterator<Item = (usize, usize)> {
        let part = |offset: usize| {
            let alignment = (self.start.0 + offset as u64).trailing_zeros().min(3);
            Some((
                offset,
                1 << alignment.min((self.bytes.len() - offset).checked_ilog2()?),
            ))
        };
        std::iter::successors(part(0), move |&(offset, width)| part(offset + width))
    }

    /// A loop of one block.
    pub fn is_tight_loop(&self) -> bool {
        self.end == End::Branch(self.start) && self.ends_in_jcc()
    }

    /// The other conditional branches are `loop` and `jrcxz`.
    pub fn ends_in_jcc(&self) -> bool {
        (self.instructions.last()).is_some_and(|last| last.instruction.is_jcc_short_or_near())
    }

    /// The fixed cost of the instructions from number `first` on.
    pub fn cost_from(&self, first: usize) -> Cost {
        let mut cost = Cost::default();
        for decoded in self.instructions.iter().skip(first) {
            cost.add(&decoded.fixed, 1);
        }
        if self
            .instructions
            .iter()
            .any(|decoded| decoded.instruction.mnemonic() == Mnemonic::Pause)
        {
            cost.spinning = cost.instructions;
        }
        cost
    }

    /// Each instruction's addresses and fixed cost.
    pub fn outline(&self) -> impl Iterator<Item = (std::ops::Range<u64>, Cost)> {
        let outline = |it: &Decoded| {
            (
                it.instruction.ip()..it.instruction.next_ip(),
                it.fixed.clone(),
            )
        };
        self.instructions.iter().map(outline)
    }

    /// The ABI keeps the direction flag clear, so code sets it just ahead of the string instruction.
    pub(super) fn sets_direction_before(&self, index: usize) -> bool {
        let earlier = self.instructions[..index]
            .iter()
            .map(|decoded| decoded.instruction.mnemonic());
        earlier
            .rev()
            .find(|mnemonic| matches!(mnemonic, Mnemonic::Std | Mnemonic::Cld))
            == Some(Mnemonic::Std)
    }

    /// How many instructions are copied. The rest, at most one, is rewritten.
    pub(super) fn body_len(&self) -> usize {
        self.len() - usize::from(self.end != End::FallsThrough)
    }

    pub(super) fn used_registers(&self) -> Registers {
        self.instructions
            .iter()
            .fold(Registers::default(), |all, decoded| all.union(decoded.used))
    }

    pub(super) fn bytes_of(&self, decoded: &Decoded) -> &[u8] {
        let offset = (decoded.instruction.ip() - self.start.0) as usize;
        &self.bytes[offset..offset + decoded.instruction.len()]
    }
}

fn classify(instruction: &iced_x86::Instruction) -> Result<End, Untranslatable> {
    if instruction.is_invalid() {
        return Err(Untranslatable::Undecodable);
    }
    let loads_gs = instruction.op0_register() == Register::GS
        || matches!(instruction.mnemonic(), Mnemonic::Lgs | Mnemonic::Wrgsbase);
    let reads_gs =
        instruction.segment_prefix() == Register::GS && instruction.mnemonic() != Mnemonic::Nop;
    if loads_gs || reads_gs {
        return Err(Untranslatable::UsesGs);
    }
    let target = GuestAddr(instruction.near_branch_target());
    Ok(match (instruction.flow_control(), instruction.code()) {
        (_, Code::Syscall) => End::Syscall,
        (_, Code::Jmp_rel8_64 | Code::Jmp_rel32_64) => End::Jump(target),
        (_, Code::Call_rel32_64) => End::Call(target),
        (_, Code::Jmp_rm64) => End::IndirectJump,
        (_, Code::Call_rm64) => End::IndirectCall,
        (_, Code::Retnq | Code::Retnq_imm16) => End::Return,
        (_, Code::Xbegin_rel32) => End::Transaction(target),
        (FlowControl::ConditionalBranch, _) => End::Branch(target),
        (FlowControl::Next | FlowControl::Interrupt | FlowControl::Exception, _) => {
            End::FallsThrough
        }
        (_, Code::Xend | Code::Xabort_imm8) => End::FallsThrough,
        _ => return Err(Untranslatable::FarTransfer),
    })
}
