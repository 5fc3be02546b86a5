use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "roofs can be measured only on x86-64, and this machine is {}; \
         describe it in a file and pass --machine FILE",
        std::env::consts::ARCH
    )]
    Architecture,
    #[error("{asked} threads were asked for, but this process may use 1 to {allowed}")]
    Threads { asked: u32, allowed: usize },
    #[error(
        "only {free} bytes of memory are free for the probes; \
         raise the memory limit or pass --machine FILE"
    )]
    Memory { free: u64 },
    #[error("cannot build the probe {kernel}: {reason}")]
    Kernel { kernel: String, reason: String },
    #[error("cannot {action}")]
    Os {
        action: &'static str,
        source: io::Error,
    },
    #[error("a probe thread ended unexpectedly")]
    WorkerLost,
}

impl Error {
    pub(crate) fn os(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Os { action, source }
    }
}
