//! Recognises restartable sequences. The kernel aborts one by its address, so a translation of it
//! would be preempted unnoticed and corrupt the program's per-CPU data.

use std::fs::File;
use std::os::unix::fs::FileExt;

use iced_x86::{Code, Instruction, OpKind};

use super::block::{Block, Untranslatable};

/// The size and alignment of `struct rseq_cs`.
const DESCRIPTOR_BYTES: u64 = 32;
/// How far a sequence may start from the block that announces it.
const REACH: u64 = 256;

/// Refuses a block that stores the address of a descriptor for code beside it.
pub fn refuse(block: Block, memory: &File) -> Result<Block, Untranslatable> {
    let near = block.start.0.saturating_sub(REACH)..block.next().0.saturating_add(REACH);
    let describes_code_here = |address: u64| {
        let mut head = [[0; 8]; 2];
        address.is_multiple_of(DESCRIPTOR_BYTES)
            && memory
                .read_exact_at(head.as_flattened_mut(), address)
                .is_ok()
            && matches!(head.map(u64::from_le_bytes), [version_and_flags, start]
                if version_and_flags & !(7 << 32) == 0 && near.contains(&start))
    };
    let announces = block.instructions.windows(2).any(|pair| {
        stored_address(&pair[0].instruction, &pair[1].instruction).is_some_and(describes_code_here)
    });
    if announces {
        Err(Untranslatable::RestartableSequence)
    } else {
        Ok(block)
    }
}

/// ```text
/// lea rax, [rip + descriptor]
/// mov [rseq_cs], rax
/// ```
fn stored_address(lea: &Instruction, store: &Instruction) -> Option<u64> {
    (lea.code() == Code::Lea_r64_m
        && lea.is_ip_rel_memory_operand()
        && store.code() == Code::Mov_rm64_r64
        && store.op0_kind() == OpKind::Memory
        && store.op1_register() == lea.op0_register())
    .then(|| lea.ip_rel_memory_address())
}
