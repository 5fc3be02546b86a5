//! `rprof run`, on a machine that it can measure.

use std::io::Write;

use super::{Args, Backend, Scope};
use crate::cli::Failure;
use crate::measure::{self, Options, Program, ProgramError};
use crate::profile::{self, Machine, Output, Profile, Warning};
use crate::report::{self, Style};
use crate::{model, roofs};

pub fn run(args: Args) -> anyhow::Result<u8> {
    profile_program(&args).map_err(|error| {
        let code = match error.downcast_ref() {
            Some(ProgramError::NotFound { .. }) => Failure::NOT_FOUND,
            Some(ProgramError::CannotExecute { .. }) => Failure::CANNOT_EXECUTE,
            _ => return error,
        };
        Failure {
            code,
            message: error.to_string(),
        }
        .into()
    })
}

fn profile_program(args: &Args) -> anyhow::Result<u8> {
    // Whatever can fail is tried before the program runs, quickest first.
    let program = Program::find(args.command.clone())?;
    let output = Output::claim_keeping_old(&args.output)?;
    match args.backend {
        Backend::Auto | Backend::Instrument => measure::check_can_trace(&program)?,
    }
    let (machine, warnings) = machine(args)?;
    let complete = |mut profile: Profile| {
        profile.warnings.extend(model::time_warnings(&profile));
        profile.warnings.extend(warnings.iter().cloned());
        profile
    };

    let mut save_partial = |profile| {
        if !output.is_stream() {
            // A failure will show when the whole profile is saved.
            let _ = output.save(&complete(profile));
        }
    };
    // A second Ctrl-C or SIGTERM must not come between the program's end and the save.
    let signals = measure::Signals::take_over()?;
    let (profile, status) =
        measure::measure(&program, &options(args), &machine, &mut save_partial)?;
    let profile = complete(profile);
    let saved = output.save(&profile);
    drop(signals);
    let mut text = format!(
        "\n{}",
        report::terminal_with(&profile, &args.selection, &Style::for_stderr())
    );
    if saved.is_ok() && !output.is_stream() {
        text += &format!(
            "\nSaved as {}\n",
            report::inert(&args.output.to_string_lossy())
        );
    }
    // The terminal may have hung up.
    let _ = anstream::stderr().write_all(text.as_bytes());
    saved?;
    Ok(status)
}

fn machine(args: &Args) -> anyhow::Result<(Machine, Vec<Warning>)> {
    let Some(path) = &args.machine else {
        let (machine, mut warnings) = roofs::cached_or_probe(args.reprobe)?;
        // The report shows the machine's own caveats.
        warnings.retain(|warning| {
            machine
                .caveats
                .iter()
                .all(|caveat| caveat.kind != warning.kind)
        });
        return Ok((machine, warnings));
    };
    let mut machine = profile::read_machine(path)?;
    if machine.caches.is_empty() {
        machine.caches = rprof_probes::local_caches()?;
    }
    Ok((machine, Vec::new()))
}

fn options(args: &Args) -> Options {
    Options {
        twice: args.twice,
        cache_model: !args.no_cache_model,
        scope: match args.scope {
            None => measure::Scope::Auto,
            Some(Scope::Thread) => measure::Scope::Thread,
            Some(Scope::Process) => measure::Scope::Process,
        },
        delay: args.delay.unwrap_or_default(),
        duration: args.duration,
    }
}
