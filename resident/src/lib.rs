//! What rprof leaves inside a profiled program: small freestanding runtimes, and the memory that
//! it shares with them.
//!
//! The runtimes are C because they must keep off the vector registers, which stable Rust cannot
//! promise. Their structures are declared once, in Rust, with [`layout!`].
//!
//! This crate is internal to rprof: its API may change in any release.

pub mod build;
mod clock;
pub mod futex;
mod labels;
mod layout;
mod memory;

pub use clock::Clock;
pub use labels::Labels;
pub use layout::{Shared, U32, U64};
pub use memory::SharedMemory;
