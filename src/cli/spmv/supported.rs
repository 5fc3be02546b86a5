//! `rprof spmv`, on a machine that it can measure.

use anyhow::{Context, bail, ensure};
use rprof_kernels::host;
use rprof_kernels::sparse::Trial;

use super::args::{Args, LOAD_COMMAND};
use crate::cli::measuring::OwnRun;
use crate::failure::Failure;
use crate::measure::Load;
use crate::tools::handover;
use crate::tools::spmv::input::{Input, free_bytes};
use crate::tools::spmv::{calibration, input, results};

pub fn run(args: Args) -> anyhow::Result<u8> {
    let (threads, cpus) = (usize::from(args.threads), host().cpus.len());
    if threads > cpus {
        bail!(Failure::usage(format!(
            "--threads {threads} is more than the usable CPUs. Give at most {cpus}"
        )));
    }
    let Input {
        matrix,
        summary,
        warnings,
    } = input::load(&args.matrix)?;
    let mut run = OwnRun::prepare(&args.common)?;
    let (calibration, warning) =
        calibration::cached_or_measure(&run.machine, threads, args.common.reprobe)?;
    run.warnings.extend(warnings.into_iter().chain(warning));

    // The measured process holds a copy of the matrix, x, and scratch for building.
    let copy = 12 * summary.entries + 24 * summary.rows + 12 * summary.cols;
    let room = (free_bytes() / 10 * 9).saturating_sub(copy);
    let predictions = calibration.predict(&matrix, room);
    let trial = Trial::new(&calibration, &predictions, &matrix, room);
    ensure!(
        !trial.candidates.is_empty(),
        "no format of this matrix fits in the memory that is free"
    );
    let (_kept_open, path) = handover::send(matrix).context("cannot hand over the matrix")?;
    let arguments = |trial: &Trial| -> anyhow::Result<_> {
        let trial = serde_json::to_string(trial)?;
        Ok(vec![LOAD_COMMAND.into(), (&path).into(), trial.into()])
    };
    // Times need many rounds, of which tracing needs only one.
    let load = Load::watch();
    let timed = run.time(arguments(&trial)?)?;
    load.warn(&mut run.warnings);
    run.profile(arguments(&trial.for_counting())?, |profile| {
        let name = args.matrix.to_string_lossy();
        profile.command = vec!["rprof".into(), "spmv".into(), name.into()];
        (profile.command).extend((threads > 1).then(|| format!("--threads={threads}")));
        results::annotate(profile, summary, &predictions, &trial, &timed);
        Ok(())
    })
}
