//! The options of every command that measures.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use crate::report::Selection;

#[derive(Debug, clap::Args)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Common {
    /// Save the profile as FILE, keeping an earlier one as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "rprof.json")]
    #[arg(value_parser = crate::cli::destination::json_path())]
    pub output: PathBuf,

    /// How to measure
    #[arg(long, value_enum, default_value_t = Backend::Auto)]
    pub backend: Backend,

    /// Count the events of the set in FILE instead of the built-in set for this CPU
    #[arg(long, value_name = "FILE")]
    pub(super) events: Option<PathBuf>,

    /// Count FLOPs and L1 bytes alone, with no cache simulation
    #[arg(long)]
    pub(super) no_cache_model: bool,

    /// Repeat the cache model's random choices of an earlier run, whose profile has N in
    /// `cache_model.seed` [default: a new one]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u32>,

    /// What a region covers; only for `run` and `attach` [default: its process if the main thread
    /// opened it, else its thread]
    #[arg(long, value_enum)]
    pub(super) scope: Option<Scope>,

    /// Take roofs and cache geometry from FILE: a profile, a file from `rprof probe -o`, or TOML
    #[arg(long, value_name = "FILE")]
    pub machine: Option<PathBuf>,

    /// Measure the roofs anew instead of using the cached ones
    #[arg(long, conflicts_with = "machine")]
    pub reprobe: bool,

    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// Counters if they pass their self-check, otherwise the translator
    Auto,
    /// Hardware counters, in one native run; fails if they cannot be trusted
    Counters,
    /// Binary translation, which needs no hardware counters
    Instrument,
    /// A run with each, for the best figures of both; only for `run`
    Both,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum Scope {
    /// The thread that opened it
    Thread,
    /// Every thread of the process
    Process,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    parsed.ok_or_else(|| "give a number of seconds, such as 2.5".into())
}

pub fn positive_seconds(text: &str) -> Result<Duration, String> {
    seconds(text).and_then(|length| {
        if length.is_zero() {
            Err("it must be more than 0".into())
        } else {
            Ok(length)
        }
    })
}
