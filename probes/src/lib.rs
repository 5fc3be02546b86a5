//! Measures a machine's roofs.

mod lookup;
mod machine;

pub use lookup::roof_at;
pub use machine::*;
