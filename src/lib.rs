//! rprof places programs on a roofline.
//!
//! Data flows one way: `measure` and the probes fill a [`profile::Profile`], `model` judges it
//! and `report` shows it.
//!
//! This crate is internal to rprof: its API may change in any release.

#[cfg(target_arch = "x86_64")]
pub mod cache;
pub mod cli;
pub mod compare;
mod failure;
pub mod launcher;
#[cfg(target_arch = "x86_64")]
pub mod measure;
pub mod model;
mod parallel;
pub mod profile;
pub mod report;
pub mod roofs;
pub mod tools;
mod words;
