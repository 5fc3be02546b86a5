//! `rprof report`

use std::path::PathBuf;

use anyhow::Context;
use clap::ValueEnum;

use super::destination;
use super::destination::Destination;
use crate::failure::Failure;
use crate::model::OTHER_MACHINE;
use crate::profile::{Profile, Warning};
use crate::report::{Chart, Selection, Style, Surroundings};
use crate::tools::study::Study;
use crate::tools::study::findings::Analysed;
use crate::tools::study::report::Report;
use crate::{profile, report};

/// Show a saved profile
///
/// Says on one screen how fast the program ran, where its time went, what limits each place and
/// what to do next, and draws the roofline. A profile gives the same report on any machine.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A profile written by `rprof run`, or a study by `rprof scale`, `sweep` or `tune`
    file: PathBuf,

    /// What to write [default: from the extension after -o, else table]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Judge against the roofs in FILE: a profile, a file from `rprof probe -o`, or TOML
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,

    /// Print the tree of regions, calls, loops and lines of Python, each with all that is beneath it
    #[arg(long, conflicts_with = "explain")]
    tree: bool,

    /// Print each way into the function, line or loop NAME, with its figures there
    #[arg(long, value_name = "NAME", conflicts_with_all = ["explain", "tree"])]
    callers: Option<String>,

    /// With --explain, also list the row's instructions, with counts, lines and the critical chain
    #[arg(long, requires = "explain")]
    asm: bool,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
enum Format {
    /// Tables and a plot, as text
    #[default]
    Table,
    /// The whole profile, with the analysis added to each row
    Json,
    /// A line for every row, for spreadsheets
    Csv,
    /// Tables and advice, for a pull request
    Markdown,
    /// The plot, for a paper
    Svg,
    /// The same plot, 2160 pixels wide
    Png,
    /// One page that works offline, with each row's ceilings, advice and source lines
    Html,
    /// The tree by time and by FLOPs, for the flame graph viewer speedscope
    Speedscope,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let format = destination::format(args.format, args.output.as_deref())?;
    if format == Format::Json {
        destination::refuse_for_json(&args.selection)?;
    }
    if matches!(format, Format::Json | Format::Csv | Format::Markdown)
        && args.selection.explain.is_some()
    {
        return Err(Failure::usage(
            "--explain is for text, pictures and HTML; JSON has every row's ceilings",
        )
        .into());
    }
    if (args.tree || args.callers.is_some()) && format != Format::Table {
        return Err(Failure::usage(
            "--tree and --callers are for text; JSON has the tree as it is",
        )
        .into());
    }
    if args.asm && format != Format::Table {
        return Err(Failure::usage("--asm is for text").into());
    }
    let is_lossless = format == Format::Json && args.machine.is_none();
    let inputs = (!is_lossless).then_some(&args.file);
    let inputs: Vec<_> = inputs.into_iter().chain(&args.machine).collect();
    let destination = Destination::claim(args.output.as_deref(), &inputs, format == Format::Png)?;
    let style = destination.style();
    let report = args.of_profile(format, &style).or_else(|error| {
        let study = Study::in_place_of_profile(error.downcast()?)?;
        args.of_study(study, format, &style)
    })?;
    destination.write(&report)?;
    Ok(0)
}

impl Args {
    fn of_profile(&self, format: Format, style: &Style) -> anyhow::Result<Vec<u8>> {
        match format {
            Format::Json => Ok(self.json()?.into()),
            _ => self.show(&self.profile()?, format, style),
        }
    }

    fn show(&self, profile: &Profile, format: Format, style: &Style) -> anyhow::Result<Vec<u8>> {
        let selection = &self.selection;
        if self.tree {
            return Ok(report::tree(profile, style).map_err(Failure::usage)?.into());
        }
        if let Some(name) = &self.callers {
            return Ok(report::callers(profile, name, style)
                .map_err(Failure::usage)?
                .into());
        }
        if let Some(name) = &selection.explain {
            let mut text = report::explain(profile, name, style).map_err(Failure::usage)?;
            if self.asm {
                text += "\n";
                text += &report::assembly(profile, name, style).map_err(Failure::usage)?;
            }
            if format == Format::Table {
                return Ok(text.into());
            }
        }
        Ok(match format {
            Format::Table => {
                let file = self.file.to_string_lossy();
                let around = Surroundings {
                    file: Some(&file),
                    footer: "",
                };
                report::summary(profile, selection, around, style).into()
            }
            Format::Json => unreachable!("JSON comes from the file, which may have unknown fields"),
            Format::Csv => report::csv(profile, selection)?,
            Format::Markdown => report::markdown(profile, selection).into(),
            Format::Svg => Chart::of(profile, selection).svg().into(),
            Format::Png => Chart::of(profile, selection).png()?,
            Format::Speedscope => report::speedscope(profile).map_err(Failure::usage)?.into(),
            Format::Html => report::html(profile, selection)?.into(),
        })
    }

    fn of_study(&self, mut study: Study, format: Format, style: &Style) -> anyhow::Result<Vec<u8>> {
        if self.tree || self.callers.is_some() {
            return Err(Failure::usage("a study has no tree").into());
        } else if self.asm {
            return Err(Failure::usage("a study has no instructions").into());
        }
        let mut roofs = Profile {
            machine: study.machine,
            ..Profile::default()
        };
        study.warnings.extend(self.replace_machine(&mut roofs)?);
        study.machine = roofs.machine;
        let report = Report::new(&study, &self.selection);
        Ok(match format {
            Format::Table => report.terminal(style).into(),
            Format::Json => (serde_json::to_string_pretty(&Analysed::new(&study))? + "\n").into(),
            Format::Svg => report.svg().into(),
            Format::Png => report.png()?,
            Format::Html => report.html(&self.selection)?.into(),
            _ => self.show(&report.into_profile(), format, style)?,
        })
    }

    fn profile(&self) -> anyhow::Result<Profile> {
        let mut profile = profile::read(&self.file)?;
        self.replace_machine(&mut profile)?;
        Ok(profile)
    }

    fn json(&self) -> anyhow::Result<String> {
        let (mut profile, text) = profile::read_with_text(&self.file)?;
        let warning = self.replace_machine(&mut profile)?;
        let json = report::json(&text, &profile, warning.as_ref());
        json.with_context(|| format!("{} is damaged", self.file.display()))
    }

    /// Applies `--machine`. If that changes the roofs, returns the warning that it added.
    fn replace_machine(&self, profile: &mut Profile) -> anyhow::Result<Option<Warning>> {
        let Some(path) = &self.machine else {
            return Ok(None);
        };
        let machine = profile::read_machine(path)?;
        if machine == *profile.node_machine() {
            return Ok(None);
        }
        profile.set_node_machine(machine);
        let warning = Warning {
            kind: OTHER_MACHINE.into(),
            message: format!(
                "The roofs are from {}. Time and traffic are still those of the machine that ran \
                 the program.",
                path.file_name().unwrap_or_default().display()
            ),
        };
        profile.warnings.push(warning.clone());
        Ok(Some(warning))
    }
}
