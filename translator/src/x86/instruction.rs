//! One guest instruction: what it costs, and what it leaves free for generated code.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
    RflagsBits, UsedMemory,
};

use super::flops::{flops, masks_memory};
use crate::cost::{Cost, Width};
use crate::trace::site::AccessKind;

pub const STATUS_FLAGS: u32 = RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF;

/// A set of general registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(u16);

impl Registers {
    pub fn with(self, register: Register) -> Self {
        Self(self.0 | Self::bit(register))
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, register: Register) -> bool {
        self.0 & Self::bit(register) != 0
    }

    fn bit(register: Register) -> u16 {
        if register.is_gpr() {
            1 << register.full_register().number()
        } else {
            0
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub memory: UsedMemory,
    pub bytes: u32,
    pub loads: bool,
    pub stores: bool,
}

impl Operand {
    /// `xlat` indexes with AL, and a tile's index is its stride.
    fn is_traced(&self) -> bool {
        !self.memory.index().is_gpr8() && self.bytes <= 576
    }
}

/// Where to find how many times an instruction does `Decoded::each`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// The low bits of an AVX-512 mask register.
    Mask { register: Register, lanes: u32 },
    /// The signs of a vector register's low elements.
    Signs {
        register: Register,
        lanes: u32,
        lane_bytes: u32,
    },
    /// The fall in RCX.
    String,
}

pub struct Decoded {
    pub instruction: Instruction,
    /// Where in the encoding the displacement of a RIP-relative operand is.
    pub displacement_at: usize,
    pub used: Registers,
    pub written: Registers,
    pub operands: Vec<Operand>,
    /// The cost of every execution.
    pub fixed: Cost,
    /// The cost of each active lane or string element.
    pub each: Option<(Repeat, Box<Cost>)>,
}

impl Decoded {
    pub fn new(
        instruction: Instruction,
        displacement_at: usize,
        factory: &mut InstructionInfoFactory,
    ) -> Self {
        let info = factory.info(&instruction);
        let (mut used, mut written) = (Registers::default(), Registers::default());
        for register in info.used_registers() {
            used = used.with(register.register());
            if writes(register.access()) {
                written = written.with(register.register());
            }
        }
        // A `nop` names registers that it does not read, and they must still encode.
        used = used
            .with(instruction.memory_base())
            .with(instruction.memory_index());
        let operands: Vec<_> = info
            .used_memory()
            .iter()
            .filter_map(|memory| operand(&instruction, memory))
            .collect();
        let (fixed, each) = costs(&instruction, &operands);
        Self {
            instruction,
            displacement_at,
            used,
            written,
            operands,
            fixed,
            each,
        }
    }

    /// Floating-point traps are left out, since no handler goes on after one.
    pub fn may_fault(&self) -> bool {
        !self.operands.is_empty()
            || self.instruction.flow_control() != FlowControl::Next
            || matches!(
                self.instruction.mnemonic(),
                Mnemonic::Div | Mnemonic::Idiv | Mnemonic::Hlt
            )
    }

    /// The operands whose addresses a probe can work out before the instruction runs.
    pub fn plain_operands(&self) -> impl Iterator<Item = &Operand> {
        let is_string = matches!(self.each, Some((Repeat::String, _)));
        let is_plain = !(is_string || self.instruction.is_vsib());
        (self.operands.iter()).filter(move |operand| is_plain && operand.is_traced())
    }

    /// The status flags that are live before this instruction, given those live after it.
    pub fn flags_live_before(&self, after: u32) -> u32 {
        use Mnemonic::*;
        let instruction = &self.instruction;
        // Others, such as a shift by zero, may leave the flags as they were.
        let always_writes = matches!(
            instruction.mnemonic(),
            Add | Sub
                | Cmp
                | Test
                | And
                | Or
                | Xor
                | Neg
                | Inc
                | Dec
                | Adc
                | Sbb
                | Popcnt
                | Comisd
                | Comiss
                | Ucomisd
                | Ucomiss
                | Vcomisd
                | Vcomiss
                | Vucomisd
                | Vucomiss
                | Ptest
                | Vptest
                | Kortestb
                | Kortestw
                | Kortestd
                | Kortestq
        );
        let overwritten = if always_writes {
            instruction.rflags_modified()
        } else {
            0
        };
        // A trap shows the flags to a handler.
        let traps = matches!(
            instruction.flow_control(),
            FlowControl::Interrupt | FlowControl::Exception
        );
        let read = if traps {
            STATUS_FLAGS
        } else {
            instruction.rflags_read()
        };
        (after & !overwritten | read) & STATUS_FLAGS
    }
}

pub fn writes(access: OpAccess) -> bool {
    matches!(
        access,
        OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite
    )
}

fn operand(instruction: &Instruction, memory: &UsedMemory) -> Option<Operand> {
    use Mnemonic::*;
    let access = memory.access();
    let loads = matches!(
        access,
        OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite
    );
    let stores = writes(access);
    let bytes = match instruction.mnemonic() {
        Clflush | Clflushopt | Clwb | Cldemote => 0,
        Tileloadd | Tileloaddt1 | Tilestored => 1024,
        // The legacy area and the header. The rest depends on which registers are in use.
        Xsave | Xsave64 | Xsavec | Xsavec64 | Xsaveopt | Xsaveopt64 | Xrstor | Xrstor64 => 576,
        _ if instruction.is_string_instruction() => instruction.memory_size().size(),
        _ => memory.memory_size().size(),
    };
    ((loads || stores) && bytes > 0).then_some(Operand {
        memory: *memory,
        bytes: bytes as u32,
        loads,
        stores,
    })
}

fn costs(instruction: &Instruction, operands: &[Operand]) -> (Cost, Option<(Repeat, Box<Cost>)>) {
    let mut fixed = Cost {
        instructions: 1,
        branches: (instruction.flow_control() != FlowControl::Next).into(),
        ..Cost::default()
    };
    let mut each = Cost::default();
    fixed.system_calls = (instruction.mnemonic() == Mnemonic::Syscall).into();

    let flops = flops(instruction);
    let masked_operand = operands.first().filter(|_| masks_memory(instruction));
    let lanes = match (flops, masked_operand) {
        (Some(flops), _) => flops.lanes,
        (None, Some(operand)) => memory_lanes(instruction, operand),
        (None, None) => 0,
    };
    let repeat = repeat(instruction, lanes);

    if let Some(flops) = flops {
        let (cost, lanes) = if repeat.is_some() {
            (&mut each, 1)
        } else {
            (&mut fixed, flops.lanes)
        };
        cost.flops
            .push((flops.kind, i64::from(flops.per_lane * lanes)));
        fixed.tile_instructions = (flops.kind.width == Width::Tile).into();
    }
    if matches!(
        instruction.mnemonic(),
        Mnemonic::Tileloadd | Mnemonic::Tileloaddt1 | Mnemonic::Tilestored
    ) {
        fixed.tile_instructions = 1;
    }
    for operand in operands {
        let is_repeated = repeat.is_some_and(|it| it == Repeat::String || instruction.is_vsib());
        let traced = if is_repeated { &mut each } else { &mut fixed };
        traced.operand_bytes += i64::from(operand.bytes) * i64::from(operand.is_traced());
        let (cost, bytes) = match repeat {
            Some(_) if is_repeated => (&mut each, operand.bytes),
            Some(_) if masked_operand.is_some() => (&mut each, operand.bytes / lanes),
            _ => (&mut fixed, operand.bytes),
        };
        cost.load_bytes += i64::from(bytes) * i64::from(operand.loads);
        cost.store_bytes += i64::from(bytes) * i64::from(operand.stores);
    }
    (fixed, repeat.map(|repeat| (repeat, each.into())))
}

pub fn memory_lanes(instruction: &Instruction, operand: &Operand) -> u32 {
    if !instruction.is_vsib() {
        return operand.memory.memory_size().element_count() as u32;
    }
    let data = match instruction.op0_kind() {
        OpKind::Register => instruction.op0_register(),
        _ => instruction.op1_register(),
    };
    let indices = operand.memory.index().size() as u32 / operand.memory.vsib_size().max(1);
    indices.min(data.size() as u32 / operand.bytes)
}

fn repeat(instruction: &Instruction, lanes: u32) -> Option<Repeat> {
    use Mnemonic::*;
    if instruction.is_string_instruction() {
        return (instruction.has_rep_prefix() || instruction.has_repne_prefix())
            .then_some(Repeat::String);
    }
    if lanes == 0 {
        return None;
    }
    if instruction.has_op_mask() {
        return Some(Repeat::Mask {
            register: instruction.op_mask(),
            lanes,
        });
    }
    let register = match instruction.mnemonic() {
        Vmaskmovps | Vmaskmovpd | Vpmaskmovd | Vpmaskmovq => instruction.op1_register(),
        _ if instruction.is_vsib() => instruction.op2_register(),
        _ => return None,
    };
    Some(Repeat::Signs {
        register,
        lanes,
        lane_bytes: instruction.memory_size().element_size() as u32,
    })
}

pub fn access_kind(decoded: &Decoded, operand: &Operand) -> AccessKind {
    use Mnemonic::*;
    match decoded.instruction.mnemonic() {
        _ if !operand.stores => AccessKind::Load,
        Movnti | Movntq | Movntdq | Movntpd | Movntps | Movntsd | Movntss | Vmovntdq | Vmovntpd
        | Vmovntps | Maskmovdqu | Vmaskmovdqu | Movdiri => AccessKind::StreamingStore,
        _ if matches!(decoded.each, Some((Repeat::String, _))) => AccessKind::Overwrite,
        _ => AccessKind::Store,
    }
}
