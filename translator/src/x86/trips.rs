//! Finds tight loops whose trips are known on entry: a register steps towards a fixed limit.

use iced_x86::{ConditionCode, Instruction, Mnemonic, OpKind, Register};

use super::block::Block;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Register(Register),
    Constant(i32),
}

/// The loop makes `(limit - index) / step` trips, if that is a positive whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trips {
    /// In the width in which it is compared.
    pub index: Register,
    pub limit: Limit,
    /// A power of two, or the negative of one.
    pub step: i32,
    pub is_unsigned: bool,
    /// The number of the instruction that takes the step.
    stepped_at: usize,
}

impl Trips {
    /// As [`Self::of`], if the trips alone give its cost, and code before it may change the flags.
    pub fn countable(block: &Block) -> Option<Self> {
        Self::of(block).filter(|_| !block.has_repeats() && block.live_flags_at_start() == 0)
    }

    pub fn of(block: &Block) -> Option<Self> {
        let (branch, body) = (block.instructions.split_last()).filter(|_| block.is_tight_loop())?;
        let tested_at = (body.iter()).rposition(|it| it.instruction.rflags_modified() != 0)?;
        let (test, condition) = (
            &body[tested_at].instruction,
            branch.instruction.condition_code(),
        );
        let writers = |register| {
            let numbered = body.iter().enumerate();
            numbered.filter(move |(_, it)| it.written.contains(register))
        };
        let towards = |index: Register, limit: Option<Limit>, is_first: bool| {
            let [(stepped_at, stepper)] = Vec::from_iter(writers(index))[..] else {
                return None;
            };
            let step = step_of(&stepper.instruction, index)?;
            let limit = limit.filter(|&it| match it {
                Limit::Register(register) => writers(register).next().is_none(),
                Limit::Constant(_) => true,
            })?;
            let goes_on_before_limit = match condition {
                ConditionCode::ne => true,
                ConditionCode::l | ConditionCode::b => (step > 0) == is_first,
                ConditionCode::g | ConditionCode::a => (step > 0) != is_first,
                _ => false,
            };
            let is_word = index.is_gpr64() || index.is_gpr32();
            (is_word && goes_on_before_limit && stepped_at <= tested_at).then_some(Self {
                index,
                limit,
                step,
                is_unsigned: matches!(condition, ConditionCode::b | ConditionCode::a),
                stepped_at,
            })
        };
        let (first, second) = (test.op0_register(), test.op1_register());
        match test.mnemonic() {
            Mnemonic::Cmp => towards(first, operand(test, 1), true)
                .or_else(|| towards(second, operand(test, 0), false)),
            _ if condition == ConditionCode::ne => towards(first, Some(Limit::Constant(0)), true)
                .filter(|it| it.stepped_at == tested_at),
            _ => None,
        }
    }

    /// The trips still to begin, when `done` instructions of the present one have run.
    pub fn left(&self, done: usize, mut value_of: impl FnMut(Register) -> u64) -> u64 {
        let limit = match self.limit {
            Limit::Register(register) => value_of(register),
            Limit::Constant(constant) => i64::from(constant) as u64,
        };
        // The distance is small, so the low halves give it.
        let distance = limit.wrapping_sub(value_of(self.index)) as i32;
        let steps = i64::from(distance) / i64::from(self.step);
        (steps - i64::from(done <= self.stepped_at)) as u64
    }
}

fn operand(instruction: &Instruction, number: u32) -> Option<Limit> {
    match instruction.op_kind(number) {
        OpKind::Register => Some(Limit::Register(instruction.op_register(number))),
        _ => constant(instruction, number).map(Limit::Constant),
    }
}

/// Arithmetic has at most 32 bits of one, which it extends by their sign.
fn constant(instruction: &Instruction, number: u32) -> Option<i32> {
    Some(instruction.try_immediate(number).ok()? as i32)
}

fn step_of(instruction: &Instruction, index: Register) -> Option<i32> {
    let stepped = instruction.op0_register();
    if stepped != index && stepped != index.full_register() {
        return None;
    }
    let step = match instruction.mnemonic() {
        Mnemonic::Inc => 1,
        Mnemonic::Dec => -1,
        Mnemonic::Add => constant(instruction, 1)?,
        Mnemonic::Sub => constant(instruction, 1)?.checked_neg()?,
        Mnemonic::Lea
            if instruction.memory_base() == index.full_register()
                && instruction.memory_index() == Register::None =>
        {
            instruction.memory_displacement64() as i32
        }
        _ => return None,
    };
    let size = step.unsigned_abs();
    (size.is_power_of_two() && size <= 1 << 16).then_some(step)
}
