//! The command line. Each command is one file with its `Args` and a `run` that returns the exit
//! status.

mod attach;
mod check;
mod completions;
mod destination;
mod diff;
mod doctor;
mod kernel;
pub mod limits;
mod markers;
mod measuring;
mod merge;
mod output;
mod probe;
mod report;
mod run;
mod schema;
mod spmv;
mod study;

use clap::{CommandFactory, Parser, Subcommand};
pub use output::print;

pub use crate::failure::{Failure, exit_status};
use crate::tools::gpu;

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
    Attach(attach::Args),
    Probe(probe::Args),
    Report(report::Args),
    Diff(diff::Args),
    Check(check::Args),
    Merge(merge::Args),
    Kernel(kernel::Args),
    Scale(study::scale::Args),
    Sweep(study::sweep::Args),
    Tune(study::tune::Args),
    Spmv(spmv::Args),
    Markers(markers::Args),
    Doctor(doctor::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    /// What `kernel` and `tune --kernel` measure
    #[command(hide = true, name = rprof_kernels::COMMAND)]
    KernelLoad(kernel::LoadArgs),
    /// What `spmv` measures
    #[command(hide = true, name = spmv::LOAD_COMMAND)]
    SpmvLoad(spmv::LoadArgs),
    /// Does the work of `--gpu` on the device
    #[command(hide = true, name = gpu::worker::COMMAND)]
    GpuWorker {
        number: u32,
    },
    /// Measures one run of a study
    #[cfg(target_arch = "x86_64")]
    #[command(hide = true, name = crate::tools::study::run::WORKER_COMMAND)]
    StudyRun(study::worker::Args),
    /// What the counters' self-check measures
    #[cfg(target_arch = "x86_64")]
    #[command(hide = true, name = crate::measure::counters::LOAD_COMMAND)]
    Load {
        description: String,
    },
}

impl Cli {
    pub fn run(self) -> anyhow::Result<u8> {
        match self.command {
            Command::Probe(args) => probe::run(args),
            Command::Run(args) => run::run(args),
            Command::Report(args) => report::run(args),
            Command::Diff(args) => diff::run(args),
            Command::Check(args) => check::run(args),
            Command::Schema(args) => schema::run(args),
            Command::Kernel(args) => kernel::run(args),
            Command::KernelLoad(args) => kernel::run_load(args),
            Command::Scale(args) => study::scale::run(args),
            Command::Sweep(args) => study::sweep::run(args),
            Command::Tune(args) => study::tune::run(args),
            #[cfg(target_arch = "x86_64")]
            Command::StudyRun(args) => study::worker::run(args),
            Command::Merge(args) => merge::run(args),
            Command::Completions(args) => completions::run(args, &Self::command()),
            Command::Spmv(args) => spmv::run(args),
            Command::SpmvLoad(args) => spmv::run_load(args),
            Command::GpuWorker { number } => gpu::worker::run(number),
            Command::Markers(args) => markers::run(args),
            Command::Attach(args) => attach::run(args),
            Command::Doctor(args) => doctor::run(args),
            #[cfg(target_arch = "x86_64")]
            Command::Load { description } => doctor::run_load(&description),
        }
    }
}
