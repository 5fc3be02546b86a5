//! What the OS says about the machine, and how much of it this process may use.

pub mod arena;
pub mod cpulist;
mod identity;
mod limits;
pub mod load;
pub mod thread;
pub mod topology;

use std::path::Path;

pub use identity::identity;
pub use limits::Limits;

/// A file's text without its line end, if it can be read.
fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}

fn number<T: std::str::FromStr>(path: impl AsRef<Path>) -> Option<T> {
    text(path)?.parse().ok()
}

/// The number after `name` in a file of `name value` lines, such as `/proc/meminfo`.
/// procfs refuses a whole file that lacks a field, as those of sandboxes do.
fn field(path: impl AsRef<Path>, name: &str) -> Option<u64> {
    text(path)?.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

/// The numbers of the entries of `directory` that are named like `cpu12`, in order.
fn numbered(directory: &Path, prefix: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut numbers: Vec<u32> = entries
        .filter_map(|entry| {
            entry
                .file_name()
                .to_str()?
                .strip_prefix(prefix)?
                .parse()
                .ok()
        })
        .collect();
    numbers.sort_unstable();
    numbers
}

/// A directory holding the given `(path, text)` files.
#[cfg(test)]
fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    root
}
