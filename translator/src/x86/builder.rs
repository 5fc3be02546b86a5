//! What the parts of a unit's translation share.

use iced_x86::Register;

use super::block::Block;
use super::catalog::Catalog;
use super::emit::{Emitter, Label, State};
use super::instruction::{Decoded, Registers};
use super::routines::Routines;
use crate::address::CacheAddr;
use crate::ids::BlockId;
use crate::{LineSample, Mode};

type ColdCode<'a> = Box<dyn FnOnce(&mut Builder<'a>) + 'a>;

pub struct Builder<'a> {
    pub e: Emitter,
    pub mode: Mode,
    pub routines: Routines,
    pub catalog: &'a mut Catalog,
    /// Whether indirect branches note where they go, for superblocks to come.
    pub notes_branches: bool,
    cold: Vec<(Label, State, ColdCode<'a>)>,
}

/// A guest block that is about to be translated.
pub struct Source {
    pub id: BlockId,
    pub block: Block,
    /// The program can rewrite it without a system call.
    pub volatile: bool,
    /// See [`crate::Config::fast_paths`].
    pub fast_paths: bool,
    pub sample: LineSample,
    /// It is a loop that makes too few trips to be worth recording whole.
    pub is_short_loop: bool,
}

impl<'a> Builder<'a> {
    pub fn new(
        origin: CacheAddr,
        mode: Mode,
        routines: Routines,
        catalog: &'a mut Catalog,
    ) -> Self {
        Self {
            e: Emitter::new(origin),
            mode,
            routines,
            catalog,
            notes_branches: false,
            cold: Vec::new(),
        }
    }

    /// Puts rarely run `code` after the hot blocks. It starts in the present state.
    pub fn cold(&mut self, code: impl FnOnce(&mut Self) + 'a) -> Label {
        let label = self.e.label();
        self.cold.push((label, self.e.state, Box::new(code)));
        label
    }

    pub fn emit_cold_code(&mut self) {
        while let Some((label, state, code)) = self.cold.pop() {
            self.e.state = state;
            self.e.bind(label);
            code(self);
        }
    }

    /// Gives the guest back those of `registers` that generated code has taken.
    pub fn restore(&mut self, registers: Registers) {
        if registers.contains(Register::RCX) {
            self.e.restore_rcx();
        }
        if self
            .e
            .state
            .scratch
            .is_some_and(|scratch| registers.contains(scratch))
        {
            self.e.restore_scratch();
        }
    }

    /// Frees a register that `decoded` does not use, and if possible none of the block does.
    pub fn scratch(&mut self, block: &Block, decoded: &Decoded) -> Register {
        let instruction = &decoded.instruction;
        // AH to BH cannot be encoded together with R8 to R15.
        let high_byte = (0..instruction.op_count())
            .any(|n| (Register::AH..=Register::BH).contains(&instruction.op_register(n)));
        let usable = |register: &Register| {
            !(decoded.used.contains(*register) || high_byte && register.number() >= 8)
        };
        let register = self
            .e
            .state
            .scratch
            .filter(usable)
            .or_else(|| free_register(block).filter(usable))
            .or_else(|| SCRATCH_CANDIDATES.into_iter().find(usable))
            .unwrap_or(Register::R11);
        self.e.save_scratch(register);
        register
    }
}

/// RAX holds flags, RCX is what `jrcxz` tests, and samples of the stack read RBP.
const SCRATCH_CANDIDATES: [Register; 12] = {
    use Register::*;
    [R11, R10, R9, R8, R15, R14, R13, R12, RSI, RDI, RBX, RDX]
};

pub fn free_register(block: &Block) -> Option<Register> {
    let used = block.used_registers();
    SCRATCH_CANDIDATES
        .into_iter()
        .find(|&register| !used.contains(register))
}

/// A scratch register, where only a few are `taken`.
pub fn register_besides(taken: impl Fn(Register) -> bool) -> Register {
    let mut candidates = SCRATCH_CANDIDATES.into_iter();
    candidates.find(|&it| !taken(it)).unwrap_or(Register::R11)
}
