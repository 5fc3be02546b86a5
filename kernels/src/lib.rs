//! Reference kernels and sparse formats, each of which declares its FLOPs and bytes.
//!
//! ```
//! use rprof_kernels::{Plan, Request};
//!
//! let request = Request { size: Some(1000), repeats: Some(1), ..Request::new("triad") };
//! let declared = Plan::new(&request)?.run()?;
//! assert_eq!(declared[0].cost.flops, 2000);
//! # Ok::<(), rprof_kernels::Error>(())
//! ```
//!
//! A [`Kernel`] has a space of [`Parameter`]s, and its variants are points in it. A [`Plan`] runs
//! variants inside markers and checks their results. Nothing here measures.
//!
//! This crate is internal to rprof: its API may change in any release.

mod dgemm;
mod dgemv;
mod dot;
mod elimination;
mod fft;
mod frame;
mod lbmhd;
mod plan;
mod registry;
mod run;
pub mod simd;
pub mod sparse;
mod stencil;
mod stream;

pub use elimination::eliminate;
pub use frame::*;
pub use plan::{COMMAND, Plan, Request, Variant, variants};
pub use registry::{KERNELS, find};
pub use run::Declared;
