//! `rprof diff`

use std::path::PathBuf;

use super::destination::{self, Destination};
use crate::failure::Failure;
use crate::profile;
use crate::report::{Diff, Selection};

/// Compare two saved profiles
///
/// Prints the change in each row's time, work, traffic and bound, and draws an arrow from where
/// the row was to where it is. Rows are matched by id. To fail on a change, use `rprof check`.
#[derive(Debug, clap::Args)]
#[command(mut_arg("explain", |arg| arg.hide(true)), mut_arg("full", |arg| arg.hide(true)))]
pub struct Args {
    /// The earlier profile
    old: PathBuf,

    /// The later profile
    new: PathBuf,

    /// What to write [default: from the extension after -o, else table]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// Tables and a plot, as text
    #[default]
    Table,
    /// Both figures and their ratio, for every row
    Json,
    /// The plot, for a paper
    Svg,
    /// The same plot, 2160 pixels wide
    Png,
    /// One page that works offline, with the changes and the new run's advice
    Html,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let format = destination::format(args.format, args.output.as_deref())?;
    if args.selection.explain.is_some() {
        return Err(Failure::usage("--explain is for one profile; use `rprof report`").into());
    }
    if format == Format::Json {
        destination::refuse_for_json(&args.selection)?;
    }
    let destination = Destination::claim(
        args.output.as_deref(),
        &[&args.old, &args.new],
        format == Format::Png,
    )?;
    let (mut old, mut new) = (profile::read(&args.old)?, profile::read(&args.new)?);
    (old.loops, new.loops) = (old.source_loops(), new.source_loops());
    let diff = Diff::new(&old, &new);
    let report: Vec<u8> = match format {
        Format::Table => diff.terminal(&args.selection, &destination.style()).into(),
        Format::Json => diff.json()?.into(),
        Format::Svg => diff.chart(&args.selection).svg().into(),
        Format::Png => diff.chart(&args.selection).png()?,
        Format::Html => diff.html(&args.selection)?.into(),
    };
    destination.write(&report)?;
    Ok(0)
}
