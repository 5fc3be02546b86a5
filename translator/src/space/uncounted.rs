//! Reasons why some of a program's work went uncounted.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::address::GuestAddr;
use crate::x86::block::Untranslatable;

/// After any of these but the last, a thread runs its own code, unseen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Uncounted {
    NotExecutable(GuestAddr),
    Undecodable(GuestAddr),
    Unencodable(GuestAddr),
    FarTransfer(GuestAddr),
    UsesGs(GuestAddr),
    RestartableSequence(GuestAddr),
    FaultInRuntime,
    SingleStep,
    CacheFull,
    TooManyThreads,
    Not64Bit,
    TracesItself,
    CannotSetUp(String),
    /// Work was counted, but under no label.
    TooManyCounterArrays,
}

impl Uncounted {
    pub(super) fn untranslatable(address: GuestAddr, why: Untranslatable) -> Self {
        match why {
            Untranslatable::Undecodable => Self::Undecodable(address),
            Untranslatable::UsesGs => Self::UsesGs(address),
            Untranslatable::RestartableSequence => Self::RestartableSequence(address),
            Untranslatable::FarTransfer => Self::FarTransfer(address),
        }
    }
}

impl fmt::Display for Uncounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotExecutable(at) => write!(
                f,
                "a thread jumped to {at}, where rprof could not read code"
            ),
            Self::Undecodable(at) => write!(
                f,
                "a thread met an instruction at {at} that rprof does not know"
            ),
            Self::Unencodable(at) => write!(
                f,
                "a thread met code at {at} that rprof could not translate"
            ),
            Self::FarTransfer(at) => write!(f, "a thread made a far jump at {at}"),
            Self::UsesGs(at) => write!(
                f,
                "a thread uses the GS register, which rprof needs, at {at}"
            ),
            Self::RestartableSequence(at) => write!(
                f,
                "a thread began a restartable sequence at {at}, which is only safe in its own code"
            ),
            Self::FaultInRuntime => {
                write!(f, "a thread faulted in a marker or in rprof's own code")
            }
            Self::SingleStep => write!(f, "a thread began to single-step itself"),
            Self::CacheFull => write!(f, "a process ran more code than rprof has room for"),
            Self::TooManyThreads => write!(
                f,
                "a process had more threads at once than rprof has room for"
            ),
            Self::TracesItself => f.write_str(rprof_process::leak_check::TRACES_ITSELF),
            Self::Not64Bit => write!(f, "a 32-bit program was started"),
            Self::CannotSetUp(why) => write!(f, "rprof could not enter a process: {why}"),
            Self::TooManyCounterArrays => write!(
                f,
                "a process had more pairs of a thread and its open regions than rprof has room for"
            ),
        }
    }
}

#[derive(Default)]
pub struct UncountedLog {
    pub(super) certain: Vec<Uncounted>,
    /// By thread slot.
    pub(super) refusals: FxHashMap<usize, Uncounted>,
}
