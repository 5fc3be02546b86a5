//! The loops that move data.

use iced_x86::code_asm::*;

use super::in_core::{ACCUMULATORS, use_registers};
use super::parts::Parts;
use super::vector::{self, CONSTANT, Emitted};
use crate::kernel::{Pattern, Precision, Prefetch, Stream};
use crate::work::{LINE, PAGE};

/// One flat loop that wraps without a branch. An inner loop would mispredict its exit on every
/// pass, which in L1 is every few hundred cycles.
pub fn stream(parts: &mut Parts, kernel: Stream) -> Emitted {
    let array_bytes = kernel.array_bytes();
    use_registers(parts, kernel.isa, ACCUMULATORS)?;
    parts.before.mov(r8, array_bytes)?;
    parts.before.add(r8, rsi)?;
    parts.before.mov(rax, rsi)?;

    let asm = &mut parts.body;
    let mut padding = kernel.padding_mix().iter().cycle().enumerate();
    for way in 0..kernel.ways {
        for step in 0..kernel.unroll() {
            let offset = way * kernel.way_bytes() + step * kernel.stride;
            let element = |array: u64| rax + (offset + array * array_bytes);
            if offset.is_multiple_of(LINE) {
                prefetch(asm, kernel, element)?;
            }
            match (kernel.pattern, kernel.streaming) {
                (Pattern::Update, true) => streaming_update(asm, kernel, step, element(0))?,
                _ => access(asm, kernel, element)?,
            }
            for (index, &op) in padding.by_ref().take(kernel.padding as usize) {
                let register = 1 + index % ACCUMULATORS;
                vector::operate(asm, kernel.isa, Precision::F64, op, register)?;
            }
        }
    }
    asm.add(rax, (kernel.unroll() * kernel.stride) as i32)?;
    asm.cmp(rax, r8)?;
    asm.cmove(rax, rsi)?;
    if kernel.streaming {
        parts.after.sfence()?;
    }
    parts.after.mov(rax, rcx)
}

/// Array 0 is the one that is written.
fn access(
    asm: &mut CodeAssembler,
    kernel: Stream,
    element: impl Fn(u64) -> AsmMemoryOperand,
) -> Emitted {
    const VALUE: usize = ACCUMULATORS + 1;
    let Stream { isa, pattern, .. } = kernel;
    if pattern == Pattern::Store {
        return vector::store(asm, isa, kernel.streaming, element(0), CONSTANT);
    }
    vector::load(asm, isa, VALUE, element(pattern.arrays() - 1))?;
    if pattern == Pattern::Triad {
        vector::scale_and_add(asm, isa, VALUE, element(1))?;
    }
    match pattern {
        Pattern::Load => Ok(()),
        _ => vector::store(asm, isa, kernel.streaming, element(0), VALUE),
    }
}

/// Loads all of a line before storing any of it. A streaming store evicts its line, which the next
/// load would then fetch again.
fn streaming_update(
    asm: &mut CodeAssembler,
    kernel: Stream,
    step: u64,
    element: AsmMemoryOperand,
) -> Emitted {
    let pieces = (LINE / kernel.stride).clamp(1, kernel.unroll());
    if !step.is_multiple_of(pieces) {
        return Ok(());
    }
    let pieces = (0..pieces).map(|piece| (15 - piece as usize, element + piece * kernel.stride));
    for (register, address) in pieces.clone() {
        vector::load(asm, kernel.isa, register, address)?;
    }
    for (register, address) in pieces {
        vector::store(asm, kernel.isa, true, address, register)?;
    }
    Ok(())
}

fn prefetch(
    asm: &mut CodeAssembler,
    kernel: Stream,
    element: impl Fn(u64) -> AsmMemoryOperand,
) -> Emitted {
    // Fetching what streaming stores overwrite would bring back the write-allocate.
    let first = u64::from(kernel.streaming && kernel.pattern != Pattern::Update);
    for array in first..kernel.pattern.arrays() {
        match kernel.prefetch {
            Some(Prefetch::Near) => asm.prefetcht0(element(array) + 16 * LINE)?,
            Some(Prefetch::Far) => asm.prefetcht1(element(array) + PAGE)?,
            None => {}
        }
    }
    Ok(())
}

/// Copies the first `copied` of `bytes` to their end.
pub fn string_copy(parts: &mut Parts, bytes: u64, copied: u64) -> Emitted {
    parts.before.mov(r8, rsi)?;
    let asm = &mut parts.body;
    asm.mov(r9, rdi)?;
    asm.mov(rsi, r8)?;
    asm.mov(rdi, bytes - copied)?;
    asm.add(rdi, rsi)?;
    asm.mov(rcx, copied)?;
    asm.rep().movsb()?;
    asm.mov(rdi, r9)
}

/// Offsets come from `x = 5x + c` modulo a power of two, which for an odd number of lines `c`
/// visits every line once a period. So the buffer needs no pointers laid out in it.
pub fn scatter(parts: &mut Parts, bytes: u64, chained: bool, loads: u64) -> Emitted {
    const INCREMENT: u64 = 0x9e_3779 * LINE;
    parts.before.mov(r8, bytes - LINE)?;
    parts.before.xor(eax, eax)?;
    // A zero that the CPU cannot tell from any other value.
    parts.before.mov(r9, r8)?;
    parts.before.and(r9, 1)?;
    for _ in 0..loads {
        let asm = &mut parts.body;
        asm.lea(rcx, rcx + rcx * 4 + INCREMENT)?;
        asm.mov(rdx, rcx)?;
        asm.and(rdx, r8)?;
        if chained {
            asm.add(rdx, rsi)?;
            asm.and(rax, r9)?;
            asm.add(rax, rdx)?;
            asm.mov(rax, ptr(rax))?;
        } else {
            asm.mov(rax, ptr(rsi + rdx))?;
        }
    }
    parts.after.mov(rax, rcx)
}
