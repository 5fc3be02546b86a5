//! `rprof kernel`, and the hidden command that it measures.

#[cfg(target_arch = "x86_64")]
mod supported;

use std::path::PathBuf;

use anyhow::Context;
use rprof_kernels::{Error, Plan, Request};
#[cfg(target_arch = "x86_64")]
use supported::profile;

use super::measuring::Common;
use super::output::print;
use crate::failure::Failure;
use crate::report::Style;
use crate::tools::kernel;

/// Profile a reference kernel, or list the kernels
///
/// Runs the kernel inside markers, checks its result, and sets the FLOPs and bytes that it declares
/// beside the measured ones. Without counters it runs twice: natively for time, then traced.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The kernel; without one, all are listed
    name: Option<String>,

    /// List the kernel's variants and parameters instead of running it
    #[arg(long)]
    list: bool,

    #[command(flatten)]
    choices: Choices,

    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
pub struct LoadArgs {
    name: String,

    #[command(flatten)]
    choices: Choices,

    /// Write what each region declares to FILE
    #[arg(long, value_name = "FILE")]
    declare: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
struct Choices {
    /// The problem size, in the unit that the list of kernels gives
    #[arg(long, value_name = "N", value_parser = size, requires = "name")]
    size: Option<usize>,

    /// How many threads [default: one for each usable CPU, from the step `threads` on]
    #[arg(long, value_name = "N", requires = "name")]
    threads: Option<usize>,

    /// A step of the kernel's ladder, `tuned` for the last, or `ladder` for all in turn
    #[arg(long, value_name = "NAME", requires = "name")]
    variant: Option<String>,

    /// Change a parameter of the variant, which is `tuned` unless another is named
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, requires = "name")]
    set: Vec<(String, String)>,

    /// What the caches hold at the start of each repeat
    #[arg(long, value_enum, default_value_t = Cache::Warm, requires = "name")]
    cache: Cache,

    /// How often to repeat the kernel [default: from its size]
    #[arg(long, value_name = "N", requires = "name")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Cache {
    /// Whatever the repeat before left
    Warm,
    /// None of the kernel's data
    Cold,
}

pub(super) fn size(text: &str) -> Result<usize, &'static str> {
    let scientific = text.parse::<f64>().ok();
    let whole = scientific.filter(|size| *size >= 0.0 && size.fract() == 0.0);
    (whole.map(|size| size as usize)).ok_or("give a whole number, such as 4096 or 2e6")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .ok_or("give a name and a value, such as isa=sse2")?;
    Ok((name.into(), value.into()))
}

impl Choices {
    fn request(&self, name: &str) -> Request {
        Request {
            kernel: name.into(),
            size: self.size,
            threads: self.threads,
            variant: self.variant.clone(),
            set: self.set.clone(),
            cold: self.cache == Cache::Cold,
            repeats: self.repeat.map(u64::from),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let style = Style::for_stdout();
    let Some(name) = &args.name else {
        return print(&kernel::list(&style)).map(|()| 0);
    };
    if args.list {
        let kernel = rprof_kernels::find(name).map_err(with_status)?;
        return print(&kernel::describe(kernel, &style)).map(|()| 0);
    }
    let request = args.choices.request(name);
    let plan = Plan::new(&request).map_err(with_status)?;
    profile(&request, &plan, &args.common)
}

#[cfg(not(target_arch = "x86_64"))]
fn profile(_: &Request, _: &Plan, _: &Common) -> anyhow::Result<u8> {
    super::measuring::unsupported()
}

pub fn run_load(args: LoadArgs) -> anyhow::Result<u8> {
    let plan = Plan::new(&args.choices.request(&args.name)).map_err(with_status)?;
    let declared = plan.run().map_err(with_status)?;
    if let Some(path) = &args.declare {
        std::fs::write(path, serde_json::to_vec(&declared)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(0)
}

pub(super) fn with_status(error: Error) -> anyhow::Error {
    match error {
        Error::Usage(message) => Failure::usage(message).into(),
        error => error.into(),
    }
}
