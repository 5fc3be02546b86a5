//! Sparse matrices: reading and generating them, their formats, and a model of each format's time.
//!
//! A [`Matrix`] comes from [`market`] or a [`Generator`]. A [`Layout`] is a format with its
//! parameters, and a [`Product`] is a matrix stored in one. [`model`] predicts their times.

pub mod blocks;
pub mod fit;
mod format;
pub mod generate;
mod kernel;
pub mod market;
mod matrix;
pub mod model;
mod pace;
pub mod reuse;
mod sort;
mod trial;

pub use format::{Block, Format, Input, Layout, Options, Product};
pub use generate::{Generator, GeneratorError};
pub use kernel::Spmv;
pub use matrix::{Matrix, TooLarge, check_size, x_at};
pub use trial::{Candidate, PACE_REGION, Trial};
