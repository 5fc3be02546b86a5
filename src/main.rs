use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use rprof::cli::{Cli, exit_status};
use rprof::report::inert_lines;

/// Translating makes many small allocations while the program waits.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // clap ends the process itself on bad usage, with status 2.
    ExitCode::from(Cli::parse().run().unwrap_or_else(|error| {
        let message = inert_lines(&format!("{error:#}"));
        // With stderr closed too, the status is all that can be said.
        let _ = writeln!(std::io::stderr(), "rprof: {message}");
        exit_status(&error)
    }))
}
