//! Reads the lines around a place in the source.
//!
//! A profile may come from anyone and the page may go to anyone, so only regular files that are
//! named like source code are opened.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use serde::Serialize;

use crate::report::printable;

const LARGEST_FILE: u64 = 4_000_000;
const ALL_FILES: u64 = 64_000_000;
const LINES_BEFORE: u32 = 4;
const LINES_AFTER: u32 = 12;
const LONGEST_LINE: usize = 200;

const EXTENSIONS: &str = "adb asm c c++ cc cpp cs cu cuh cxx d f f03 f08 f18 f77 f90 f95 for fpp ftn go h \
    h++ hh hpp hxx inc inl ipp ispc java jl js nim pas pxd pxi py pyx rs s swift tcc tpp txx zig";

#[derive(Serialize)]
pub struct Excerpt {
    file: String,
    line: u32,
    /// The number of the first of `lines`.
    first: u32,
    lines: Vec<String>,
    /// Why there are no lines, or why they may be wrong.
    problem: Option<String>,
}

struct Source {
    text: String,
    /// Where each line starts.
    starts: Vec<u32>,
    modified_at: u64,
}

pub struct Sources {
    run_started_at: Option<u64>,
    files: HashMap<String, io::Result<Source>>,
    bytes_read: u64,
}

impl Sources {
    pub fn new(run_started_at: Option<u64>) -> Self {
        Self {
            run_started_at,
            files: HashMap::new(),
            bytes_read: 0,
        }
    }

    pub fn excerpt(&mut self, file: &str, line: u32) -> Excerpt {
        let source = self
            .files
            .entry(file.into())
            .or_insert_with(|| read(file, &mut self.bytes_read));
        let first = line.saturating_sub(LINES_BEFORE).max(1);
        let (lines, problem) = match source {
            Err(error) if error.kind() == io::ErrorKind::NotFound => (
                Vec::new(),
                Some("Not found. Write the report where the program was built.".into()),
            ),
            Err(error) => (Vec::new(), Some(format!("Not shown: {error}."))),
            Ok(source) if source.starts.len() < line.max(1) as usize => (
                Vec::new(),
                Some("The file has no such line, so it has changed since the build.".into()),
            ),
            Ok(source) => {
                let rest = &source.text[source.starts[first as usize - 1] as usize..];
                let lines = rest.lines().take((line + LINES_AFTER + 1 - first) as usize);
                let is_newer = self
                    .run_started_at
                    .is_some_and(|start| source.modified_at > start);
                let doubt = is_newer
                    .then(|| "The file is newer than the run, so its lines may have moved.".into());
                (lines.map(tidy).collect(), doubt)
            }
        };
        Excerpt {
            file: printable(file),
            line,
            first,
            lines,
            problem,
        }
    }
}

fn read(file: &str, bytes_read: &mut u64) -> io::Result<Source> {
    let path = fs::canonicalize(file)?;
    let (metadata, extension) = (fs::metadata(&path)?, path.extension().unwrap_or_default());
    let refusals = [
        (!metadata.is_file(), "it is not a regular file"),
        (
            !EXTENSIONS
                .split(' ')
                .any(|known| extension.eq_ignore_ascii_case(known)),
            "its name is not that of a source file",
        ),
        (metadata.len() > LARGEST_FILE, "it is larger than 4 MB"),
        (
            *bytes_read > ALL_FILES,
            "longer rows have used up the 64 MB of source that a report reads",
        ),
    ];
    if let Some((_, reason)) = refusals.into_iter().find(|refusal| refusal.0) {
        return Err(io::Error::other(reason));
    }
    // It may have become a FIFO, or grown, since the look at it.
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let mut bytes = Vec::new();
    *bytes_read += file.take(LARGEST_FILE).read_to_end(&mut bytes)? as u64;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    let start =
        |next: &mut u32, line: &str| Some(std::mem::replace(next, *next + line.len() as u32));
    Ok(Source {
        starts: text.split_inclusive('\n').scan(0, start).collect(),
        text,
        modified_at: metadata.mtime().try_into().unwrap_or(0),
    })
}

fn tidy(line: &str) -> String {
    let line: String = line
        .trim_start_matches('\u{feff}')
        .chars()
        .take(LONGEST_LINE)
        .collect();
    printable(&line.replace('\t', "    "))
}
