//! The loops that touch no memory.

use iced_x86::code_asm::*;

use super::parts::Parts;
use super::vector::{self, CONSTANT, Emitted};
use crate::kernel::{Arithmetic, Isa, Op, Precision};

/// Enough for two units with a latency of six cycles.
pub const ACCUMULATORS: usize = 12;

/// Fills the constant's register and the `count` after it, and cleans up on the way out.
pub fn use_registers(parts: &mut Parts, isa: Isa, count: usize) -> Emitted {
    for register in CONSTANT..=count {
        vector::load_constant(&mut parts.before, isa, register)?;
    }
    vector::leave(&mut parts.after, isa)
}

pub fn arithmetic(parts: &mut Parts, kernel: Arithmetic) -> Emitted {
    let accumulators = kernel.accumulators();
    use_registers(parts, kernel.isa, accumulators)?;
    for (index, op) in kernel.operations().enumerate() {
        let register = 1 + index % accumulators;
        vector::operate(&mut parts.body, kernel.isa, kernel.precision, op, register)?;
    }
    Ok(())
}

/// The addend is a register, because Golden Cove folds chains of small immediates. With under one
/// operation a cycle, the chain sets the pace even on a core with one vector unit.
pub fn clock(parts: &mut Parts, isa: Isa, op: Op, cycles: u64) -> Emitted {
    use_registers(parts, isa, ACCUMULATORS)?;
    for cycle in 0..cycles as usize {
        parts.body.add(rax, rdx)?;
        if let register @ 1.. = cycle % ACCUMULATORS {
            vector::operate(&mut parts.body, isa, Precision::F64, op, register)?;
        }
    }
    Ok(())
}

/// Intel multiplies on port 1, for which 512-bit operations do not compete.
pub fn dense_clock(parts: &mut Parts, cycles: u64) -> Emitted {
    use_registers(parts, Isa::Avx512, ACCUMULATORS)?;
    let mut registers = (1..=ACCUMULATORS).cycle();
    for _ in 0..cycles / 3 {
        parts.body.imul_2(eax, edx)?;
        for register in registers.by_ref().take(5) {
            vector::operate(
                &mut parts.body,
                Isa::Avx512,
                Precision::F64,
                Op::Fma,
                register,
            )?;
        }
    }
    Ok(())
}

/// NOPs need no execution unit. Additions keep them apart, since Zen 4 fuses neighbouring ones.
pub fn issue(parts: &mut Parts, instructions: u64) -> Emitted {
    let targets = [eax, ecx, esi, r8d, r9d, r10d, r11d].into_iter().cycle();
    // The loop's own decrement and jump are two of the instructions.
    for target in targets.take(instructions as usize / 2 - 1) {
        parts.body.add(target, edx)?;
        // One-byte NOPs would be too dense for the micro-op cache.
        parts.body.nops_with_size(4)?;
    }
    Ok(())
}

/// The tile configuration follows the vector of constants, which every row of a tile repeats.
pub fn tiles(parts: &mut Parts, precision: Precision) -> Emitted {
    parts.before.ldtilecfg(ptr(rdx + 64))?;
    parts.before.xor(eax, eax)?;
    for tile in [tmm4, tmm5, tmm6, tmm7] {
        parts.before.tileloadd(tile, ptr(rdx + rax * 1))?;
    }
    for (sum, left, right) in [
        (tmm0, tmm4, tmm6),
        (tmm1, tmm4, tmm7),
        (tmm2, tmm5, tmm6),
        (tmm3, tmm5, tmm7),
    ] {
        match precision {
            Precision::F16 => parts.body.tdpfp16ps(sum, left, right)?,
            _ => parts.body.tdpbf16ps(sum, left, right)?,
        }
    }
    parts.after.tilerelease()
}
