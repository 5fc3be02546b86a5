//! What the commands that save a profile have in common.

mod options;

#[cfg(target_arch = "x86_64")]
mod own;
#[cfg(target_arch = "x86_64")]
mod supported;

pub use options::{Backend, Common, positive_seconds, seconds};
#[cfg(target_arch = "x86_64")]
pub use own::OwnRun;
#[cfg(target_arch = "x86_64")]
pub use supported::{Choice, machine};

#[cfg(not(target_arch = "x86_64"))]
pub fn unsupported() -> anyhow::Result<u8> {
    anyhow::bail!(
        "this machine is {}, and rprof measures only on x86-64. Run the program there; `rprof report` shows its profile anywhere.",
        std::env::consts::ARCH
    )
}
