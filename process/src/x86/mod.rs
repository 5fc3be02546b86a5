//! What needs the registers of x86-64: running system calls in a target, and restarting its own.

mod inject;
mod restart;

pub use inject::Injector;
pub use restart::*;

pub const SYSCALL_BYTES: u64 = 2;
/// `cs` in a 64-bit program.
pub const USER_CODE_SEGMENT_64: u64 = 0x33;
