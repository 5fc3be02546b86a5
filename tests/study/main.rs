//! `rprof tune`, `scale` and `sweep`, end to end.

#[path = "../support/mod.rs"]
mod support;

/// Makes a trial of each function, named for it and its module.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$($crate::support::trial(
            concat!(module_path!(), "::", stringify!($test)).trim_start_matches("study::"),
            true,
            $test,
        )),*]
    };
}

mod endings;
mod results;
mod saved;

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use support::{Case, RPROF, machine_file};

fn main() {
    let topics = [endings::trials, results::trials, saved::trials];
    support::run_trials(topics.iter().flat_map(|trials| trials()).collect())
}

impl Case {
    /// `line` is what follows `rprof`, with a shell's quoting.
    fn rprof(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(RPROF);
        command.current_dir(&self.directory).stdin(Stdio::null());
        command.env("XDG_CACHE_HOME", &self.directory);
        command.env("TMPDIR", &self.directory);
        command.env("COLUMNS", "80").env("LC_ALL", "C.UTF-8");
        command.env_remove("OMP_NUM_THREADS").arg(&words[0]);
        if words[0] != "report" {
            command.arg("--machine").arg(machine_file());
        }
        command.args(&words[1..]);
        command
    }

    /// What it printed, with every run of spaces and line breaks as one space.
    #[track_caller]
    fn says(&self, line: &str, status: i32) -> String {
        let output = self.rprof(line).output().unwrap();
        let text = flowed(&output);
        assert_eq!(output.status.code(), Some(status), "{line}\n{text}");
        text
    }

    #[track_caller]
    fn text(&self, file: &str) -> String {
        std::fs::read_to_string(self.directory.join(file)).unwrap()
    }

    #[track_caller]
    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.text(file)).unwrap()
    }
}

fn flowed(output: &Output) -> String {
    let text = [&output.stderr, &output.stdout].map(|bytes| String::from_utf8_lossy(bytes));
    Vec::from_iter(text.join(" ").split_whitespace()).join(" ")
}

#[track_caller]
fn assert_mentions(text: &str, mentions: &[&str]) {
    for mention in mentions {
        assert!(text.contains(mention), "no {mention:?} in: {text}");
    }
}

/// The value at `pointer` in each element of a list.
fn each(list: &Value, pointer: &str) -> Value {
    let at = |element: &Value| element.pointer(pointer).cloned().unwrap_or_default();
    list.as_array().unwrap().iter().map(at).collect()
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process whose id is in `file` is gone, or only waits to be reaped.
fn has_ended(file: &Path) -> bool {
    let pid = std::fs::read_to_string(file).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.trim()));
    !status.is_ok_and(|status| !status.contains("State:\tZ"))
}
