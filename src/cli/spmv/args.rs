//! The options of `rprof spmv`.

use std::path::PathBuf;

use crate::cli::measuring::Common;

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
    pub(super) matrix: PathBuf,

    /// How many threads share each product, up to one for each usable CPU
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub(super) threads: u16,

    /// Use NVIDIA GPU number N, or the first. With --machine and without that GPU, only predict
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "0")]
    #[arg(value_parser = crate::tools::gpu::number)]
    #[arg(conflicts_with_all = ["threads", "backend", "events", "no_cache_model", "scope"])]
    pub(super) gpu: Option<u32>,

    #[command(flatten)]
    pub(super) common: Common,
}
