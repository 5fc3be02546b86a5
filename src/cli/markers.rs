//! `rprof markers`

use std::fs;
use std::path::PathBuf;

use anyhow::Context;

use super::output::print;
use crate::profile::Output;

/// Write the files that a program needs to mark its regions
///
/// Writes rprof.h for C and C++, a Fortran module, a Python package, a Rust crate, and files for
/// CMake and pkg-config. None needs a link flag, and without rprof a marker does nothing. See
/// rprof-markers(3). Programs that are marked for LIKWID, PAPI or ITT need none of them.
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
    // CMake reads a relative path from the source directory.
    let directory = std::path::absolute(&args.directory)?;
    let directory = crate::report::printable(&directory.to_string_lossy());
    print(&format!(
        "C and C++:   #include \"rprof.h\", and compile with -I{directory}\n\
         Fortran:     use rprof, and compile {directory}/rprof.f90 first\n\
         Python:      pip install {directory}/python\n\
         Rust:        cargo add rprof-markers --path {directory}/rprof-markers\n\
         CMake:       find_package(rprof), with -DCMAKE_PREFIX_PATH={directory}\n\
         pkg-config:  PKG_CONFIG_PATH={directory} pkg-config --cflags rprof\n"
    ))?;
    Ok(0)
}
