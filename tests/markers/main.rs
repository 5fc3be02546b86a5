//! Markers in each language, and those of other tools.

#[path = "../support/mod.rs"]
mod support;

mod bystanders;
mod languages;
mod losses;
mod other_tools;

use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Case, Profiled, ROOT, RPROF, succeeds};

const PYTHON: &str = "/usr/bin/python3";
const PYTHON_REGION: &str = "import rprof; rprof.begin('solve'); rprof.end('solve')";

/// A region's name, calls and FLOPs.
type Regions<'a> = &'a [(&'a str, u64, u64)];

fn main() {
    let topics = [
        languages::trials,
        other_tools::trials,
        bystanders::trials,
        losses::trials,
    ];
    support::run_trials(topics.iter().flat_map(|trials| trials()).collect())
}

fn has(program: &str) -> bool {
    succeeds(&[program, "--version"])
}

fn has_header(name: &str) -> bool {
    preprocesses(&["-xc", "-include", name])
}

fn preprocesses(flags: &[&str]) -> bool {
    succeeds(&[&["cc", "-E"], flags, &["/dev/null"]].concat())
}

/// The static library's source, which `cargo info ittapi-sys@0.5.0` fetches.
fn itt_source() -> Option<PathBuf> {
    let home = std::env::home_dir()?.join(".cargo");
    let home = std::env::var_os("CARGO_HOME").map_or(home, PathBuf::from);
    let registries = home.join("registry/src").read_dir().ok()?;
    let source = |registry: std::fs::DirEntry| registry.path().join("ittapi-sys-0.5.0/c-library");
    registries.flatten().map(source).find(|path| path.is_dir())
}

/// Lines of shell that build `itt.c`, to which flags can be added.
fn itt_build() -> Option<String> {
    let itt = itt_source()?.display().to_string();
    Some(format!(
        "cc -c -I{itt}/include {itt}/src/ittnotify/ittnotify_static.c
         $CC -isystem {itt}/include $SOURCES/itt.c ittnotify_static.o -ldl"
    ))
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

    /// Builds `marked` from the test program for `likwid` or `papi`, with that tool's library.
    fn build_marked(&self, tool: &str) {
        self.shell(&format!("$CC $SOURCES/{tool}.c -l{tool} -o marked"));
    }

    /// Builds `own` and `libown.so` from `own.c`, and `late`, which loads a library.
    fn build_own(&self) {
        self.shell(
            "$RPROF markers files; $CC -Ifiles $SOURCES/own.c -o own
             $CC -Ifiles -shared -fPIC $SOURCES/own.c -o libown.so; $CC $SOURCES/late.c -ldl -o late",
        );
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
        let found = rows.map(|row| (row.name.as_str(), (row.calls, row.flops.value())));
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
