//! `rprof markers`

use std::fs;
use std::path::PathBuf;

use anyhow::Context;

use crate::profile::Output;

/// Write the files that a program needs to mark its regions
///
/// Writes rprof.h, for C and C++, and the crate rprof-markers, for Rust. Neither needs a link flag,
/// and without rprof a marker only tests a pointer.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to write them; it is made if it does not exist
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<u8> {
    for (name, text) in rprof_markers::FILES {
        let path = args.directory.join(name);
        let parent = path.parent().unwrap_or(&args.directory);
        fs::create_dir_all(parent)
            .with_context(|| format!("cannot make the directory {}", parent.display()))?;
        Output::claim(&path)?.save_text(text)?;
    }
    let directory = crate::report::inert(&args.directory.to_string_lossy());
    super::print(&format!(
        "C and C++:  #include \"rprof.h\", and compile with -I{directory}\n\
         Rust:       cargo add rprof-markers --path {directory}/rprof-markers\n"
    ))?;
    Ok(0)
}
