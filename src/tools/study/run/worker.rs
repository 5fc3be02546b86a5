//! Each run is measured by another rprof process, so that whatever it does, the study goes on.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use tempfile::TempDir;

use crate::profile;
use crate::profile::{FORMAT, Machine, Profile};

/// The hidden subcommand that measures one run.
pub const WORKER_COMMAND: &str = "study-run";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// Native, with nothing but the markers.
    Time,
    /// For work and traffic.
    Count,
}

pub struct Worker {
    rprof: PathBuf,
    directory: TempDir,
    backend: String,
}

impl Worker {
    pub fn new(machine: &Machine, backend: &str) -> anyhow::Result<Self> {
        let directory = TempDir::with_prefix("rprof-")
            .context("cannot make a temporary directory; set TMPDIR to a writable one")?;
        let roofs = serde_json::json!({ "format": FORMAT, "machine": machine });
        std::fs::write(directory.path().join("machine.json"), roofs.to_string())
            .context("cannot write in the temporary directory; set TMPDIR to one with room")?;
        Ok(Self {
            rprof: std::env::current_exe().context("cannot find rprof's own executable")?,
            directory,
            backend: backend.into(),
        })
    }

    pub fn command(&self, pass: Pass, program: &[OsString]) -> Command {
        let mut command = Command::new(&self.rprof);
        command.args([WORKER_COMMAND, "--backend", &self.backend]);
        command.args((pass == Pass::Time).then_some("--time-only"));
        command.arg("--machine");
        command.arg(self.directory.path().join("machine.json"));
        command.arg("--output").arg(self.profile_path());
        command.arg("--").args(program);
        command
    }

    /// That of the run that has just succeeded.
    pub fn profile(&self) -> anyhow::Result<Profile> {
        Ok(profile::read(self.profile_path())?)
    }

    fn profile_path(&self) -> PathBuf {
        self.directory.path().join("run.json")
    }
}
