//! Chooses the floating-point registers whose values bursts record.

use iced_x86::{EncodingKind, InstructionInfoFactory, OpAccess, Register};

use super::block::{Block, End};
use super::flops::flops;
use super::instruction::{Decoded, writes};
use crate::trace::site::Operands;
use crate::{Operation, Precision};

const MOST_FACTORS: usize = 4;

#[derive(Clone)]
pub struct Recorded {
    /// The instruction before which they are recorded.
    pub before: usize,
    pub kind: Operands,
    pub registers: Vec<Register>,
    /// Mixing encodings is slow on some cores.
    pub has_vex: bool,
}

/// The arguments of a call, or else the factors of products where the flags are last dead.
pub fn of_block(block: &Block) -> Option<Recorded> {
    let flags_are_dead = block.live_flags[..block.body_len()]
        .iter()
        .rposition(|&it| it == 0);
    arguments(block).or_else(|| factors(block, flags_are_dead?))
}

/// The operands and results of multiplies and divides that registers hold before an instruction.
pub fn factors(block: &Block, before: usize) -> Option<Recorded> {
    let mut held: Vec<(Register, Precision)> = Vec::new();
    for decoded in &block.instructions[..before] {
        let mut operands = vector_operands(decoded).peekable();
        let kind = flops(&decoded.instruction).map(|it| it.kind);
        match kind.map(|it| (it.operation, it.precision)) {
            Some((
                Operation::Multiply | Operation::Fma | Operation::Divide,
                precision @ (Precision::F64 | Precision::F32),
            )) => {
                for register in operands {
                    held.retain(|it| it.0 != register && it.1 == precision);
                    held.push((register, precision));
                }
            }
            // A store or a compare has one as its first operand too, or none.
            _ if decoded.instruction.op0_register().is_vector_register() => {
                held.retain(|it| Some(&it.0) != operands.peek());
            }
            _ => {}
        }
    }
    let latest = held.iter().rev().take(MOST_FACTORS);
    Some(Recorded {
        before,
        kind: Operands::Factors(held.last()?.1),
        registers: latest.map(|it| it.0).collect(),
        has_vex: has_vex(block),
    })
}

/// A second argument is told from a temporary by being set, and not read, before the call.
fn arguments(block: &Block) -> Option<Recorded> {
    let is_call = matches!(block.end, End::Call(_) | End::IndirectCall);
    let body = &block.instructions[..block.body_len()];
    let sets_first = |it: &Decoded| it.instruction.op0_register() == Register::XMM0;
    // A callee that takes a pointer or an integer too may do something else each time.
    let sets_integer = |it: &Decoded| it.written.contains(Register::RDI);
    if !is_call || !body.iter().any(sets_first) || body.iter().any(sets_integer) {
        return None;
    }
    let (mut factory, mut has_second) = (InstructionInfoFactory::new(), false);
    for decoded in body {
        let used = factory.info(&decoded.instruction).used_registers().iter();
        let uses: Vec<OpAccess> = used
            .filter(|it| it.register().full_register() == Register::ZMM1)
            .map(|it| it.access())
            .collect();
        if !uses.is_empty() {
            has_second = uses.into_iter().any(writes);
        }
    }
    Some(Recorded {
        before: block.body_len(),
        kind: Operands::Arguments,
        registers: [Register::XMM0, Register::XMM1][..1 + usize::from(has_second)].into(),
        has_vex: has_vex(block),
    })
}

/// Each by the name of its low 16 bytes.
fn vector_operands(decoded: &Decoded) -> impl Iterator<Item = Register> {
    let instruction = &decoded.instruction;
    let registers = (0..instruction.op_count()).map(|it| instruction.op_register(it));
    let vectors = registers.filter(|it| it.is_xmm() || it.is_ymm() || it.is_zmm());
    vectors.map(|it| Register::XMM0 + it.number() as u32)
}

fn has_vex(block: &Block) -> bool {
    let is_vex = |it: &Decoded| {
        it.instruction.encoding() != EncodingKind::Legacy && vector_operands(it).next().is_some()
    };
    block.instructions.iter().any(is_vex)
}
