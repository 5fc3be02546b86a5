//! The options of `rprof run`.

use std::ffi::OsString;
use std::time::Duration;

use crate::cli::measuring::{Common, positive_seconds, seconds};

/// Run a program and place it on this machine's roofline
///
/// Counts the floating-point work and the memory traffic of the whole program and of each marked
/// region, saves them as a profile and prints a report on standard error. The program runs once,
/// and keeps its input, output, terminal and signals. rprof exits with the program's status, or
/// with 125 if it fails itself, 126 if the program cannot be executed and 127 if it is not found.
///
/// Under mpirun or srun, each rank saves a profile of its own for `rprof merge`. In the name after
/// -o, %r is the rank and %h the host; a name without %r gets the rank before its extension.
#[derive(Debug, clap::Args)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Args {
    #[command(flatten)]
    pub(super) common: Common,

    /// Run the program twice, for the best figures: natively for time, then traced for the rest
    ///
    /// Its effects on files happen twice. The second run's output is discarded. Standard input is
    /// replayed if it is a file or a pipe of up to 1 GiB, but not if it is a terminal.
    #[arg(long, conflicts_with_all = ["delay", "duration"])]
    pub(super) twice: bool,

    /// Let the program run natively for this many seconds first
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub(super) delay: Option<Duration>,

    /// Measure for this many seconds, then let the program run on natively
    #[arg(long, value_name = "S", value_parser = positive_seconds)]
    pub(super) duration: Option<Duration>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub(super) command: Vec<OsString>,
}
