//! Roofs and sparse products on an NVIDIA GPU.
//!
//! [`probe`] measures a [`Device`] and calibrates the [`model`], which predicts each format's time
//! from the machine file alone. A [`Product`] is a matrix on the device, and [`trial`] times and
//! checks one. The driver, NVRTC and cuSPARSE are loaded at run time.
//!
//! This crate is internal to rprof: its API may change in any release.

pub mod checks;
mod cuda;
mod error;
mod format;
pub mod model;
mod probe;
mod product;
mod storage;
mod timing;
pub mod trial;
mod version;

pub use cuda::{Compiler, Description, Device, SOURCE, cusparse_version, devices};
pub use error::Error;
pub use format::{Block, Format, Kernel};
pub use probe::{driver_copy_gbytes_per_s, probe};
pub use product::Product;
pub use timing::Timing;
pub use version::Version;
