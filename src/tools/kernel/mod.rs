//! The reference kernels, as rprof lists and profiles them.

mod annotate;
mod list;

pub use annotate::annotate;
pub use list::{describe, list};
