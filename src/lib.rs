//! rprof places programs on a roofline.
//!
//! Data flows one way: `measure` and the probes fill a [`profile::Profile`], `model` judges it
//! and `report` shows it.

pub mod cli;
pub mod model;
pub mod profile;
pub mod report;
pub mod roofs;
