//! Shows a profile. Apart from finding a terminal's [`Style`], everything here is pure.

mod cells;
mod grid;
mod heading;
mod json;
pub mod machine;
mod notes;
mod number;
mod plot;
mod selection;
mod style;
mod tables;
mod terminal;
mod text;

pub use json::add_analysis;
pub use selection::Selection;
pub use style::Style;
pub use terminal::{terminal, terminal_with};
pub use text::{inert, inert_lines};
