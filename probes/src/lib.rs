//! Measures a machine's roofs.

mod machine;

pub use machine::*;
