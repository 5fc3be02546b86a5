//! `rprof run`

mod args;

#[cfg(not(target_arch = "x86_64"))]
pub fn run(_: Args) -> anyhow::Result<u8> {
    super::measuring::unsupported()
}

pub use args::Args;
#[cfg(target_arch = "x86_64")]
pub use supported::{run, with_program_status};

#[cfg(target_arch = "x86_64")]
mod launch;
#[cfg(target_arch = "x86_64")]
mod rank;
#[cfg(target_arch = "x86_64")]
mod supported;
