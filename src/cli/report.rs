use std::path::PathBuf;

use crate::profile;

/// Show a saved profile
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A profile written by `rprof run`
    file: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    let profile = profile::read(&args.file)?;
    super::print(&(serde_json::to_string_pretty(&profile)? + "\n"))?;
    Ok(0)
}
