//! `rprof run`, on a machine that it can measure.

use std::io::Write;

use super::Args;
use crate::cli::Failure;
use crate::cli::measuring::{Backend, Choice, usage};
use crate::measure::{self, Options, Program, ProgramError};
use crate::profile::Output;
use crate::report::Style;

pub fn run(args: Args) -> anyhow::Result<u8> {
    profile_program(&args).map_err(with_program_status)
}

/// Gives the status that a shell would, if the error is that a program cannot be run.
pub fn with_program_status(error: anyhow::Error) -> anyhow::Error {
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
}

fn profile_program(args: &Args) -> anyhow::Result<u8> {
    let common = &args.common;
    let twice = args.twice || common.backend == Backend::Both;
    if twice && (args.delay.is_some() || args.duration.is_some()) {
        return Err(usage(
            "--backend both runs the whole program twice, so it takes no --delay or --duration",
        ));
    } else if twice && common.backend == Backend::Counters {
        return Err(usage(
            "counters need one run. Leave out --twice, or use --backend both",
        ));
    }
    // Whatever can fail is tried before the program runs, quickest first.
    let program = Program::find(args.command.clone())?;
    let events = common.events()?;
    let output = Output::claim_keeping_old(&common.output)?;
    measure::check_can_trace(&program)?;
    let mut choice = Choice::new(common.backend, events, args.twice)?;
    let (machine, warnings) = common.machine()?;
    choice.measure_idle_traffic();
    let options = Options {
        twice,
        delay: args.delay.unwrap_or_default(),
        duration: args.duration,
        ..common.options(&choice)
    };

    let mut save_partial = |profile| common.save_partial(&output, profile, &warnings);
    // A second Ctrl-C or SIGTERM must not come between the program's end and the save.
    let signals = measure::Signals::take_over()?;
    let (profile, status) = measure::measure(&program, &options, &machine, &mut save_partial)?;
    let (text, saved) = common.save(&output, profile, &warnings, &choice, &Style::for_stderr());
    drop(signals);
    // The terminal may have hung up.
    let _ = anstream::stderr().write_all(format!("\n{text}").as_bytes());
    saved?;
    Ok(status)
}
