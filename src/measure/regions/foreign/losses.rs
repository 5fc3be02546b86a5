//! The programs and libraries whose markers could not be read, and why.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::measure::RunWarning;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    LinkedStatically,
    StaticItt,
    LoadedLate,
    NotPredicted,
    Setuid,
    OtherUser,
    OtherProc,
    StackUnchanged,
}

impl Loss {
    /// A file can show that it may have markers, but not that it calls them. Hence each "if".
    fn explanation(self) -> &'static str {
        match self {
            Self::LinkedStatically => {
                "LIKWID or PAPI is linked into it statically. If it marks regions with them, link \
                 the shared library"
            }
            Self::StaticItt => {
                "it is static and has no dlopen, with which ITT loads its collector. If it marks \
                 tasks, link it with glibc and -ldl, or without -static"
            }
            Self::LoadedLate => "it was loaded at run time. Set RPROF_OTHER_MARKERS=always",
            Self::NotPredicted => {
                "the first run of --twice did not expect them. Set RPROF_OTHER_MARKERS=always"
            }
            Self::Setuid => {
                "it is setuid or has file capabilities. If it marks regions, run a plain copy"
            }
            Self::OtherUser => {
                "it runs as another user, or with other privileges. If it or the code that it \
                 loads marks regions, start rprof in the same way"
            }
            Self::OtherProc => {
                "it has another /proc. If it or the code that it loads marks regions, start rprof \
                 inside its container"
            }
            Self::StackUnchanged => {
                "its environment could not be changed. Make it the command of rprof run"
            }
        }
    }
}

#[derive(Default)]
pub struct Losses(BTreeMap<Loss, BTreeSet<String>>);

impl Losses {
    pub fn add(&mut self, file: &Path, loss: Loss) {
        let path = file.read_link().unwrap_or_else(|_| file.into());
        let name = path.file_name().unwrap_or_default().display().to_string();
        self.0.entry(loss).or_default().insert(name);
    }

    pub fn warnings(&self) -> Vec<RunWarning> {
        let warning = |(loss, names): (&Loss, &BTreeSet<String>)| {
            RunWarning::MarkersLost(names.iter().cloned().collect(), loss.explanation())
        };
        self.0.iter().map(warning).collect()
    }
}
