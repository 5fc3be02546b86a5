//! Studies: one program measured at many settings, by `rprof tune`, `scale` and `sweep`.
//!
//! The runner fills a [`Study`], `findings` judges it and `report` shows it.

pub mod findings;
mod parameter;
mod point;
pub mod report;
#[cfg(target_arch = "x86_64")]
pub mod run;
mod saved;
pub mod search;
mod template;

pub use parameter::{Parameter, values};
pub use point::{Point, RunFailure, Timed};
pub use saved::{Ending, Kind, Study, Track};
pub use template::{Template, words};

/// For each parameter, the index of one of its values.
pub type Setting = Vec<usize>;

/// How many CPUs this process may use, by its affinity and its cgroup's quota.
pub fn cpus() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}
