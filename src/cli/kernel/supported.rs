//! `rprof kernel`, on a machine that it can measure.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, bail};
use rprof_kernels::{Declared, Plan, Request};

use crate::cli::measuring::{Backend, Choice, Common};
use crate::cli::print;
use crate::measure::{self, Program};
use crate::profile::{Declaration, KernelRun, Output, Profile};
use crate::report::Style;

pub fn profile(request: &Request, plan: &Plan, common: &Common) -> anyhow::Result<u8> {
    let declarations = tempfile::NamedTempFile::new()
        .context("cannot make a temporary file. Set TMPDIR to a writable directory")?;
    let program = load(request, plan, declarations.path())?;
    let events = common.events()?;
    let output = Output::claim_keeping_old(&common.output)?;
    measure::check_can_trace(&program)?;
    let mut choice = Choice::new(common.backend, events, false)?;
    let (machine, warnings) = common.machine()?;
    choice.measure_idle_traffic();
    let mut options = common.options(&choice);
    options.repeatable = true;
    options.twice = options.counters.is_none() || common.backend == Backend::Both;

    let signals = measure::Signals::take_over()?;
    // Figures are worth keeping only once the kernel has checked its result.
    let (mut profile, status) = measure::measure(&program, &options, &machine, &mut drop)?;
    match status {
        0 => {}
        129.. => return stopped(status),
        _ => bail!("the kernel failed, so no profile was saved"),
    }
    let declared = std::fs::read(declarations.path())?;
    let declared: Vec<Declared> =
        serde_json::from_slice(&declared).context("cannot read what the kernel declared")?;
    annotate(&mut profile, request, plan, &declared);

    let style = match output.is_stream() {
        true => Style::for_stderr(),
        false => Style::for_stdout(),
    };
    let (text, saved) = common.save(&output, profile, &warnings, &choice, &style);
    drop(signals);
    match output.is_stream() {
        true => drop(anstream::stderr().write_all(text.as_bytes())),
        false => print(&text)?,
    }
    saved.map(|()| 0)
}

fn stopped(status: u8) -> anyhow::Result<u8> {
    let message = format!(
        "signal {} ended the kernel, so no profile was saved",
        status - 128
    );
    Err(crate::cli::Failure {
        code: status,
        message,
    }
    .into())
}

/// rprof itself, running the hidden command.
fn load(request: &Request, plan: &Plan, declarations: &Path) -> anyhow::Result<Program> {
    let request = Request {
        size: Some(plan.size),
        ..request.clone()
    };
    let rprof = std::env::current_exe().context("cannot find rprof's own program")?;
    let mut words: Vec<OsString> = vec![rprof.into()];
    words.extend(request.arguments().into_iter().map(OsString::from));
    words.extend(["--declare".into(), declarations.into()]);
    Ok(Program::find(words)?)
}

fn annotate(profile: &mut Profile, request: &Request, plan: &Plan, declared: &[Declared]) {
    profile.command = vec!["rprof".into(), "kernel".into()];
    profile.command.extend(request.arguments().split_off(1));
    // They would mix the variants with each other, and with the filling and checking of data.
    profile.functions.clear();
    profile.loops.clear();

    let mut declared: Vec<_> = declared.iter().collect();
    let phases = plan.kernel.phases();
    let position = |d: &&Declared| phases.iter().position(|&p| Some(p) == d.phase.as_deref());
    declared.sort_by_key(position);
    if plan.is_ladder {
        let ladders = declared.chunk_by(|a, b| a.phase == b.phase);
        let ids = |steps: &[&Declared]| steps.iter().map(|step| step.region.clone()).collect();
        profile.paths = ladders.map(ids).collect();
    }
    let declaration = |declared: &Declared| {
        let variant = plan.variants.get(declared.variant)?;
        Some(Declaration {
            region: declared.region.clone(),
            variant: variant.name.into(),
            parameters: variant.settings.0.clone(),
            repeats: declared.repeats,
            flops: declared.cost.flops,
            bytes: declared.cost.bytes,
            pattern: declared.cost.pattern.clone(),
        })
    };
    profile.kernel = Some(KernelRun {
        name: plan.kernel.name().into(),
        size: plan.size as u64,
        working_set_bytes: plan.memory() as u64,
        cold: plan.cold,
        declared: declared.into_iter().filter_map(declaration).collect(),
    });
}
