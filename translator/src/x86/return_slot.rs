//! Follows the place of a return address through a block. If nothing can have changed it, the
//! return needs no check.

use iced_x86::{Code, Register};

use super::block::{Block, End};
use super::instruction::Decoded;

/// A store that is any wider is a save of the processor's state, whose size varies.
const WIDEST_STORE: u32 = 64;

impl Block {
    /// A word is `distance` bytes above the stack pointer as the block starts. Returns how far it is
    /// before the block's last jump, call or return, unless that is unknown or it may have changed.
    pub fn follow_slot(&self, distance: i64) -> Option<i64> {
        let body = &self.instructions[..self.body_len()];
        body.iter()
            .try_fold(distance, |distance, it| it.follow_slot(distance))
    }

    /// What that last instruction adds to the stack pointer.
    pub fn stack_change_at_end(&self) -> i64 {
        let last = self
            .instructions
            .last()
            .filter(|_| self.end != End::FallsThrough);
        last.map_or(0, |it| it.instruction.stack_pointer_increment().into())
    }
}

impl Decoded {
    fn follow_slot(&self, distance: i64) -> Option<i64> {
        let instruction = &self.instruction;
        let increment = i64::from(instruction.stack_pointer_increment());
        let misses_slot = self.operands.iter().filter(|it| it.stores).all(|it| {
            let (memory, start) = (it.memory, i64::from(it.memory.displacement() as i32));
            (memory.segment(), memory.base(), memory.index())
                == (Register::SS, Register::RSP, Register::None)
                && it.bytes <= WIDEST_STORE
                && increment <= 0
                && (start >= distance + 8 || start + i64::from(it.bytes) <= distance)
        });
        let change = match instruction.code() {
            _ if !self.written.contains(Register::RSP) => 0,
            Code::Add_rm64_imm8 | Code::Add_rm64_imm32 => instruction.immediate(1) as i64,
            Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 => -(instruction.immediate(1) as i64),
            Code::Push_r64 | Code::Pop_r64 if instruction.op0_register() != Register::RSP => {
                increment
            }
            _ => return None,
        };
        // Below the stack pointer, the next call may overwrite it.
        Some(distance - change).filter(|&it| misses_slot && it >= 0)
    }
}
