//! The kernels in x86-64 machine code, assembled at run time so that no compiler has a say.
//!
//! A routine gets its iteration count in `rdi`, its buffer in `rsi`, the address of a vector of
//! constants in `rdx`, and in `rcx` a position, which it returns in `rax` for the next call.

mod cpuid;
mod hazards;
mod in_core;
mod memory;
mod parts;
mod routine;
mod vector;

pub use cpuid::processor;
pub use routine::Routine;
