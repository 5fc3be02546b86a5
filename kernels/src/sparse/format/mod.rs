//! The formats. Each is one or two [`Pass`]es over a thread's rows.
//!
//! All passes share one scheme. Rows are taken in groups; a group's loop makes some number of
//! trips; each trip consumes a fixed count of values and column indices. Indices count from the
//! lowest column of a panel of [`PANEL`] rows, so that 16 bits often hold them.

mod cursor;
mod layout;
mod options;
mod pass;
mod product;
mod rows;
mod sizes;
mod slices;
mod store;
mod sweep;
mod tiles;
mod triplets;
mod writer;

pub use layout::{Block, Format, Layout};
pub use options::Options;
pub(super) use pass::{Pass, Shape};
pub(super) use product::partition;
pub use product::{Input, Product};
pub(super) use sizes::PANEL;
pub(super) use store::fits_16_bits;
