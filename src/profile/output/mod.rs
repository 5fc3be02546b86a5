//! A file that rprof will write, checked before the work that fills it.

mod target;

use std::env;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use serde::Serialize;
pub use target::Obstacle;
use target::Target;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {obstacle}", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    pub obstacle: Obstacle,
}

impl WriteError {
    /// Saves what a finished run has measured wherever it can, and adds that place to the error.
    pub fn save_elsewhere(mut self, value: &impl Serialize) -> Self {
        let save_in = |directory: PathBuf| {
            let mut name = tempfile::Builder::new();
            let mut file = name
                .prefix("rprof-")
                .suffix(".json")
                .tempfile_in(directory)
                .ok()?;
            file.write_all(&serde_json::to_vec_pretty(value).ok()?)
                .ok()?;
            Some(file.keep().ok()?.1)
        };
        let places = [
            env::current_dir().ok(),
            Some(env::temp_dir()),
            env::home_dir(),
        ];
        if let Obstacle::Io(cause) = &self.obstacle
            && let Some(place) = places.into_iter().flatten().find_map(save_in)
        {
            let why = match cause.kind() {
                ErrorKind::NotFound => "its directory has gone".into(),
                kind => kind.to_string(),
            };
            self.obstacle = Obstacle::SavedElsewhere(why, place);
        }
        self
    }
}

#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    target: Target,
    keep_old: AtomicBool,
}

impl Output {
    /// Checks that `path` can be written, and leaves it as it is.
    pub fn claim(path: impl AsRef<Path>) -> Result<Self, WriteError> {
        Self::new(path.as_ref(), false)
    }

    /// As [`Self::claim`], and the first save keeps an earlier file as `NAME.old`.
    pub fn claim_keeping_old(path: impl AsRef<Path>) -> Result<Self, WriteError> {
        Self::new(path.as_ref(), true)
    }

    fn new(path: &Path, keep_old: bool) -> Result<Self, WriteError> {
        let path = path.to_owned();
        match Target::find(&path).and_then(|target| target.checked(keep_old)) {
            Ok(target) => Ok(Self {
                path,
                target,
                keep_old: keep_old.into(),
            }),
            Err(obstacle) => Err(WriteError { path, obstacle }),
        }
    }

    pub fn names_a_stream(path: &Path) -> bool {
        Target::find(path).is_ok_and(|target| !matches!(target, Target::File(_)))
    }

    /// The path as the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves to a stream follow one another, so it should get only the last of a run.
    pub fn is_stream(&self) -> bool {
        !matches!(self.target, Target::File(_))
    }

    pub fn is_terminal(&self) -> bool {
        self.target.is_terminal()
    }

    /// Writes `value` as JSON. A reader of a file sees one save or the next, never a part of one.
    pub fn save(&self, value: &impl Serialize) -> Result<(), WriteError> {
        self.save_json(serde_json::to_string_pretty(value))
    }

    /// A job may have thousands of ranks, and indentation would double the size of their files.
    pub fn save_profile(&self, profile: &super::Profile) -> Result<(), WriteError> {
        match profile.job.as_ref().is_some_and(|job| job.rank.is_some()) {
            true => self.save_json(serde_json::to_string(profile)),
            false => self.save(profile),
        }
    }

    fn save_json(&self, json: serde_json::Result<String>) -> Result<(), WriteError> {
        self.save_text(&(json.map_err(|error| self.failed(error.into()))? + "\n"))
    }

    pub fn save_text(&self, text: &str) -> Result<(), WriteError> {
        self.save_bytes(text.as_bytes())
    }

    pub fn save_bytes(&self, bytes: &[u8]) -> Result<(), WriteError> {
        match self.target.write(bytes, &self.keep_old) {
            // The reader has seen all that it wanted.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.map_err(|error| self.failed(error)),
        }
    }

    fn failed(&self, error: io::Error) -> WriteError {
        WriteError {
            path: self.path.clone(),
            obstacle: error.into(),
        }
    }
}
