//! `rprof spmv`, and the hidden command that it measures.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

mod calibration;
mod gpu;
mod input;
mod results;
#[cfg(target_arch = "x86_64")]
mod supported;

use std::path::PathBuf;

use anyhow::Context;
use rprof_kernels::sparse::Trial;

use super::handover;
use super::measuring::Common;

pub const LOAD_COMMAND: &str = "spmv-load";

/// Predict, pick and measure the best format for a sparse matrix
///
/// Predicts the time of y = A x in CSR, COO, ELL, DIA, HYB, BCSR and SELL-C-sigma from the matrix's
/// structure, and in blocks of rows with different formats, and picks the fastest. Then it measures
/// them all, checks their results, and shows predicted against measured times. The first use on a
/// machine takes some seconds to calibrate the model, and --reprobe does that anew.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A Matrix Market file (.mtx, .mtx.gz, .tar.gz, or - for standard input), or a generator
    ///
    /// The generators are stencil:SIDE,POINTS, banded:ROWS,DIAGONALS, block:ROWS,SIDE,
    /// power-law:ROWS,MEAN_LENGTH, random:ROWS,LENGTH, mixed:ROWS,LENGTH and dense:ROWS. The last
    /// number can be left out, and the name alone gives a matrix that is larger than the caches.
    matrix: PathBuf,

    /// How many threads share each product, up to one for each usable CPU
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    threads: u16,

    /// Use NVIDIA GPU number N, or the first. With --machine and without that GPU, only predict
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "0")]
    #[arg(value_parser = super::gpu::number)]
    #[arg(conflicts_with_all = ["threads", "backend", "events", "no_cache_model", "scope"])]
    gpu: Option<u32>,

    #[command(flatten)]
    common: Common,
}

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
