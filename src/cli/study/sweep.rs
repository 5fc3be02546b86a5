//! `rprof sweep`

use std::ffi::OsString;

use super::design::{Design, Shared};
use super::run_design;
use crate::tools::study::{Kind, Parameter};

/// Vary a parameter, and follow each region as the problem outgrows each cache
///
/// Runs the program for each value, as in `rprof sweep --param n=1e3..1e8:x2 -- ./app {n}`. A run
/// that fails ends the study with its exit status, and the finished points are kept. `rprof report`
/// shows a saved study again.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The parameter and its values: a list, FIRST..LAST:+STEP or FIRST..LAST:xFACTOR
    #[arg(long, value_name = "NAME=VALUES")]
    param: Parameter,

    #[command(flatten)]
    shared: Shared,

    /// The program and its arguments, with {NAME} for the value and {{NAME}} for literal braces
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let design = Design {
        kind: Kind::Sweep,
        command: args.command,
        parameters: vec![args.param],
        ..Design::default()
    };
    run_design(design, &args.shared)
}
