//! The options that all studies have, and the study that they ask for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::cli::measuring::{Backend, positive_seconds};
use crate::failure::Failure;
use crate::model::scaling::Shape;
use crate::tools::study::search::Tuning;
use crate::tools::study::{Kind, Parameter, Template, words};

#[derive(Debug, clap::Args)]
pub struct Shared {
    /// Study this region alone
    #[arg(long, value_name = "NAME")]
    pub(super) region: Option<String>,

    /// Time each point this many times, natively, for a median and quartiles
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub(super) repeat: u16,

    /// Run this first whenever its {placeholders} change. It takes quotes, but no shell runs it
    #[arg(long, value_name = "CMD", value_parser = |line: &str| words(line).map(Words))]
    pub(super) build: Option<Words>,

    /// End a run, with its whole process group, after this many seconds
    #[arg(long, value_name = "S", value_parser = positive_seconds)]
    pub(super) timeout: Option<Duration>,

    /// Save the study as FILE, or a picture if it ends in .svg or .png; may be repeated
    ///
    /// Unless one of them is for the study, that is saved as rprof-tune.json, rprof-scale.json or
    /// rprof-sweep.json. An earlier study is kept as FILE.old.
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Vec<PathBuf>,

    /// Measure time alone, with no run that counts FLOPs and bytes
    #[arg(long, conflicts_with = "backend")]
    pub(super) time_only: bool,

    /// How to count FLOPs and bytes
    #[arg(long, value_enum, default_value_t = Backend::Auto)]
    pub(super) backend: Backend,

    /// Take roofs and cache geometry from FILE: a profile, a file from `rprof probe -o`, or TOML
    #[arg(long, value_name = "FILE")]
    pub(super) machine: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) struct Words(pub Vec<OsString>);

/// A study that is yet to be checked and run.
#[derive(Default)]
pub(super) struct Design {
    pub(super) kind: Kind,
    pub(super) command: Vec<OsString>,
    /// The command as the study records it, if that is another.
    pub(super) shown_command: Option<Vec<String>>,
    pub(super) parameters: Vec<Parameter>,
    /// Each is set to the first parameter's value, which then needs no placeholder.
    pub(super) variables: &'static [&'static str],
    pub(super) laws: Vec<Shape>,
    pub(super) tuning: Option<Tuning>,
}

impl Design {
    /// Those of the command and of the build, if between them they use every parameter.
    pub(super) fn templates(
        &self,
        shared: &Shared,
    ) -> Result<(Template, Option<Template>), Failure> {
        let parse =
            |words: &[OsString]| Template::new(words, &self.parameters).map_err(Failure::usage);
        let command = parse(&self.command)?;
        let build = shared.build.as_ref().map(|it| parse(&it.0)).transpose()?;
        for (index, Parameter { name, .. }) in self.parameters.iter().enumerate() {
            let is_used = command.uses(index) || build.iter().any(|build| build.uses(index));
            if self.parameters[..index].iter().any(|it| it.name == *name) {
                return Err(Failure::usage(format!(
                    "--param {name} is given twice; list all its values in one"
                )));
            } else if !is_used && self.variables.is_empty() {
                return Err(Failure::usage(format!(
                    "the command lacks {{{name}}}, so every value of {name} would run the same. \
                     Put it in an argument, or set a variable with `env NAME={{{name}}} CMD`"
                )));
            }
        }
        Ok((command, build))
    }
}

pub(super) fn as_text(words: &[OsString]) -> Vec<String> {
    words
        .iter()
        .map(|word| word.display().to_string())
        .collect()
}
