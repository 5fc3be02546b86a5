//! All that the search asks of a program.

use crate::tools::study::{Ending, Setting};

/// Why a study goes no further.
#[derive(Debug)]
pub enum Halt {
    Ended(Ending),
    Error(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub trait Bench {
    /// The seconds of one more run, or `None` if it failed.
    fn time(&mut self, setting: &Setting) -> Result<Option<f64>, Halt>;

    /// Asked once of each setting that takes the lead.
    fn is_at_roof(&mut self, setting: &Setting) -> Result<bool, Halt>;

    /// The share of the time budget that is spent; 0 if there is none.
    fn spent(&self) -> f64;
}
