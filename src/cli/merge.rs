//! `rprof merge`

use std::path::PathBuf;

use super::output::{print, say};
use crate::failure::Failure;
use crate::profile::Output;
use crate::profile::merge::merge;
use crate::report::{self, Selection, Style, Surroundings};

/// Join the profiles of a job's ranks into one
///
/// Takes the profiles that `mpirun rprof run` or `srun rprof run` wrote. Sums their work and
/// traffic, takes the longest time, and shows how both are spread over the ranks. Rows are judged
/// against the roofs for the busy cores of a node, times the nodes.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A profile for each rank
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Save the joined profile as FILE, keeping an earlier one as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = "rprof.json")]
    #[arg(value_parser = crate::cli::destination::json_path())]
    output: PathBuf,

    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let name = report::printable(&args.output.to_string_lossy());
    let output = Output::claim_keeping_old(&args.output)?;
    if let Ok(real) = args.output.canonicalize()
        && !output.is_stream()
        && (args.files.iter()).any(|file| file.canonicalize().is_ok_and(|file| file == real))
    {
        let message = format!(
            "{name} is both an input and the output; leave it out, or choose another file with -o"
        );
        return Err(Failure::usage(message).into());
    }
    let profile = merge(&args.files)?;
    output.save(&profile)?;
    let text = |around, style| report::summary(&profile, &args.selection, around, &style);
    // A report after the JSON would spoil `-o /dev/stdout` for its reader.
    if output.is_stream() {
        say(&text(Surroundings::default(), Style::for_stderr()));
    } else {
        let around = Surroundings {
            file: Some(&args.output.to_string_lossy()),
            footer: &format!("Saved as {name}\n"),
        };
        print(&text(around, Style::for_stdout()))?;
    }
    Ok(0)
}
