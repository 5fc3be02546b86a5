//! Encodes the few instructions that make up most generated code. iced's encoder takes several times as long.

use iced_x86::{Code, Instruction, OpKind, Register};

const GS: u8 = 0x65;
const REX_W: u8 = 0x48;

/// Returns false, and adds nothing, for any other instruction.
pub fn encode_common(instruction: &Instruction, at: u64, bytes: &mut Vec<u8>) -> bool {
    let is_in_array = instruction.segment_prefix() == Register::GS
        && instruction.memory_base() == Register::None
        && instruction.memory_index() == Register::None;
    let mut in_array = |opcode: u8, field: u8| {
        let (rex, operands) = (REX_W | field >> 3 << 2, (field & 7) << 3 | 0b100);
        bytes.extend([GS, rex, opcode, operands, 0x25]);
        bytes.extend(instruction.memory_displacement32().to_le_bytes());
    };
    let number = |operand| instruction.op_register(operand).number() as u8;
    match instruction.code() {
        Code::Mov_r64_rm64 if is_in_array => in_array(0x8b, number(0)),
        Code::Mov_rm64_r64 if is_in_array => in_array(0x89, number(1)),
        Code::Add_rm64_imm8 if is_in_array => {
            in_array(0x83, 0);
            bytes.push(instruction.immediate8());
        }
        Code::Mov_r64_imm64 => {
            bytes.extend([REX_W | number(0) >> 3, 0xb8 | number(0) & 7]);
            bytes.extend(instruction.immediate64().to_le_bytes());
        }
        Code::Jmp_rel32_64 => return branch(&[0xe9], instruction, at, bytes),
        code if code.is_jcc_near() && instruction.op0_kind() == OpKind::NearBranch64 => {
            // iced lists the conditions in the order of their encodings, after `None`.
            let condition = code.condition_code() as u8 - 1;
            return branch(&[0x0f, 0x80 | condition], instruction, at, bytes);
        }
        _ => return false,
    }
    true
}

fn branch(opcode: &[u8], instruction: &Instruction, at: u64, bytes: &mut Vec<u8>) -> bool {
    let end = at + opcode.len() as u64 + 4;
    let distance = i32::try_from(instruction.near_branch64().wrapping_sub(end) as i64);
    let add = |distance: i32| bytes.extend(opcode.iter().chain(&distance.to_le_bytes()));
    distance.map(add).is_ok()
}

#[cfg(test)]
mod tests {
    use iced_x86::Encoder;

    use super::*;
    use crate::x86::emit::in_array;

    #[test]
    fn each_is_encoded_as_iced_would() {
        const AT: u64 = 0x7000_0000_0000;
        let registers = (0..16u32).map(|number| Register::RAX + number);
        let with_register = registers.flat_map(|it| {
            [
                Instruction::with2(Code::Mov_r64_rm64, it, in_array(0x1234)),
                Instruction::with2(Code::Mov_rm64_r64, in_array(8), it),
                Instruction::with2(Code::Mov_r64_imm64, it, 0x1122_3344_5566_7788_u64),
            ]
        });
        let is_near = |it: &Code| it.is_jcc_near() || it.is_jmp_near();
        let jumps = Code::values().filter(|it| is_near(it) && format!("{it:?}").ends_with("32_64"));
        let jumps =
            jumps.flat_map(|it| [AT - 99, AT + 9].map(|to| Instruction::with_branch(it, to)));
        let add = Instruction::with2(Code::Add_rm64_imm8, in_array(0x10_0000), -3);
        let all = Vec::from_iter(with_register.chain(jumps).chain([add]).map(Result::unwrap));
        assert_eq!(all.len(), 16 * 3 + 17 * 2 + 1);
        for instruction in all {
            let (mut bytes, mut encoder) = (Vec::new(), Encoder::new(64));
            assert!(encode_common(&instruction, AT, &mut bytes));
            encoder.encode(&instruction, AT).unwrap();
            assert_eq!(bytes, encoder.take_buffer(), "{instruction:?}");
        }
        let far = Instruction::with_branch(Code::Jmp_rel32_64, AT + (1 << 32)).unwrap();
        assert!(!encode_common(&far, AT, &mut Vec::new()));
    }
}
