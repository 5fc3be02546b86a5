//! Checks a study, runs it, and saves and shows it.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rprof_process::Program;

use super::design::{Design, Shared, as_text};
use crate::cli::measuring;
use crate::cli::measuring::{Backend, Choice};
use crate::cli::output::print;
use crate::cli::run::with_program_status;
use crate::failure::Failure;
use crate::launcher::{Launch, RANKS_UNSEEN, host};
use crate::profile::{FORMAT, Output, Warning};
use crate::report::{Selection, Style, printable};
use crate::tools::study::findings::Analysed;
use crate::tools::study::report::Report;
use crate::tools::study::run::{NoRegion, Recipe, Runner, each_point, tune};
use crate::tools::study::search::Halt;
use crate::tools::study::{Ending, Kind, Study, cpus};

/// As `timeout` gives.
const TIMED_OUT: i32 = 124;

pub(super) fn run_design(design: Design, shared: &Shared) -> anyhow::Result<u8> {
    // Whatever can fail is tried before anything runs, quickest first.
    let recipe = recipe(&design, shared)?;
    let outputs = Outputs::claim(&shared.output, design.kind)?;
    if matches!(shared.backend, Backend::Counters | Backend::Both) {
        Choice::new(shared.backend, None, false)?;
    }
    let mut runner = Runner::new(empty_study(&design, shared)?, recipe, &outputs.study)?;
    let result = match &design.tuning {
        Some(tuning) => tune(&mut runner, tuning),
        None => each_point(&mut runner, shared.repeat.into()),
    };
    let (ending, error) = match result {
        Ok(ending) | Err(Halt::Ended(ending)) => (ending, None),
        Err(Halt::Error(error)) if error.is::<NoRegion>() => {
            return Err(Failure::usage(error.to_string()).into());
        }
        Err(Halt::Error(error)) => (Ending::Unfinished, Some(error)),
    };
    let signal = runner.signal;
    let (study, saved) = runner.close(|study| {
        let study = Study { ending, ..study };
        // With nothing measured, an earlier study stays where it is.
        let saved = (!study.points.is_empty()).then(|| {
            let analysed = Analysed::new(&study);
            (outputs.study.save(&analysed)).map_err(|error| error.save_elsewhere(&analysed))
        });
        (study, saved)
    });
    outputs.show(&study, matches!(saved, Some(Ok(()))))?;
    saved.transpose()?;
    match (error, signal) {
        (Some(error), _) => Err(error),
        (_, Some(signal)) => Ok(128 + signal as u8),
        _ if ending == Ending::Failed => Err(failure(&study).into()),
        _ => Ok(0),
    }
}

fn recipe(design: &Design, shared: &Shared) -> anyhow::Result<Recipe> {
    let (command, build) = design.templates(shared)?;
    // A program that the build makes need not exist yet.
    let first = shared.build.as_ref().map_or(&design.command, |it| &it.0);
    if !first[0].as_encoded_bytes().contains(&b'{') {
        Program::find(first.clone()).map_err(|error| with_program_status(error.into()))?;
    }
    let backend = shared.backend.to_possible_value();
    let counts = !shared.time_only && unseen_ranks(design).is_none();
    Ok(Recipe {
        command,
        build,
        variables: design.variables,
        timeout: shared.timeout,
        backend: (backend.filter(|_| counts)).map(|it| it.get_name().into()),
    })
}

/// Counting would then give the launcher's work for the program's.
fn unseen_ranks(design: &Design) -> Option<Warning> {
    let words = as_text(&design.command);
    let is_program = |word: &str| Program::find(vec![word.into()]).is_ok();
    let why = Launch::of(&words, is_program)?.escape(&host())?;
    let message = format!("Only time was measured, since {why}.");
    Some(Warning::new(RANKS_UNSEEN, message))
}

fn empty_study(design: &Design, shared: &Shared) -> anyhow::Result<Study> {
    let (machine, mut warnings) = measuring::machine(shared.machine.as_deref(), false)?;
    warnings.extend(unseen_ranks(design));
    Ok(Study {
        format: FORMAT,
        kind: design.kind,
        command: (design.shown_command.clone()).unwrap_or_else(|| as_text(&design.command)),
        build: shared
            .build
            .as_ref()
            .map_or(Vec::new(), |it| as_text(&it.0)),
        parameters: design.parameters.clone(),
        region: shared.region.clone(),
        laws: design.laws.clone(),
        cpus: cpus(),
        warnings,
        machine,
        ..Study::default()
    })
}

fn failure(study: &Study) -> Failure {
    let last = study.points.last();
    let (code, message) = match last.and_then(|point| Some((point, point.failure.as_ref()?))) {
        Some((point, failure)) if study.kind != Kind::Tune => {
            let timed_out = (failure.kind == "timeout").then_some(TIMED_OUT);
            let (label, why) = (study.label(point), &failure.message);
            let kept = study.points.len() - 1;
            (
                failure.exit_code.or(timed_out).unwrap_or(1) as u8,
                format!("the study stopped at {label}: {why}. Finished points kept: {kept}"),
            )
        }
        Some(_) => (1, "no candidate worked; try one of them by hand".into()),
        None => (1, "no candidate was timed; give a larger --budget".into()),
    };
    Failure { code, message }
}

struct Outputs {
    study: Output,
    pictures: Vec<Output>,
}

impl Outputs {
    fn claim(paths: &[PathBuf], kind: Kind) -> anyhow::Result<Self> {
        let is_picture = |path: &&PathBuf| has_extension(path, &["svg", "png"]);
        let (pictures, others): (Vec<_>, Vec<_>) = paths.iter().partition(is_picture);
        let study = match others[..] {
            [] => format!("rprof-{}.json", kind.name()).into(),
            [path] if !has_extension(path, &["csv", "html", "md", "pdf"]) => path.clone(),
            _ => {
                let message = "-o takes one file for the study, in JSON, and any number of .svg \
                               and .png files. `rprof report` writes other formats from the study";
                return Err(Failure::usage(message).into());
            }
        };
        Ok(Self {
            study: Output::claim_keeping_old(study)?,
            pictures: (pictures.into_iter().map(Output::claim)).collect::<Result<_, _>>()?,
        })
    }

    fn show(&self, study: &Study, is_saved: bool) -> anyhow::Result<()> {
        if study.points.is_empty() {
            return Ok(());
        }
        let selection = Selection::default();
        let report = Report::new(study, &selection);
        // `-o /dev/stdout` has the study there.
        if self.study.is_stream() {
            let _ = write!(
                std::io::stderr(),
                "{}",
                report.terminal(&Style::for_stderr())
            );
        } else {
            print(&report.terminal(&Style::for_stdout()))?;
        }
        for picture in &self.pictures {
            match has_extension(picture.path(), &["png"]) {
                true => picture.save_bytes(&report.png()?)?,
                false => picture.save_text(&report.svg())?,
            }
        }
        if is_saved && !self.study.is_stream() {
            let files = [&self.study].into_iter().chain(&self.pictures);
            let names: Vec<_> = files
                .map(|it| printable(&it.path().to_string_lossy()))
                .collect();
            print(&format!("\nSaved as {}\n", names.join(", ")))?;
        }
        Ok(())
    }
}

fn has_extension(path: &Path, any_of: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    any_of.iter().any(|it| extension.eq_ignore_ascii_case(it))
}
