//! Why a file cannot be read.

use std::io;
use std::path::PathBuf;

use super::FORMAT;

/// Room for several hundred thousand rows.
pub(super) const MAX_FILE_BYTES: u64 = 512_000_000;

#[derive(Debug, thiserror::Error)]
#[error("{} {problem}", path.display())]
pub struct ReadError {
    pub path: PathBuf,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("is larger than {} MB, the most that rprof reads", MAX_FILE_BYTES / 1_000_000)]
    TooLarge,
    #[error("is empty; copy it again, or make a new one with `rprof run` or `rprof probe`")]
    Empty,
    #[error("is truncated: it stops short at line {0}; copy it again, or repeat the run")]
    Truncated(usize),
    #[error("is not an rprof profile: {0}; `rprof run -o FILE -- CMD` writes one")]
    Foreign(&'static str),
    #[error("has format {0}, newer than the format {FORMAT} that this rprof reads; upgrade rprof")]
    Newer(u64),
    #[error("holds a machine's roofs but no profile; pass it as `--machine FILE`")]
    OnlyMachine,
    /// With the file's text, which a pipe gives only once.
    #[error("holds a study, not a profile; `rprof report` shows it")]
    Study(String),
    #[error("is damaged: {0}")]
    Damaged(serde_json::Error),
    #[error(
        "is not a usable machine file: {0}\nGive a profile, a file from `rprof probe -o`, or TOML \
         such as:\n  threads = 4\n  gflops = 73.6\n  gbytes_per_s = 21.33"
    )]
    BadMachine(String),
}
