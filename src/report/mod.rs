//! Shows a profile.

mod text;

pub use text::{inert, inert_lines};
