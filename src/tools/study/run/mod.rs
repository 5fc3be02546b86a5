//! Measures the points of a study.

mod journal;
mod plans;
mod process;
mod region;
mod worker;

use std::ffi::OsString;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use journal::Journal;
pub use plans::{each_point, tune};
use process::{End, Launcher, Outcome};
pub use region::NoRegion;
pub use worker::WORKER_COMMAND;
use worker::{Pass, Worker};

use super::report::{exit_status, seconds};
use super::search::Halt;
use super::{Ending, RunFailure, Setting, Study, Template};
use crate::measure::Load;
use crate::profile::{Output, Profile, Warning};

/// For a build, and for a search's runs until one shows how long they take.
const LONG_TIMEOUT: Duration = Duration::from_secs(600);

/// How to run a point.
#[derive(Default)]
pub struct Recipe {
    pub command: Template,
    pub build: Option<Template>,
    /// Each is set to the first parameter's value.
    pub variables: &'static [&'static str],
    pub timeout: Option<Duration>,
    /// The name of the back end that counts. With none, runs are only timed.
    pub backend: Option<String>,
}

pub struct Runner<'a> {
    recipe: Recipe,
    journal: Journal<'a>,
    worker: Worker,
    launcher: Launcher,
    load: Load,
    /// The last build command, if it worked.
    built: Option<Vec<OsString>>,
    /// No run goes on beyond it.
    deadline: Option<Instant>,
    /// Of the last run that worked.
    wall: Duration,
    /// The one that interrupted the study.
    pub signal: Option<i32>,
}

impl<'a> Runner<'a> {
    pub fn new(study: Study, recipe: Recipe, output: &'a Output) -> anyhow::Result<Self> {
        Ok(Self {
            launcher: Launcher::new()?,
            worker: Worker::new(&study.machine, recipe.backend.as_deref().unwrap_or("auto"))?,
            journal: Journal::new(study, output),
            load: Load::watch(),
            recipe,
            built: None,
            deadline: None,
            wall: Duration::ZERO,
            signal: None,
        })
    }

    /// Signals are held off until `save` has returned.
    pub fn close<T>(self, save: impl FnOnce(Study) -> T) -> T {
        let mut study = self.journal.close();
        self.load.warn(&mut study.warnings);
        save(study)
    }

    /// Runs natively once more. Returns the studied region's seconds, or `None` after a failure.
    fn time(&mut self, setting: &Setting, limit: Duration) -> Result<Option<f64>, Halt> {
        let measured = match self.measure(setting, Pass::Time, limit)? {
            Ok(profile) => region::required(profile, &self.journal.study)?,
            failed => failed,
        };
        self.journal.record(setting, |point| match measured {
            Ok(profile) => point.add_times(profile),
            Err(failure) => point.failure = Some(failure),
        })?;
        let point = self.journal.find(setting).filter(|it| it.failure.is_none());
        let timed = point.and_then(|point| point.timed(self.journal.study.region.as_deref()));
        Ok(timed.and_then(|timed| timed.runs.last().copied()))
    }

    /// Adds work and traffic to a point that has just run. If that fails, its times still stand.
    fn count(&mut self, setting: &Setting) -> Result<(), Halt> {
        const WORST_SLOWDOWN: u32 = 100;
        if self.recipe.backend.is_none() {
            return Ok(());
        }
        let limit = self.wall * WORST_SLOWDOWN + Duration::from_secs(60);
        let counted = self.measure(setting, Pass::Count, limit)?;
        let counted = counted.map(|profile| region::narrowed(profile, &self.journal.study));
        Ok(self.journal.record(setting, |point| match counted {
            Ok(profile) => point.add_counts(profile),
            Err(failure) => point.warnings.push(Warning {
                kind: "not-counted".into(),
                message: format!(
                    "Only time was measured, since the run that counts failed: {}. {}",
                    failure.message,
                    failure.output.lines().last().unwrap_or_default()
                ),
            }),
        })?)
    }

    fn measure(
        &mut self,
        setting: &Setting,
        pass: Pass,
        limit: Duration,
    ) -> Result<Result<Profile, RunFailure>, Halt> {
        if let Some(failure) = self.build(setting)? {
            return Ok(Err(failure));
        }
        let doing = match pass {
            Pass::Time => "timing",
            Pass::Count => "counting",
        };
        self.journal.show(doing, setting);
        let values = self.journal.values(setting);
        let command = || {
            let mut command = self
                .worker
                .command(pass, &self.recipe.command.fill(&values));
            command.envs(self.recipe.variables.iter().map(|name| (name, values[0])));
            command
        };
        let outcome = self.launcher.run(command, self.within_deadline(limit));
        let outcome = outcome.context("cannot start a run")?;
        let (wall, output) = (outcome.wall, outcome.output.clone());
        if let Some(failure) = self.failure(outcome, limit)? {
            return Ok(Err(failure));
        }
        let profile = self.worker.profile()?;
        if let Some(failure) = region::left_open(&profile) {
            return Ok(Err(RunFailure { output, ..failure }));
        } else if pass == Pass::Time {
            self.wall = wall;
        }
        Ok(Ok(profile))
    }

    /// Does nothing if the last build was the same.
    fn build(&mut self, setting: &Setting) -> Result<Option<RunFailure>, Halt> {
        let values = self.journal.values(setting);
        let words = self.recipe.build.as_ref().map(|build| build.fill(&values));
        let Some(words) = words.filter(|words| Some(words) != self.built.as_ref()) else {
            return Ok(None);
        };
        self.journal.show("building", setting);
        self.built = None;
        let command = || {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]);
            command
        };
        let limit = self.recipe.timeout.unwrap_or_default().max(LONG_TIMEOUT);
        let failure = match self.launcher.run(command, self.within_deadline(limit)) {
            Ok(outcome) => self.failure(outcome, limit)?,
            Err(error) => Some(RunFailure {
                message: format!("cannot start {}: {error}", words[0].display()),
                ..RunFailure::default()
            }),
        };
        self.built = failure.is_none().then_some(words);
        Ok(failure.map(|failure| RunFailure {
            kind: "build".into(),
            message: format!("build: {}", failure.message),
            ..failure
        }))
    }

    fn within_deadline(&self, limit: Duration) -> Duration {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        self.deadline.map_or(limit, |it| limit.min(left(it)))
    }

    fn failure(&mut self, outcome: Outcome, limit: Duration) -> Result<Option<RunFailure>, Halt> {
        let (kind, message, exit_code) = match outcome.end {
            End::Exited(0) => return Ok(None),
            End::Exited(code) => ("exit", exit_status(code), Some(code)),
            End::TimedOut if outcome.wall < limit => return Err(Halt::Ended(Ending::OutOfTime)),
            End::TimedOut => {
                let limit = seconds(limit.as_secs_f64());
                (
                    "timeout",
                    format!("not done in {limit}; --timeout can allow more"),
                    None,
                )
            }
            End::Interrupted(signal) => {
                self.signal = Some(signal as i32);
                return Err(Halt::Ended(Ending::Interrupted));
            }
        };
        Ok(Some(RunFailure {
            kind: kind.into(),
            message,
            exit_code,
            output: outcome.output,
        }))
    }
}
