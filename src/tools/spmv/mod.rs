//! Sparse products: the matrix, the calibrated model, and the results of a trial.

pub mod calibration;
pub mod gpu_results;
pub mod input;
pub mod results;
