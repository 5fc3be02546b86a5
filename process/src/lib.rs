//! Launches, follows and attaches to Linux processes. It decodes no instruction.
//!
//! A [`Program`] is forked as a [`HeldChild`] child, and a [`Follower`] then meets each of its threads.
//! A process that is already running is [`Halted`] instead.
//!
//! This crate is internal to rprof: its API may change in any release.

mod descriptors;
mod follower;
mod halted;
mod launch;
pub mod leak_check;
pub mod maps;
mod privileges;
pub mod proc;
mod program;
pub mod ptrace;
mod relay;
mod signals;
#[cfg(target_arch = "x86_64")]
pub mod x86;

pub use descriptors::RaisedLimit;
pub use follower::{Change, Follower};
pub use halted::{Halted, PATIENCE};
pub use launch::{HeldChild, Streams};
pub use maps::Mapping;
pub use privileges::{Privileges, is_refusal};
pub use program::{Program, ProgramError};
pub use ptrace::{ExecHook, Start};
pub use relay::Relay;
pub use signals::{Received, Signals, is_ignored, survive_file_size_limit};
