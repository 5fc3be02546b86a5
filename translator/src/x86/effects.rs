//! Describes decoded instructions in terms that do not depend on the instruction set.

use iced_x86::{
    Decoder, FlowControl, Formatter, Instruction, InstructionInfoFactory, IntelFormatter, Mnemonic,
    OpAccess, OpKind, Register,
};

use super::block::Block;
use super::flops::flops;
use super::instruction::{Decoded, memory_lanes, writes};
use crate::effect::{self, Access, Address, Class, Effect, Step};
use crate::{GuestAddr, Operation};

impl Effect {
    /// The instructions in `bytes`, up to the first transfer of control.
    pub fn of_block(start: u64, bytes: &[u8]) -> Vec<Self> {
        let mut factory = InstructionInfoFactory::new();
        let block = Block::decode(GuestAddr(start), bytes, &mut factory);
        let instructions = block.iter().flat_map(|block| &block.instructions);
        instructions
            .map(|decoded| describe(decoded, &mut factory))
            .collect()
    }
}

/// The instructions in `bytes`, in Intel's syntax.
pub fn disassemble(start: u64, bytes: &[u8]) -> Vec<String> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    let text = |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        text
    };
    let instructions = Decoder::with_ip(64, bytes, start, 0).into_iter();
    instructions.map(text).collect()
}

fn describe(decoded: &Decoded, factory: &mut InstructionInfoFactory) -> Effect {
    let instruction = &decoded.instruction;
    let access = access(decoded);
    let mut effect = Effect {
        address: instruction.ip(),
        class: class(instruction),
        reads: Vec::new(),
        writes: Vec::new(),
        reads_flags: instruction.rflags_read() != 0,
        writes_flags: instruction.rflags_modified() != 0,
        addend: addend(instruction),
        access,
        step: step(instruction),
        target: match instruction.flow_control() {
            FlowControl::Next => None,
            _ if instruction.is_ip_rel_memory_operand() => {
                Some(instruction.ip_rel_memory_address())
            }
            _ => Some(instruction.near_branch_target()).filter(|&it| it != 0),
        },
    };
    for used in factory.info(instruction).used_registers() {
        let Some(register) = tracked(used.register()) else {
            continue;
        };
        if writes(used.access()) {
            effect.writes.push(register);
        }
        if used.access() != OpAccess::Write {
            effect.reads.push(register);
        }
    }
    let address = access.iter().flat_map(|access| access.address.registers);
    for register in address.flatten() {
        if let Some(index) = effect.reads.iter().position(|&read| read == register) {
            effect.reads.remove(index);
        }
    }
    if instruction.is_call_near() || instruction.is_call_near_indirect() {
        use Register::*;
        let vectors = (0..32u32).map(|number| ZMM0 + number);
        let scratch = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11].into_iter();
        effect.writes = scratch.chain(vectors).filter_map(tracked).collect();
        // The callee may use its arguments for anything.
        effect.reads = [RDI, RSI, RDX, RCX]
            .into_iter()
            .filter_map(tracked)
            .collect();
    }
    effect
}

/// The last digit in the name of an FMA is the number of that operand.
fn addend(instruction: &Instruction) -> Option<effect::Register> {
    flops(instruction).filter(|it| it.kind.operation == Operation::Fma)?;
    let name = format!("{:?}", instruction.mnemonic());
    let digit = name.chars().rev().find_map(|it| it.to_digit(10));
    let operand = digit.unwrap_or(instruction.op_count()).checked_sub(1)?;
    tracked(instruction.try_op_register(operand).ok()?)
}

fn step(instruction: &Instruction) -> Option<Step> {
    let [own, other] = [0, 1].map(|operand| instruction.op_register(operand));
    let constant = instruction.try_immediate(1).ok();
    let (from, by) = match instruction.mnemonic() {
        _ if !own.is_gpr64() && !own.is_gpr32() => return None,
        Mnemonic::Inc => (own, 1),
        Mnemonic::Dec => (own, u64::MAX),
        Mnemonic::Add => (own, constant?),
        Mnemonic::Sub => (own, constant?.wrapping_neg()),
        Mnemonic::Mov | Mnemonic::Movsxd => (other, 0),
        Mnemonic::Lea if instruction.memory_index() == Register::None => (
            instruction.memory_base(),
            instruction.memory_displacement32() as i32 as u64,
        ),
        _ => return None,
    };
    Some(Step {
        from: tracked(from)?,
        by,
    })
}

/// The processor keeps the stack pointer out of dependency chains.
fn tracked(register: Register) -> Option<effect::Register> {
    let full = register.full_register();
    ((full.is_gpr() && full != Register::RSP) || full.is_zmm() || full.is_k())
        .then_some(effect::Register(full as u8))
}

fn access(decoded: &Decoded) -> Option<Access> {
    let operand = decoded.operands.first()?;
    let (memory, instruction) = (operand.memory, &decoded.instruction);
    let is_local = memory.base() == Register::RBP
        && memory.index() == Register::None
        && (memory.displacement() as i64) < 0;
    Some(Access {
        address: Address {
            registers: [memory.base(), memory.index()].map(tracked),
            scale: memory.scale(),
            displacement: memory.displacement(),
        },
        bytes: operand.bytes,
        lanes: match instruction.is_vsib() {
            true => memory_lanes(instruction, operand),
            false => 1,
        },
        loads: operand.loads,
        stores: operand.stores,
        on_stack: memory.base() == Register::RSP || is_local,
        is_masked: matches!(
            instruction.mnemonic(),
            Mnemonic::Vmaskmovps
                | Mnemonic::Vmaskmovpd
                | Mnemonic::Vpmaskmovd
                | Mnemonic::Vpmaskmovq
        ),
    })
}

fn class(instruction: &Instruction) -> Class {
    use Mnemonic::*;
    if let Some(flops) = flops(instruction) {
        return Class::Arithmetic(flops.kind);
    }
    match (instruction.mnemonic(), instruction.flow_control()) {
        (Syscall, _) => Class::SystemCall,
        (_, FlowControl::ConditionalBranch) => Class::Branch,
        (_, FlowControl::UnconditionalBranch | FlowControl::IndirectBranch) => Class::Jump,
        (_, FlowControl::Call | FlowControl::IndirectCall | FlowControl::Return) => Class::Call,
        (Pause, _) => Class::Pause,
        _ if instruction.is_string_instruction() && instruction.has_rep_prefix() => Class::String,
        _ if instruction.has_lock_prefix() => Class::Atomic,
        (Xchg, _) if instruction.op_kinds().any(|it| it == OpKind::Memory) => Class::Atomic,
        _ if instruction.condition_code() != iced_x86::ConditionCode::None => Class::Select,
        (Cmp | Test | Add | Sub | And | Inc | Dec, _) => Class::Fusable,
        (Mul | Imul | Mulx, _) => Class::IntegerMultiply,
        (Div | Idiv, _) => Class::IntegerDivide,
        (Mov | Movzx | Movsx | Movsxd | Push | Pop | Nop, _) => Class::Move,
        (Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchnta | Prefetchw, _) => Class::Prefetch,
        _ if uses_vectors(instruction) => vector_class(instruction),
        _ => Class::Integer,
    }
}

fn uses_vectors(instruction: &Instruction) -> bool {
    (0..instruction.op_count()).any(|operand| instruction.op_register(operand).is_vector_register())
}

fn vector_class(instruction: &Instruction) -> Class {
    const SHUFFLES: [&str; 11] = [
        "perm", "shuf", "unpck", "align", "insert", "extract", "pack", "pinsr", "pextr", "movhl",
        "movlh",
    ];
    const LOGIC: [&str; 6] = ["and", "or", "blend", "ternlog", "test", "comi"];
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    let name = name.strip_prefix('v').unwrap_or(&name);
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let loads = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    if has(&SHUFFLES) || (has(&["broadcast", "dup"]) && !loads) {
        Class::Shuffle
    } else if has(&["mov", "broadcast", "gather", "scatter"]) {
        Class::Move
    } else if has(&["cvt", "round", "rndscale"]) {
        Class::Convert
    } else if name.starts_with('p') && !has(&LOGIC) {
        Class::IntegerVector
    } else {
        Class::VectorLogic
    }
}
