//! All that is specific to x86-64: decoding, generated code, registers.

mod affine;
pub mod block;
mod body;
mod builder;
pub mod catalog;
mod effects;
pub mod emit;
mod encode;
mod flops;
mod groups;
mod instruction;
mod operands;
pub mod prices;
mod probes;
pub mod recover;
mod return_slot;
pub mod routines;
pub mod rseq;
mod sampling;
#[cfg(test)]
mod tests;
pub mod trips;
pub mod unit;

/// Whether user code may set its own GS base, which Linux allows from 5.9.
pub fn has_wrgsbase() -> bool {
    const HWCAP2_FSGSBASE: u64 = 2;
    // SAFETY: only reads the auxiliary vector.
    unsafe { libc::getauxval(libc::AT_HWCAP2) & HWCAP2_FSGSBASE != 0 }
}

pub use effects::disassemble;
