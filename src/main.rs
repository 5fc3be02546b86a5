use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use rprof::cli::{Cli, exit_status, limits};
use rprof::report::printable_lines;

#[global_allocator]
static ALLOCATOR: limits::Allocator = limits::Allocator;

fn main() -> ExitCode {
    rprof_process::survive_file_size_limit();
    // clap ends the process itself on bad usage, with status 2.
    ExitCode::from(Cli::parse().run().unwrap_or_else(|error| {
        let cause = printable_lines(&format!("{error:#}"));
        let message = format!("rprof: {cause}{}\n", limits::remedy(&cause));
        // One write, since MPI ranks share stderr. If it is closed, the status is all that is said.
        let _ = std::io::stderr().write_all(message.as_bytes());
        exit_status(&error)
    }))
}
