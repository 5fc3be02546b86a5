//! `rprof spmv`, and the hidden command that it measures.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod args;
mod gpu;
#[cfg(target_arch = "x86_64")]
mod supported;

use std::path::PathBuf;

use anyhow::Context;
pub use args::{Args, LOAD_COMMAND};
use rprof_kernels::sparse::Trial;

use crate::tools::handover;

#[derive(Debug, clap::Args)]
pub struct LoadArgs {
    matrix: PathBuf,
    /// As JSON
    trial: String,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    match args.gpu {
        Some(number) => gpu::run(&args, number),
        #[cfg(target_arch = "x86_64")]
        None => supported::run(args),
        #[cfg(not(target_arch = "x86_64"))]
        None => super::measuring::unsupported(),
    }
}

pub fn run_load(args: LoadArgs) -> anyhow::Result<u8> {
    let trial: Trial = serde_json::from_str(&args.trial).context("cannot read the trial")?;
    let matrix = handover::receive(&args.matrix).context("cannot take over the matrix")?;
    trial.run(&matrix)?;
    Ok(0)
}
