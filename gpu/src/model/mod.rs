//! Predicts the time of each format on a GPU, from a machine file and no device.
//!
//! [`Statistics`] describe the rows, [`Work`] counts a kernel's causes of time from them, and
//! [`Prices`] turn that into seconds. The calibration fits the prices on the device.

mod calibration;
mod predict;
mod prices;
mod size;
mod statistics;
mod work;

pub(crate) use calibration::calibrate;
pub use predict::{Model, Prediction, Skip, Unusable};
pub use prices::{Prices, Sample};
pub use size::Size;
pub use statistics::{Gather, MOST_DIAGONALS, Statistics};
pub use work::Work;

/// Raised whenever a change to the kernels or the model makes saved prices wrong.
pub const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hardware {
    /// Of the last cache.
    pub cache_bytes: f64,
    /// Of the device's memory.
    pub gbytes_per_s: f64,
}
