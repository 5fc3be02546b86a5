//! Guesses which programs a command will start, for a run in which rprof would not see them start.

use std::collections::{HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MOST_WORDS: usize = 2000;
const MOST_SCRIPT_BYTES: u64 = 64 << 10;
const SEPARATORS: &[u8] = b" \t\r\n\"'`;&|<>()[]{}=,";

/// What a command names, or a script that it names.
pub struct Mentions {
    pub files: Vec<PathBuf>,
    /// The words of `env -i` are there.
    pub empty_environment: bool,
}

pub fn in_command(command: &[OsString]) -> Mentions {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let directories: Vec<_> = std::env::split_paths(&search).collect();
    let mut queue = VecDeque::from(command.to_vec());
    queue.extend(command.iter().flat_map(|it| words(it.as_bytes())));
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    while let Some(word) = queue.pop_front().filter(|_| seen.len() < MOST_WORDS) {
        if !seen.insert(word.clone()) {
            continue;
        }
        let here = PathBuf::from(&word);
        if here.is_file() {
            queue.extend(words(&script(&here).unwrap_or_default()));
            files.push(here);
        }
        let mut on_path = directories.iter().map(|directory| directory.join(&word));
        files.extend(on_path.find(|path| path.is_file()));
    }
    let has = |word: &str| seen.contains(OsStr::new(word));
    Mentions {
        empty_environment: files.iter().any(|file| file.ends_with("env"))
            && (has("-i") || has("--ignore-environment")),
        files,
    }
}

fn words(text: &[u8]) -> impl Iterator<Item = OsString> {
    let words = text.split(|byte| SEPARATORS.contains(byte));
    words.map(|word| OsStr::from_bytes(word).to_owned())
}

fn script(path: &Path) -> Option<Vec<u8>> {
    // Files of the kernel's have no size, and reading one may block or take its contents away.
    let size = path.metadata().ok()?.len().min(MOST_SCRIPT_BYTES);
    let mut text = Vec::new();
    let mut start = File::open(path).ok()?.take(size);
    start.read_to_end(&mut text).ok()?;
    (!text.contains(&0)).then_some(text)
}
