//! `rprof report`

use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::Failure;
use crate::model::OTHER_MACHINE;
use crate::profile::{self, Output, Profile, Warning};
use crate::report::{self, Selection, Style};

/// Show a saved profile
///
/// Prints each row's work, traffic and time, the roof that binds it and the share of that roof
/// reached, and draws the roofline. A profile gives the same report on any machine.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A profile written by `rprof run`
    file: PathBuf,

    /// What to write [default: json if the name after -o ends in .json, else table]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Judge against the roofs in FILE: a profile, a file from `rprof probe -o`, or TOML
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,

    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    /// Tables and a plot, as text
    Table,
    /// The whole profile, with the analysis added to each row
    Json,
}

/// Names that promise a kind of file which a text table is not.
const UNSUPPORTED_EXTENSIONS: [&str; 6] = ["csv", "html", "md", "pdf", "png", "svg"];

pub fn run(args: Args) -> anyhow::Result<u8> {
    let format = args.format()?;
    let output = args.output.as_ref().map(Output::claim).transpose()?;
    let text = match format {
        Format::Table => args.table()?,
        Format::Json => args.json()?,
    };
    match output {
        Some(output) => output.save_text(&text)?,
        None => super::print(&text)?,
    }
    Ok(0)
}

impl Args {
    fn format(&self) -> Result<Format, Failure> {
        let misuse = |message| {
            Err(Failure {
                code: Failure::USAGE,
                message,
            })
        };
        let extension = self
            .output
            .as_deref()
            .and_then(Path::extension)
            .unwrap_or_default();
        let format = match (
            self.format,
            extension.to_string_lossy().to_lowercase().as_str(),
        ) {
            (Some(format), _) => format,
            (None, "json") => Format::Json,
            (None, other) if UNSUPPORTED_EXTENSIONS.contains(&other) => {
                return misuse(format!(
                    "cannot write a .{other} report; choose --format table or json"
                ));
            }
            (None, _) => Format::Table,
        };
        let real = |path: &PathBuf| path.canonicalize().ok().filter(|path| path.is_file());
        let output = self.output.as_ref().and_then(real);
        let is_lossless = matches!(format, Format::Json) && self.machine.is_none();
        if output.is_some() && output == real(&self.file) && !is_lossless {
            return misuse(
                "the report would replace the profile; choose another file with -o".into(),
            );
        }
        if matches!(format, Format::Json)
            && (self.selection.top.is_some() || self.selection.filter.is_some())
        {
            return misuse("--top and --filter are for tables; JSON always has every row".into());
        }
        Ok(format)
    }

    fn table(&self) -> anyhow::Result<String> {
        let mut profile = profile::read(&self.file)?;
        self.replace_machine(&mut profile)?;
        let style = if self.output.is_some() {
            Style::for_file()
        } else {
            Style::for_stdout()
        };
        Ok(report::terminal_with(&profile, &self.selection, &style))
    }

    fn json(&self) -> anyhow::Result<String> {
        let (mut profile, mut json) = profile::read_with_json(&self.file)?;
        if let Some(warning) = self.replace_machine(&mut profile)? {
            json["machine"] = serde_json::to_value(&profile.machine)?;
            let warning = serde_json::to_value(warning)?;
            match json["warnings"].as_array_mut() {
                Some(warnings) => warnings.push(warning),
                None => json["warnings"] = vec![warning].into(),
            }
        }
        report::add_analysis(&mut json, &profile);
        Ok(serde_json::to_string_pretty(&json)? + "\n")
    }

    /// Applies `--machine`. If that changes the roofs, returns the warning that it added.
    fn replace_machine(&self, profile: &mut Profile) -> anyhow::Result<Option<Warning>> {
        let Some(path) = &self.machine else {
            return Ok(None);
        };
        let machine = profile::read_machine(path)?;
        if machine == profile.machine {
            return Ok(None);
        }
        profile.machine = machine;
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
