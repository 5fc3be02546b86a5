//! The hidden subcommand that measures one run of a study, and prints no report.

use std::ffi::OsString;

use rprof_process::Program;

use crate::cli::measuring::{Backend, Choice, Common};
use crate::cli::run::with_program_status;
use crate::measure::{self, Options};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,

    #[arg(long)]
    time_only: bool,

    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    measure_run(args).map_err(with_program_status)
}

fn measure_run(args: Args) -> anyhow::Result<u8> {
    let common = &args.common;
    let program = Program::find(args.command)?;
    let (machine, _) = common.machine()?;
    let mut choice = match args.time_only {
        true => Choice::default(),
        false => Choice::new(common.backend, None, false)?,
    };
    choice.measure_idle_traffic();
    let options = common.options(&choice);
    // The native run of the two shows whether the traced one did the work that the study times.
    let twice = options.counters.is_none() || common.backend == Backend::Both;
    let options = Options {
        time_only: args.time_only,
        twice: twice && !args.time_only,
        ..options
    };
    let (mut profile, status) = measure::measure(&program, &options, &machine, &mut drop)?;
    (profile.functions, profile.loops) = (Vec::new(), Vec::new());
    std::fs::write(&common.output, serde_json::to_vec(&profile)?)?;
    Ok(status)
}
