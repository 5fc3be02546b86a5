//! Markers in each language, and those of other tools.

#[path = "../support/mod.rs"]
mod support;

mod bystanders;
mod languages;
mod other_tools;

use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Case, Profiled, ROOT, RPROF, succeeds};

/// A region's name, calls and FLOPs.
type Regions<'a> = &'a [(&'a str, u64, u64)];

fn main() {
    let topics = [languages::trials, other_tools::trials, bystanders::trials];
    support::run_trials(topics.iter().flat_map(|trials| trials()).collect())
}

fn has(program: &str) -> bool {
    succeeds(&[program, "--version"])
}

fn has_header(name: &str) -> bool {
    succeeds(&["cc", "-E", "-include", name, "-xc", "/dev/null"])
}

/// The static library's source, which `cargo info ittapi-sys@0.5.0` fetches.
fn itt_source() -> Option<PathBuf> {
    let home = std::env::home_dir()?.join(".cargo");
    let home = std::env::var_os("CARGO_HOME").map_or(home, PathBuf::from);
    let registries = home.join("registry/src").read_dir().ok()?;
    let source = |registry: std::fs::DirEntry| registry.path().join("ittapi-sys-0.5.0/c-library");
    registries.flatten().map(source).find(|path| path.is_dir())
}

impl Case {
    /// Runs a line of shell in the case's directory, and returns its output. `$SOURCES` has the
    /// test programs.
    #[track_caller]
    fn shell(&self, line: &str) -> String {
        let output = Command::new("sh")
            .args(["-ec", line])
            .current_dir(&self.directory)
            .env("SOURCES", Path::new(ROOT).join("tests/markers/programs"))
            .env("EXAMPLES", Path::new(ROOT).join("examples/markers"))
            .env("CC", "cc -O2 -Wall -Wextra -Werror -pthread")
            .env("RPROF", RPROF)
            .env("CARGO", env!("CARGO"))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{line}\n{stdout}{stderr}");
        stdout.into()
    }

    /// Profiles a command, which must succeed.
    #[track_caller]
    fn profile(&self, options: &[&str], command: &[&str]) -> Profiled {
        self.finish(self.rprof_run(options, command[0]).args(&command[1..]))
            .whole()
    }
}

impl Profiled {
    /// Checks that these are all the regions, and that they were balanced and alike in each run.
    #[track_caller]
    fn has_only(&self, expected: Regions) {
        let figures = |&(name, calls, flops)| (name, (Some(calls), Some(flops)));
        let rows = self.profile.regions.iter();
        let found = rows.map(|row| (row.name.as_str(), (row.calls, row.flops)));
        assert_eq!(
            std::collections::BTreeMap::from_iter(found),
            expected.iter().map(figures).collect(),
            "{}",
            self.stderr
        );
        for kind in ["runs-differ", "region-left-open", "markers-not-connected"] {
            assert_eq!(self.warnings(kind), [""; 0]);
        }
    }

    #[track_caller]
    fn warns(&self, kind: &str, mention: &str) {
        let found = self.warnings(kind).concat();
        assert!(found.contains(mention), "{kind}: {}", self.stderr);
    }
}
