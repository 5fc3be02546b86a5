//! `rprof run`, on a machine that it can measure.

use rprof_process::{Program, ProgramError, Signals};

use super::args::Args;
use super::launch::Launcher;
use super::rank::{Destination, RankRun};
use crate::cli::measuring::{Backend, Choice};
use crate::cli::output::say;
use crate::failure::Failure;
use crate::launcher::Placement;
use crate::measure::{self, Options};
use crate::profile::Output;
use crate::report::Style;
use crate::roofs::Turn;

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

fn runs_twice(args: &Args, placement: Option<Placement>) -> anyhow::Result<bool> {
    let twice = args.twice || args.common.backend == Backend::Both;
    let refusal = if !twice {
        return Ok(false);
    } else if args.delay.is_some() || args.duration.is_some() {
        "--backend both runs the whole program twice, so it takes no --delay or --duration"
    } else if args.common.backend == Backend::Counters {
        "counters need one run. Leave out --twice, or use --backend both"
    } else if placement.is_some() {
        "a launched rank cannot run twice. Leave out --twice and --backend both, or on one node \
         use `rprof run --twice -- mpirun ...`"
    } else {
        return Ok(true);
    };
    Err(Failure::usage(refusal).into())
}

fn profile_program(args: &Args) -> anyhow::Result<u8> {
    let (common, placement) = (&args.common, Placement::of_this_process());
    let twice = runs_twice(args, placement)?;
    // Whatever can fail is tried before the program runs, quickest first.
    let program = Program::find(args.command.clone())?;
    let events = common.events()?;
    let destination = Destination::new(&common.output, placement)?;
    let output = Output::claim_keeping_old(&destination.path)?;
    measure::check_can_trace(&program)?;
    let launcher = Launcher::of(&args.command);
    say(&launcher.notice().unwrap_or_default());

    let turn = placement.map(Turn::wait_for);
    let mut choice = Choice::new(common.backend, events, args.twice)?;
    let (node, warnings) = common.machine_in(turn.as_ref())?;
    if placement.is_some_and(|placement| !placement.is_first_on_node()) {
        choice.leave_node_traffic();
    }
    choice.measure_idle_traffic();
    drop(turn);

    let rank = placement.map(|placement| RankRun::new(placement, node.clone()));
    let machine = rank.as_ref().map_or(node, RankRun::machine);
    let options = Options {
        twice,
        delay: args.delay.unwrap_or_default(),
        duration: args.duration,
        ..common.options(&choice)
    };
    let label = |profile| match &rank {
        Some(rank) => rank.label(profile),
        None => launcher.label(profile, options.counters.is_some()),
    };

    let mut save_partial = |profile| common.save_partial(&output, label(profile), &warnings);
    // A second Ctrl-C or SIGTERM must not come between the program's end and the save.
    let signals = Signals::take_over()?;
    let (profile, status) = measure::measure(&program, &options, &machine, &mut save_partial)?;
    let style = Style::for_stderr();
    let (report, saved) = common.save(&output, label(profile), &warnings, &choice, &style);
    drop(signals);
    match placement.filter(|placement| placement.size != Some(1)) {
        Some(placement) if saved.is_ok() => say(&destination.summary(placement)),
        Some(_) => {}
        None => say(&format!("\n{report}")),
    }
    saved.map(|()| status)
}
