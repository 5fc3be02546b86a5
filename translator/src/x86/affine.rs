//! Finds tight loops whose addresses all advance by fixed strides. Such a loop needs no code to
//! trace it: its registers on entry and its trip count give every address.

use iced_x86::{Code, Instruction, OpKind, Register, UsedMemory};

use super::block::Block;
use super::instruction::{Decoded, Repeat, access_kind};
use crate::layout::BYTES_PER_ACCESS;
use crate::trace::site::{Formula, Stream};

/// A sum of multiples of the registers' values at the start of an iteration, plus a constant.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Linear {
    factors: [u64; 16],
    constant: u64,
}

impl Linear {
    fn constant(constant: u64) -> Self {
        Self {
            constant,
            ..Self::default()
        }
    }

    fn register(number: usize) -> Self {
        let mut linear = Self::default();
        linear.factors[number] = 1;
        linear
    }

    fn plus(mut self, other: Self, times: u64) -> Self {
        for (factor, added) in self.factors.iter_mut().zip(other.factors) {
            *factor = factor.wrapping_add(added.wrapping_mul(times));
        }
        self.constant = self
            .constant
            .wrapping_add(other.constant.wrapping_mul(times));
        self
    }

    fn minus(self, other: Self) -> Self {
        self.plus(other, u64::MAX)
    }

    fn terms(self) -> impl Iterator<Item = (usize, u64)> {
        self.factors
            .into_iter()
            .enumerate()
            .filter(|&(_, factor)| factor != 0)
    }
}

/// What each register holds, where that is known.
struct Values([Option<Linear>; 16]);

impl Values {
    fn of(&self, register: Register) -> Option<Linear> {
        match register {
            Register::None => Some(Linear::default()),
            _ if register.is_gpr64() => self.0[register.number()],
            _ => None,
        }
    }

    fn sum(
        &self,
        base: Register,
        index: Register,
        scale: u32,
        displacement: u64,
    ) -> Option<Linear> {
        Some(
            Linear::constant(displacement)
                .plus(self.of(base)?, 1)
                .plus(self.of(index)?, scale.into()),
        )
    }

    fn address(&self, memory: &UsedMemory) -> Option<Linear> {
        if memory.segment() == Register::FS {
            return None;
        }
        self.sum(
            memory.base(),
            memory.index(),
            memory.scale(),
            memory.displacement(),
        )
    }

    fn operand(&self, instruction: &Instruction, number: u32) -> Option<Linear> {
        match instruction.op_kind(number) {
            OpKind::Register => self.of(instruction.op_register(number)),
            OpKind::Memory => None,
            _ => instruction.try_immediate(number).ok().map(Linear::constant),
        }
    }

    fn result(&self, instruction: &Instruction) -> Option<Linear> {
        use Code::*;
        let operand = |number| self.operand(instruction, number);
        let times = |value: Linear, factor| Linear::default().plus(value, factor);
        Some(match instruction.code() {
            Mov_r64_rm64 | Mov_rm64_r64 | Mov_r64_imm64 | Mov_rm64_imm32 => operand(1)?,
            Add_r64_rm64 | Add_rm64_r64 | Add_rm64_imm8 | Add_rm64_imm32 | Add_RAX_imm32 => {
                operand(0)?.plus(operand(1)?, 1)
            }
            Sub_r64_rm64 | Sub_rm64_r64 | Sub_rm64_imm8 | Sub_rm64_imm32 | Sub_RAX_imm32 => {
                operand(0)?.minus(operand(1)?)
            }
            Inc_rm64 => operand(0)?.plus(Linear::constant(1), 1),
            Dec_rm64 => operand(0)?.minus(Linear::constant(1)),
            Shl_rm64_imm8 | Shl_rm64_1 => times(operand(0)?, 1 << (instruction.immediate8() & 63)),
            Imul_r64_rm64_imm8 | Imul_r64_rm64_imm32 => times(operand(1)?, operand(2)?.constant),
            Lea_r64_m if instruction.is_ip_rel_memory_operand() => {
                Linear::constant(instruction.ip_rel_memory_address())
            }
            Lea_r64_m => self.sum(
                instruction.memory_base(),
                instruction.memory_index(),
                instruction.memory_index_scale(),
                instruction.memory_displacement64(),
            )?,
            _ => return None,
        })
    }

    fn execute(&mut self, decoded: &Decoded) {
        let result = self.result(&decoded.instruction);
        for (number, value) in self.0.iter_mut().enumerate() {
            if decoded.written.contains(Register::RAX + number as u32) {
                *value = result;
            }
        }
    }

    /// How much `address` grows in an iteration, these being the values at the end of one.
    fn stride(&self, address: Linear) -> Option<Linear> {
        let step = |number: usize| Some(self.0[number]?.minus(Linear::register(number)));
        let mut stride = Linear::default();
        for (number, factor) in address.terms() {
            let step_of_register = step(number)?;
            if step_of_register
                .terms()
                .any(|(other, _)| step(other) != Some(Linear::default()))
            {
                return None;
            }
            stride = stride.plus(step_of_register, factor);
        }
        Some(stride)
    }
}

pub struct AffineLoop {
    /// The registers to record on entry. The streams' formulas index this list.
    pub registers: Vec<Register>,
    pub streams: Vec<Stream>,
}

impl AffineLoop {
    /// What an iteration takes off `CounterArray::accesses_left`.
    pub fn accesses(&self) -> i32 {
        let accesses = |stream: &Stream| stream.bytes.div_ceil(BYTES_PER_ACCESS as u32) as i32;
        self.streams.iter().map(accesses).sum()
    }
}

pub fn analyse(block: &Block) -> Option<AffineLoop> {
    let mut values = Values(std::array::from_fn(|number| Some(Linear::register(number))));
    let mut accesses = Vec::new();
    for decoded in &block.instructions {
        if matches!(decoded.each, Some((Repeat::String, _))) {
            return None;
        }
        for operand in &decoded.operands {
            accesses.push((
                values.address(&operand.memory)?,
                operand.bytes,
                access_kind(decoded, operand),
                operand.loads,
                operand.bytes,
            ));
        }
        values.execute(decoded);
    }

    // Neighbouring accesses, as in an unrolled loop, are one stream.
    accesses
        .sort_by_key(|&(address, _, kind, ..)| (kind, address.factors, address.constant as i64));
    accesses.dedup_by(
        |(address, bytes, kind, ..), (first, extent, first_kind, _, used)| {
            let offset = address.constant.wrapping_sub(first.constant);
            let joins = kind == first_kind
                && address.factors == first.factors
                && offset < u64::from(*extent) + 64;
            if joins {
                let end = offset as u32 + *bytes;
                *used += end.saturating_sub(*extent).min(*bytes);
                *extent = end.max(*extent);
            }
            joins
        },
    );

    let mut registers = Vec::new();
    let mut formula = |linear: Linear| {
        let mut slot_of = |register| {
            registers
                .iter()
                .position(|known| *known == register)
                .unwrap_or_else(|| {
                    registers.push(register);
                    registers.len() - 1
                })
        };
        let terms = linear
            .terms()
            .map(|(number, factor)| (slot_of(Register::RAX + number as u32), factor));
        Formula {
            terms: terms.collect(),
            constant: linear.constant,
        }
    };
    let mut streams = Vec::new();
    for (address, bytes, kind, loads, used) in accesses {
        let stride = formula(values.stride(address)?);
        streams.push(Stream {
            start: formula(address),
            stride,
            bytes,
            used,
            kind,
            loads,
        });
    }
    Some(AffineLoop { registers, streams })
}
