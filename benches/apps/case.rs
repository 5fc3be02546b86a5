//! One application on some number of threads.

use std::fs;

use anyhow::{Context, Result};
use rprof::profile::{Machine, Profile};

use crate::applications::{Application, ENVIRONMENT, INPUTS, SOURCES, TEST_INPUTS};
use crate::support::runner::Runner;

pub struct Case {
    pub name: String,
    pub runner: Runner,
    words: Vec<String>,
}

impl Case {
    pub fn name(application: &Application, threads: usize) -> String {
        format!("{}-{threads}", application.name)
    }

    /// Builds it, unless an earlier run has.
    pub fn prepare(
        application: &Application,
        (threads, size): (usize, u32),
        machine: &Machine,
    ) -> Result<Self> {
        let name = Self::name(application, threads);
        let mut runner = Runner::without_roofs()?.inside(&name, machine)?;
        let (size, threads) = (size.to_string(), threads.to_string());
        let variables = [
            ("THREADS", threads.as_str()),
            ("OMP_NUM_THREADS", &threads),
            ("OPENBLAS_NUM_THREADS", &threads),
            ("SIZE", &size),
            ("INPUTS", INPUTS),
            ("TEST_INPUTS", TEST_INPUTS),
            ("SOURCES", SOURCES),
        ];
        (variables.iter().chain(&ENVIRONMENT)).for_each(|(name, value)| runner.set(name, value));
        let run = |script| {
            runner
                .native(&["sh", "-ec", script])
                .with_context(|| format!("cannot prepare {name}"))
        };
        let stamp = runner.directory.join("built");
        if fs::read_to_string(&stamp).ok().as_deref() != Some(application.build) {
            run(application.build)?;
            fs::write(stamp, application.build)?;
        }
        run(application.inputs)?;
        let fill_in = |word: &str| {
            let fill_in = |word: String, (name, value): &(&str, &str)| {
                word.replace(&format!("${name}"), value)
            };
            variables.iter().fold(word.into(), fill_in)
        };
        let words = application.command.split(' ').map(fill_in).collect();
        Ok(Self {
            name,
            runner,
            words,
        })
    }

    fn words(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).collect()
    }

    pub fn native_seconds(&self) -> Result<f64> {
        Ok(self.runner.native(&self.words())?.seconds)
    }

    /// The whole command's seconds, and its profile, which is also kept as `NAME.json`.
    pub fn profile(&self, name: &str, options: &[&str]) -> Result<(f64, Profile)> {
        let (timed, profile) = self.runner.profiled(options, &self.words())?;
        let file = |name| self.runner.directory.join(format!("{name}.json"));
        fs::rename(file("rprof"), file(name))?;
        Ok((timed.seconds, profile))
    }
}
