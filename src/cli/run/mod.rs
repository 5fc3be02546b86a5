//! `rprof run`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use crate::report::Selection;

/// Run a program and place it on this machine's roofline
///
/// Counts the floating-point work and the memory traffic of the whole program and of each marked
/// region, saves them as a profile and prints a report on standard error. The program runs once,
/// and keeps its input, output, terminal and signals. rprof exits with the program's status, or
/// with 125 if it fails itself, 126 if the program cannot be executed and 127 if it is not found.
#[derive(Debug, clap::Args)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Args {
    /// Save the profile as FILE, keeping an earlier one as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "rprof.json")]
    output: PathBuf,

    /// How to measure
    #[arg(long, value_enum, default_value_t = Backend::Auto)]
    backend: Backend,

    /// Run the program twice, for the best figures: natively for time, then traced for the rest
    ///
    /// Its effects on files happen twice. The second run's output is discarded. Standard input is
    /// replayed if it is a file or a pipe of up to 1 GiB, but not if it is a terminal.
    #[arg(long, conflicts_with_all = ["delay", "duration"])]
    twice: bool,

    /// Count FLOPs and L1 bytes alone, with no cache simulation
    #[arg(long)]
    no_cache_model: bool,

    /// What a region covers [default: its process if the main thread opened it, else its thread]
    #[arg(long, value_enum)]
    scope: Option<Scope>,

    /// Let the program run natively for this many seconds first
    #[arg(long, value_name = "S", value_parser = seconds)]
    delay: Option<Duration>,

    /// Measure for this many seconds, then let the program run on natively
    #[arg(long, value_name = "S", value_parser = positive_seconds)]
    duration: Option<Duration>,

    /// Take roofs and cache geometry from FILE: a profile, a file from `rprof probe -o`, or TOML
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,

    /// Measure the roofs anew instead of using the cached ones
    #[arg(long, conflicts_with = "machine")]
    reprobe: bool,

    #[command(flatten)]
    selection: Selection,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Backend {
    /// The best one that works here
    Auto,
    /// Binary translation, which needs no hardware counters
    Instrument,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scope {
    /// The thread that opened it
    Thread,
    /// Every thread of the process
    Process,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    parsed.ok_or_else(|| "give a number of seconds, such as 2.5".into())
}

fn positive_seconds(text: &str) -> Result<Duration, String> {
    seconds(text).and_then(|length| {
        if length.is_zero() {
            Err("it must be more than 0".into())
        } else {
            Ok(length)
        }
    })
}

#[cfg(not(target_arch = "x86_64"))]
pub fn run(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!(
        "this machine is {}, and rprof measures only on x86-64. Run the program there; `rprof report` shows its profile anywhere.",
        std::env::consts::ARCH
    )
}

#[cfg(target_arch = "x86_64")]
pub use supported::run;

#[cfg(target_arch = "x86_64")]
mod supported;
