//! Runs a program natively and then traced, on the same input.

use std::fs::OpenOptions;

use anyhow::Context;

use crate::measure::input::{Replay, SPOOL_BYTES};
use crate::measure::instrument::Tracing;
use crate::measure::job::Job;
use crate::measure::supervise::Run;
use crate::measure::{RunWarning, with_status};
use crate::profile::Profile;

impl Job<'_> {
    pub(in crate::measure) fn run_twice(
        &self,
        save: &mut dyn FnMut(Profile),
    ) -> anyhow::Result<(Profile, u8)> {
        let (replay, stdin) =
            Replay::record().context("cannot keep standard input for the second run")?;
        let time_alone = |mut run: Run, why: &str| {
            run.figures
                .warnings
                .push(RunWarning::NoSecondRun(why.into()));
            run.figures.incomplete = true;
            self.subject.profile(run, None)
        };
        let not_yet = "the second run had not ended";
        let first = self.run_natively([stdin, None, None], &mut |run| {
            save(time_alone(run, not_yet))
        })?;
        if first.was_signalled() {
            return Ok(with_status(time_alone(
                first,
                "no second run follows a signal",
            )));
        } else if !replay.is_whole() {
            let why = format!(
                "piped input was over {} GiB or ulimit -f, or filled the temporary directory. Give it as a file",
                SPOOL_BYTES >> 30
            );
            return Ok(with_status(time_alone(first, &why)));
        }

        let discard = || {
            OpenOptions::new()
                .write(true)
                .open("/dev/null")
                .map(|file| Some(file.into()))
        };
        let streams = [
            replay.rewind().context("cannot replay standard input")?,
            discard()?,
            discard()?,
        ];
        let unfinished = |mut run: Run| {
            run.figures.warnings.push(RunWarning::SecondRunUnfinished);
            self.subject.profile(run, Some(&first))
        };
        save(time_alone(first.clone(), not_yet));
        let is_off = |name| std::env::var_os(name).is_some_and(|value| value == "off");
        let tracing = if is_off("RPROF_SAMPLING") {
            Tracing::Complete
        } else if self.options.repeatable || is_off("RPROF_TRACE_GAPS") {
            Tracing::Unbroken
        } else {
            Tracing::Throughout
        };
        let mut second =
            self.run_instrumented(tracing, streams, &mut |run| save(unfinished(run)))?;
        if let Some(signal) = second.interruption {
            return Ok((unfinished(second), 128 + signal as u8));
        }
        second.figures = super::join(&first, &second, self.options.repeatable);
        Ok(with_status(self.subject.profile(second, Some(&first))))
    }
}
