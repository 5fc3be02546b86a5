//! Holds the model of `rprof spmv --gpu` against published times. It needs no GPU.
//!
//! It fails if the A100 or the V100 misses a target.

mod data;
mod score;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use data::Data;
use score::{Predictions, Score};

const SHARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/gpu-spmv.json");
const WITH_TARGETS: [&str; 2] = ["A100", "V100"];

/// Fit the GPU model to measured times, and test it on other matrices
#[derive(Parser)]
struct Args {
    /// The times to fit
    #[arg(long, value_name = "FILE", default_value = SHARED)]
    fit: PathBuf,

    /// The matrices to predict [default: each fifth of the fit's groups, from the rest]
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,

    /// Also write {data set: {format: [microseconds for each test matrix]}}
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,

    /// Deals the groups into fifths
    #[arg(long, default_value_t = 1, conflicts_with = "test")]
    seed: u64,

    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let fit = Data::read(&args.fit)?;
    let test = args.test.as_deref().map(Data::read).transpose()?;
    let tested = test.as_ref().unwrap_or(&fit);
    println!(
        "| Data set | Matrices | Median error | Picks within 10% | Best single format | Errors by \
         format |\n|---|--:|--:|--:|--:|---|"
    );
    let (mut all, mut all_met) = (BTreeMap::<&str, Predictions>::new(), true);
    for name in fit.datasets.keys() {
        let predictions = match &test {
            Some(test) => score::predict(name, &fit, |_| true, test),
            None => score::cross_validate(name, &fit, args.seed),
        };
        let set = tested.datasets.get(name);
        match set.and_then(|set| Score::of(&predictions, tested, set)) {
            Some(score) => {
                println!("| {name} | {} |", cells(&score).join(" | "));
                all_met &= score.meets_targets() || !WITH_TARGETS.contains(&name.as_str());
            }
            None => println!("| {name} | 0 | - | - | - | no times to compare with |"),
        }
        all.insert(name, predictions);
    }
    println!(
        "\nOver matrices with a million nonzeros or more. The targets, for the A100 and the V100, \
         are an error of at most 10% and 90% of picks."
    );
    if let Some(path) = &args.predictions {
        let written = std::fs::write(path, serde_json::to_string(&all)?);
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::from(u8::from(!all_met)))
}

fn cells(score: &Score) -> [String; 5] {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let errors = score.errors.iter();
    let errors = errors.map(|(format, error)| format!("{format} {:.0}%", 100.0 * error));
    [
        score.matrices.to_string(),
        percent(score.error),
        percent(score.good_picks),
        percent(score.one_format),
        Vec::from_iter(errors).join(", "),
    ]
}
