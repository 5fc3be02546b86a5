//! The command line. Each command is one file with its `Args` and a `run` that returns the exit
//! status.

mod exit;
mod markers;
mod probe;
mod report;
mod run;

use std::io::{ErrorKind, Write};

use anyhow::Context;
use clap::{Parser, Subcommand};

pub use exit::{Failure, exit_status};

/// A roofline profiler that needs neither root nor hardware counters
#[derive(Debug, Parser)]
#[command(name = "rprof", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Args),
    Probe(probe::Args),
    Report(report::Args),
    Markers(markers::Args),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<u8> {
        match self.command {
            Command::Probe(args) => probe::run(args),
            Command::Run(args) => run::run(args),
            Command::Report(args) => report::run(args),
            Command::Markers(args) => markers::run(args),
        }
    }
}

/// Writes to stdout. Unlike `print!`, it does not panic when the reader has gone, as `head` does.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
