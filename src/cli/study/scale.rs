//! `rprof scale`

use std::ffi::OsString;

use super::design::{Design, Shared, as_text};
use super::run_design;
use crate::launcher;
use crate::model::scaling::Shape;
use crate::tools::study::{Kind, Parameter, cpus, values};

const THREAD_VARIABLES: [&str; 9] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "JULIA_NUM_THREADS",
    "GOMAXPROCS",
];

/// Vary the thread count, fit Amdahl's or Gustafson's law, and say what limits each region
///
/// Runs the program for each count, with {threads} filled in and with OMP_NUM_THREADS and its like
/// set. Where {threads} follows a launcher such as mpirun, no variable is set. A run that fails ends
/// the study with its exit status, and the finished points are kept. `rprof report` shows a saved
/// study again.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The thread counts, as in 1,2,4 or 1..64:x2 [default: up to the number of CPUs]
    #[arg(long, value_name = "LIST", value_parser = thread_counts)]
    threads: Option<Counts>,

    /// The program's work grows in proportion to its threads: fit Gustafson's law
    #[arg(long)]
    weak: bool,

    /// The cost that grows with the threads, in Amdahl's law
    #[arg(long, value_enum, default_value_t = Overhead::Auto, conflicts_with = "weak")]
    overhead: Overhead,

    #[command(flatten)]
    shared: Shared,

    /// The program and its arguments, with {threads} for the count if it takes one
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Clone, Debug)]
struct Counts(Vec<u32>);

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Overhead {
    /// Either kind, if it fits significantly better than none
    Auto,
    /// The plain law
    None,
    /// In proportion to the threads
    Linear,
    /// In proportion to their logarithm
    Log,
}

fn thread_counts(list: &str) -> Result<Counts, String> {
    let count = |value: &String| {
        let count = value.parse().ok().filter(|&count: &u32| count > 0);
        count.ok_or(format!("{value} is not a whole number above 0"))
    };
    let counts = values(list)?.iter().map(count).collect::<Result<_, _>>();
    counts.map(Counts)
}

/// Every count on a small machine, so that there are enough for a fit.
fn default_counts(cpus: u32) -> Vec<u32> {
    let is_wanted = |count: &u32| cpus <= 8 || count.is_power_of_two() || *count == cpus;
    (1..=cpus).filter(is_wanted).collect()
}

/// Each of `n` ranks must not start `n` threads too.
fn counts_ranks(command: &[OsString]) -> bool {
    let words = as_text(command);
    launcher::position_in(&words)
        .is_some_and(|at| words[at..].iter().any(|it| it.contains("{threads}")))
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let mut counts = (args.threads).map_or_else(|| default_counts(cpus()), |counts| counts.0);
    counts.sort_unstable();
    counts.dedup();
    let laws = match args.overhead {
        _ if args.weak => vec![Shape::Gustafson],
        Overhead::Auto => vec![Shape::Amdahl, Shape::AmdahlLinear, Shape::AmdahlLog],
        Overhead::None => vec![Shape::Amdahl],
        Overhead::Linear => vec![Shape::AmdahlLinear],
        Overhead::Log => vec![Shape::AmdahlLog],
    };
    let design = Design {
        kind: Kind::Scale,
        parameters: vec![Parameter {
            name: "threads".into(),
            values: counts.iter().map(u32::to_string).collect(),
        }],
        variables: match counts_ranks(&args.command) {
            true => &[],
            false => &THREAD_VARIABLES,
        },
        command: args.command,
        laws,
        ..Design::default()
    };
    run_design(design, &args.shared)
}
