//! What the benchmarks share.
#![allow(dead_code)] // Each benchmark uses a part.

pub mod runner;

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use rprof::profile::{self, Machine};

/// Those of `workloads.c`.
pub const WORKLOADS: [&str; 7] = [
    "triad-l1",
    "triad-dram",
    "stencil",
    "spmv",
    "matmul",
    "libm",
    "dgemm",
];

/// A full probe, and the wall time that it took.
pub fn probe() -> Result<(Machine, f64)> {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("machine.json");
    let began = Instant::now();
    let mut rprof = Command::new(env!("CARGO_BIN_EXE_rprof"));
    rprof.env("XDG_CACHE_HOME", directory.path());
    let output = rprof.args(["probe", "-o"]).arg(&file).output()?;
    let seconds = began.elapsed().as_secs_f64();
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "rprof probe failed: {errors}");
    Ok((profile::read_machine(file)?, seconds))
}

pub fn shared_matrices() -> Vec<String> {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/matrices");
    let Ok(entries) = std::fs::read_dir(directory) else {
        println!("Skipped: the matrices in ../shared/data/matrices are missing.\n");
        return Vec::new();
    };
    let files = entries
        .flatten()
        .filter(|it| it.file_name().to_string_lossy().contains(".mtx"));
    let mut paths = Vec::from_iter(files.map(|it| it.path().display().to_string()));
    paths.sort();
    paths
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The lowest, the median and the highest.
pub fn range(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
    let values = sorted(values);
    let (lowest, highest) = (values[0], values[values.len() - 1]);
    [lowest, median(values), highest]
}

/// The median between the ends of its 95% confidence interval, whatever the distribution. The
/// number of values below the true median is binomial, which gives the ranks of the ends.
pub fn median_interval(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
    let values = sorted(values);
    let count = values.len() as f64;
    let outside = ((count - 1.96 * count.sqrt() - 1.0) / 2.0).max(0.0) as usize;
    let (low, high) = (values[outside], values[values.len() - 1 - outside]);
    [low, median(values), high]
}
