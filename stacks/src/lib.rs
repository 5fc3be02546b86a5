//! Reads a process's call stacks: unwind rules, Python's frames and the names of generated code.
//!
//! The translator walks stacks inside the target, which is a hundred times faster than stopping it.
//! So this crate hands out rules and offsets, which unwinding libraries and py-spy keep to
//! themselves. [`Reader::walk`] applies them from outside.
//!
//! This crate is internal to rprof: its API may change in any release.

mod elf;
mod jit;
mod memory;
mod python;
mod reader;
mod rules;
mod walk;

use std::sync::Arc;

pub use jit::JitFunction;
pub use python::{PythonLayout, PythonLine};
pub use reader::{Files, Findings, Reader};
use rprof_process::maps::Module;
pub use rules::{Base, Rule};
pub use walk::Registers;

#[derive(Clone, Debug)]
pub enum Frame {
    /// For a caller, the address is inside its call instruction.
    Native {
        module: Arc<Module>,
        address: u64,
        is_interpreter: bool,
    },
    Python(Arc<PythonLine>),
}
