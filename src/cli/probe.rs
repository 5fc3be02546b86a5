//! `rprof probe`

use std::path::PathBuf;

use rprof_probes::{Error, Options};

use super::output::print;
use crate::failure::Failure;
use crate::launcher::{FileName, Placement, host};
use crate::profile::{FORMAT, Output};
use crate::report::Style;
use crate::tools::gpu;
use crate::{profile, report, roofs};

/// Measure this machine's roofs and ceilings
///
/// Takes about ten seconds, on the CPUs that this process may use. Unless --threads is given, the
/// results are cached and `rprof run` judges programs against them.
/// Under mpirun or srun, one rank measures each node; in the name after -o, %h is the host.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Measure with 1 to N threads [default: all that this process may use]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    threads: Option<u32>,

    /// Measure only the roofs, in under three seconds
    #[arg(long)]
    quick: bool,

    /// Measure NVIDIA GPU number N, or the first, and calibrate `rprof spmv --gpu` for it
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "0")]
    #[arg(value_parser = gpu::number, conflicts_with_all = ["threads", "quick", "machine"])]
    gpu: Option<u32>,

    /// Also save the machine as JSON, for --machine
    #[arg(short, long, value_name = "FILE")]
    #[arg(value_parser = crate::cli::destination::json_path())]
    output: Option<PathBuf>,

    /// Measure nothing, and show the machine in FILE: a profile, a file from -o, or TOML
    #[arg(long, value_name = "FILE", conflicts_with_all = ["threads", "quick"])]
    machine: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let placement = Placement::of_this_process();
    // Ranks that probed at once would each find a part of the node's roofs.
    if placement.is_some_and(|placement| !placement.is_first_on_node()) {
        return Ok(0);
    }
    let _turn = placement.map(roofs::Turn::wait_for);
    let rank = placement.map_or(0, |placement| placement.rank).to_string();
    let path = (args.output).map(|path| FileName::new(&path).fill(&rank, &host()));
    let output = path.map(Output::claim).transpose()?;
    let (machine, warnings) = match (args.machine, args.gpu) {
        (Some(path), _) => (profile::read_machine(path)?, Vec::new()),
        (_, Some(number)) => gpu::Gpu::open(number)?.machine(true)?,
        _ => roofs::probe(Options {
            quick: args.quick,
            threads: args.threads,
        })
        .map_err(as_usage_error)?,
    };
    if let Some(output) = &output {
        output.save(&serde_json::json!({ "format": FORMAT, "machine": machine }))?;
    }
    // Tables after the JSON would spoil `-o /dev/stdout` for its reader.
    if output.is_some_and(|output| output.is_stream()) {
        let warnings = report::machine::warnings(&machine, &warnings, &Style::for_stderr());
        anstream::eprint!("{warnings}");
    } else {
        let style = Style::for_stdout();
        let text = report::machine::terminal(&machine, &style);
        print(&(text + &report::machine::warnings(&machine, &warnings, &style)))?;
    }
    Ok(0)
}

fn as_usage_error(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(threads @ Error::Threads { .. }) => anyhow::Error::new(Failure {
            code: Failure::USAGE,
            message: threads.to_string(),
        }),
        _ => error,
    }
}
