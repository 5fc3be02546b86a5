//! `rprof spmv --gpu`

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use rprof_gpu::Description;
use rprof_gpu::model::{Model, Prediction};
use rprof_kernels::sparse::Matrix;

use super::args::Args;
use crate::cli::output::{print, say};
use crate::failure::Failure;
use crate::profile::{FORMAT, Machine, Output, Profile, Warning};
use crate::report::Style;
use crate::tools::gpu::Gpu;
use crate::tools::handover;
use crate::tools::spmv::gpu_results::{CUSPARSE, Outcome};
use crate::tools::spmv::input::{Input, free_bytes};
use crate::tools::spmv::{gpu_results, input};
use crate::{profile, report};

/// The GPU to predict for, and the device if this computer has it.
struct Target {
    machine: Machine,
    device: Option<Gpu>,
    warnings: Vec<Warning>,
}

pub fn run(args: &Args, number: u32) -> Result<u8> {
    let started_at = SystemTime::now().duration_since(UNIX_EPOCH).ok();
    // What is quick to refuse comes before a long read, and the read before a calibration.
    let given = args
        .common
        .machine
        .as_deref()
        .map(|path| given(path, number));
    let given = given.transpose()?;
    if given.is_none() {
        Description::of(number).map_err(|error| no_gpu(number, &error))?;
    }
    let input = input::load(&args.matrix)?;
    let output = Output::claim_keeping_old(&args.common.output)?;
    let target = given.map_or_else(|| measured(number, args.common.reprobe), Ok)?;

    let (mut profile, status) = profile(target, input)?;
    profile.started_at = started_at.map(|it| it.as_secs());
    let (matrix, gpu) = (args.matrix.to_string_lossy(), format!("--gpu={number}"));
    profile.command = vec!["rprof".into(), "spmv".into(), matrix.into(), gpu];

    let saved = output.save_profile(&profile);
    let report = |style| report::terminal_with(&profile, &args.common.selection, &style) + "\n";
    if output.is_stream() {
        say(&report(Style::for_stderr()));
    } else {
        let name = report::printable(&output.path().to_string_lossy());
        let last_line = saved.is_ok().then(|| format!("Saved as {name}\n"));
        print(&(report(Style::for_stdout()) + &last_line.unwrap_or_default()))?;
    }
    saved?;
    Ok(status)
}

fn no_gpu(number: u32, error: &rprof_gpu::Error) -> anyhow::Error {
    let step = match error.is_absence() {
        true => ". To predict without it, give --machine FILE, from `rprof probe --gpu -o FILE`",
        false => "",
    };
    anyhow::anyhow!("cannot use GPU {number}: {error}{step}")
}

fn measured(number: u32, anew: bool) -> Result<Target> {
    let mut device = Gpu::open(number)?;
    let (machine, warnings) = device.machine(anew)?;
    Ok(Target {
        machine,
        device: Some(device),
        warnings,
    })
}

/// Times from one kind of GPU would say nothing of predictions for another.
fn given(path: &Path, number: u32) -> Result<Target> {
    let machine = profile::read_machine(path)?;
    if let Err(why) = Model::of(&machine) {
        bail!(
            "cannot predict from {}: {why}. Make a file with `rprof probe --gpu -o FILE`",
            path.display()
        );
    }
    let device = match Description::of(number) {
        Ok(here) if Some(&here.name) == machine.cpu.as_ref() => Ok(Gpu::open(number)?),
        Ok(here) => Err(format!(
            "GPU {number} is of another kind, the {}",
            here.name
        )),
        Err(error @ rprof_gpu::Error::NoSuchDevice { .. }) => return Err(no_gpu(number, &error)),
        Err(error) => Err(error.to_string()),
    };
    let warning = device.as_ref().err().map(|why| {
        let message = format!("All times are predictions. Nothing was measured, since {why}.");
        Warning::new("not-measured", message)
    });
    Ok(Target {
        machine,
        device: device.ok(),
        warnings: Vec::from_iter(warning),
    })
}

/// With the exit status, which tells a script if a kernel of rprof's failed.
fn profile(mut target: Target, input: Input) -> Result<(Profile, u8)> {
    let model = Model::of(&target.machine).context("cannot predict")?;
    let room = match &mut target.device {
        // Each format is built on the host first.
        Some(device) => device.free_bytes()?.min(free_bytes()),
        None => model.memory_bytes,
    };
    let predictions = model.predict(&input.matrix, room);
    if predictions.iter().all(|it| it.seconds.is_err()) {
        let room = report::number::bytes(room as f64);
        bail!("no format of this matrix fits in the {room} of device memory that is free");
    }
    let outcomes = outcomes(target.device.as_mut(), input.matrix, predictions)?;
    let mut profile = Profile {
        format: FORMAT,
        machine: target.machine,
        matrix: Some(input.summary),
        warnings: [input.warnings, target.warnings].concat(),
        ..Profile::default()
    };
    gpu_results::fill(&mut profile, &outcomes, model.hardware.cache_bytes);
    let mut own = outcomes.iter().filter(|it| it.prediction.name != CUSPARSE);
    let has_failed = own.any(|it| matches!(it.timing, Some(Err(_))));
    let status = if has_failed { Failure::OWN } else { 0 };
    profile.exit_code = Some(status.into());
    Ok((profile, status))
}

fn outcomes(
    device: Option<&mut Gpu>,
    matrix: Matrix,
    all: Vec<Prediction>,
) -> Result<Vec<Outcome>> {
    let outcome = |prediction| Outcome {
        prediction,
        timing: None,
    };
    let mut outcomes = Vec::from_iter(all.into_iter().map(outcome));
    let Some(device) = device else {
        return Ok(outcomes);
    };
    let (_kept_open, path) = handover::send(matrix).context("cannot hand over the matrix")?;
    for it in outcomes
        .iter_mut()
        .filter(|it| it.prediction.seconds.is_ok())
    {
        it.timing = Some(device.time(&path, &it.prediction.blocks));
    }
    let cusparse = device.time_cusparse(&path).transpose();
    outcomes.extend(cusparse.map(|timing| Outcome::of_cusparse(&outcomes[0].prediction, timing)));
    Ok(outcomes)
}
