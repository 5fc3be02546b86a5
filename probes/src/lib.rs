//! Measures a machine's roofs and ceilings.
//!
//! ```no_run
//! let machine = rprof_probes::probe(rprof_probes::Options::default(), &mut |_done| {})?;
//! println!("{:?} GFLOP/s on one thread", machine.compute_roof("f64", 1));
//! # Ok::<(), rprof_probes::Error>(())
//! ```
//!
//! `system` says what may be used, `plan` lists the trials, `run` times them on pinned threads
//! and `summary` turns the timings into a [`Machine`].
//!
//! This crate is internal to rprof: its API may change in any release.

mod error;
pub mod kernel;
mod penalty;
mod plan;
mod probe;
mod processor;
mod run;
mod setup;
mod summary;
mod system;
#[cfg(not(target_arch = "x86_64"))]
mod unsupported;
mod work;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use arch::{Routine, processor};
pub use error::Error;
pub use kernel::Kernel;
pub use penalty::Hazard;
pub use probe::{Local, free_memory, kernels, local, probe};
pub use processor::Processor;
pub use rprof_machine::*;
pub use setup::Options;
pub use summary::{UNDER_LOAD, best_of, limit_doubt_to};
pub use system::load::Ticks;
pub use system::thread::{allowed_cpus, confine_to, cpu_time as thread_cpu_time};
pub use system::{cpulist, identity, topology};
#[cfg(not(target_arch = "x86_64"))]
use unsupported as arch;
#[cfg(target_arch = "x86_64")]
use x86 as arch;
