//! Finds the program to run, and says early why it cannot be.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("{}: no such program. {hint}", name.display())]
    NotFound { name: PathBuf, hint: String },
    #[error("{}: cannot be executed: {why}", path.display())]
    CannotExecute { path: PathBuf, why: String },
    #[error("{}: {why}", path.display())]
    Unsupported { path: PathBuf, why: &'static str },
}

pub struct Program {
    pub path: PathBuf,
    /// With the name as typed first.
    pub arguments: Vec<OsString>,
}

impl Program {
    /// Searches `PATH` as a shell does.
    pub fn find(arguments: Vec<OsString>) -> Result<Self, ProgramError> {
        let name = Path::new(arguments.first().map_or(OsStr::new(""), |name| name));
        let has_slash = name.as_os_str().as_bytes().contains(&b'/');
        let search =
            std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let candidates: Vec<_> = match has_slash {
            true => vec![name.to_path_buf()],
            false => std::env::split_paths(&search)
                .map(|directory| Path::new(".").join(directory).join(name))
                .filter(|path| path.is_file())
                .collect(),
        };
        let is_executable =
            |path: &&PathBuf| path.is_file() && access(*path, AccessFlags::X_OK).is_ok();
        if let Some(path) = candidates.iter().find(is_executable) {
            check_format(path)?;
            return Ok(Self {
                path: path.clone(),
                arguments,
            });
        }
        let Some(path) = candidates
            .into_iter()
            .find(|path| path.try_exists().unwrap_or(true))
        else {
            let hint = match !has_slash && name.is_file() {
                true => format!(
                    "To run the one in this directory, write ./{}",
                    name.display()
                ),
                false => "Check its name and your PATH.".into(),
            };
            return Err(ProgramError::NotFound {
                name: name.into(),
                hint,
            });
        };
        let why = match path.metadata() {
            Ok(found) if found.is_dir() => "it is a directory. Name the program in it.".into(),
            Ok(_) => {
                "permission denied. Try chmod +x, and check that its file system allows programs."
                    .into()
            }
            Err(error) => format!("{error}. Check the directories that lead to it."),
        };
        Err(ProgramError::CannotExecute { path, why })
    }

    /// Explains a failed `exec`.
    pub fn failure(&self, error: &io::Error) -> ProgramError {
        let why = match error.kind() {
            io::ErrorKind::NotFound => {
                "its interpreter is missing. Check its #! line, or its loader with ldd.".into()
            }
            _ => error.to_string(),
        };
        ProgramError::CannotExecute {
            path: self.path.clone(),
            why,
        }
    }
}

fn check_format(path: &Path) -> Result<(), ProgramError> {
    const I386: u16 = 3;
    const X86_64: u16 = 62;
    let Ok(mut file) = File::open(path) else {
        return Ok(());
    };
    let mut header = [0; 64];
    if file.read(&mut header).is_err() || !header.starts_with(b"\x7fELF") {
        return Ok(());
    }
    let cannot_execute = |why: &str| {
        Err(ProgramError::CannotExecute {
            path: path.into(),
            why: why.into(),
        })
    };
    let is_64_bit = header[4] == 2;
    match u16::from_le_bytes([header[18], header[19]]) {
        X86_64 if is_64_bit && is_loadable(&header, &file) => Ok(()),
        // The kernel would refuse it, and it would then be read as a shell script.
        X86_64 if is_64_bit => cannot_execute("it is cut short, or not linked. Build it again."),
        X86_64 | I386 => Err(ProgramError::Unsupported {
            path: path.into(),
            why: "it is a 32-bit program, and rprof profiles only x86-64 ones. Build it without -m32.",
        }),
        _ => cannot_execute("it was built for another processor. Build it for x86-64."),
    }
}

/// Whether a 64-bit ELF file has program headers, and is long enough to hold them.
fn is_loadable(header: &[u8; 64], file: &File) -> bool {
    const ENTRY_BYTES: u64 = 56;
    let start = u64::from_le_bytes(std::array::from_fn(|byte| header[32 + byte]));
    let entries = u64::from(u16::from_le_bytes([header[56], header[57]]));
    let end = start.saturating_add(entries * ENTRY_BYTES);
    entries > 0 && file.metadata().is_ok_and(|found| found.len() >= end)
}
