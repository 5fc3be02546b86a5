//! Profiles one of rprof's own hidden commands, as it would a user's program.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use rprof_process::{Program, Signals};

use super::Choice;
use super::options::{Backend, Common};
use crate::cli::output::{print, say};
use crate::failure::Failure;
use crate::measure::{self, Options};
use crate::profile::{Machine, Output, Profile, Warning};
use crate::report::Style;

pub struct OwnRun<'a> {
    common: &'a Common,
    output: Output,
    choice: Choice,
    pub machine: Machine,
    pub warnings: Vec<Warning>,
}

impl<'a> OwnRun<'a> {
    /// Tries whatever can fail, quickest first.
    pub fn prepare(common: &'a Common) -> Result<Self> {
        if common.scope.is_some() {
            let message = "--scope is only for `run` and `attach`. Leave it out";
            return Err(Failure::usage(message).into());
        }
        let events = common.events()?;
        let output = Output::claim_keeping_old(&common.output)?;
        measure::check_can_trace(&rprof(Vec::new())?)?;
        let choice = Choice::new(common.backend, events, false)?;
        let (machine, warnings) = common.machine()?;
        Ok(Self {
            common,
            output,
            choice,
            machine,
            warnings,
        })
    }

    /// Runs rprof with `arguments` natively, for the times of its regions alone.
    pub fn time(&self, arguments: Vec<OsString>) -> Result<Profile> {
        let options = Options {
            time_only: true,
            ..self.common.options(&Choice::default())
        };
        self.measure(arguments, &options)
    }

    /// Figures are worth keeping only once the kernel has checked its result.
    fn measure(&self, arguments: Vec<OsString>, options: &Options) -> Result<Profile> {
        match measure::measure(&rprof(arguments)?, options, &self.machine, &mut drop)? {
            (profile, 0) => Ok(profile),
            (_, status @ 129..) => Err(stopped(status).into()),
            _ => bail!("the kernel failed, so no profile was saved"),
        }
    }

    /// Runs rprof with `arguments`, then saves and shows the profile as `annotate` leaves it.
    pub fn profile(
        mut self,
        arguments: Vec<OsString>,
        annotate: impl FnOnce(&mut Profile) -> Result<()>,
    ) -> Result<u8> {
        let common = self.common;
        self.choice.measure_idle_traffic();
        let mut options = common.options(&self.choice);
        options.repeatable = true;
        options.twice = options.counters.is_none() || common.backend == Backend::Both;

        let signals = Signals::take_over()?;
        let mut profile = self.measure(arguments, &options)?;
        // They would mix the variants with each other, and with the filling and checking of data.
        profile.functions.clear();
        profile.loops.clear();
        profile.tree.clear();
        annotate(&mut profile)?;

        let style = match self.output.is_stream() {
            true => Style::for_stderr(),
            false => Style::for_stdout(),
        };
        let (text, saved) =
            common.save(&self.output, profile, &self.warnings, &self.choice, &style);
        drop(signals);
        match self.output.is_stream() {
            true => say(&text),
            false => print(&text)?,
        }
        saved.map(|()| 0)
    }
}

fn rprof(mut arguments: Vec<OsString>) -> Result<Program> {
    let rprof = std::env::current_exe().context("cannot find rprof's own program")?;
    arguments.insert(0, rprof.into());
    Ok(Program::find(arguments)?)
}

fn stopped(code: u8) -> Failure {
    let signal = code - 128;
    let message = format!("signal {signal} ended the kernel, so no profile was saved");
    Failure { code, message }
}
