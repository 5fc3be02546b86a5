//! `rprof run`, end to end.

#[path = "../support/mod.rs"]
mod support;

mod counts;
mod endings;
mod job;
mod launch;
mod limits;
mod markers;
mod real_programs;
mod regions;
mod sampling;
mod sanitizers;
mod signals;
mod terminal;
mod traffic;
mod twice;
mod window;

use std::path::PathBuf;
use std::process::Command;

use support::{Case, Profiled};

/// Makes a trial of each function, named for it and its module. `if` gives what it needs.
#[macro_export]
macro_rules! trials {
    ($($test:ident $(if $can_run:expr)?),* $(,)?) => {
        vec![$($crate::support::trial(
            concat!(module_path!(), "::", stringify!($test)).trim_start_matches("run::"),
            true $(&& $can_run)?,
            $test,
        )),*]
    };
}

fn main() {
    let topics = [
        counts::trials,
        endings::trials,
        launch::trials,
        limits::trials,
        markers::trials,
        real_programs::trials,
        regions::trials,
        sampling::trials,
        sanitizers::trials,
        signals::trials,
        terminal::trials,
        traffic::trials,
        twice::trials,
        window::trials,
    ];
    support::run_trials(topics.iter().flat_map(|trials| trials()).collect())
}

/// Whether the C compiler has a file, such as a library.
fn compiler_finds(flags: &[&str], file: &str) -> bool {
    let mut query = Command::new("cc");
    query.args(flags).arg(format!("-print-file-name={file}"));
    query.output().unwrap().stdout.starts_with(b"/")
}

/// One that this process may use, for `taskset`.
fn some_cpu() -> String {
    nix::sched::sched_getcpu().unwrap().to_string()
}

/// `command`, started by another program.
fn through(launcher: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(launcher[0]);
    outer.args(&launcher[1..]);
    outer.arg(command.get_program()).args(command.get_args());
    outer.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    outer.current_dir(command.get_current_dir().unwrap());
    outer.stdin(std::process::Stdio::null());
    outer
}

/// `command`, after a line of shell such as a `ulimit`.
fn after(setup: &str, command: &Command) -> Command {
    through(
        &["sh", "-c", &format!("{setup}; exec \"$@\""), "sh"],
        command,
    )
}

impl Case {
    fn program(&self, name: &str, flags: &[&str]) -> PathBuf {
        self.compile(&format!("tests/run/programs/{name}"), flags)
    }

    /// Profiles one scene of `regions.c`.
    fn scene(&self, options: &[&str], scene: &str) -> Profiled {
        let program = self.program("regions.c", &[]);
        self.finish(self.rprof_run(options, program).arg(scene))
            .whole()
    }
}

impl Profiled {
    /// Checks the name, calls and FLOPs of every region.
    #[track_caller]
    fn assert_regions(&self, expected: &[(&str, u64, u64)]) {
        let rows = self.profile.regions.iter();
        let mut found: Vec<_> = rows
            .map(|row| (row.name.as_str(), row.calls, row.flops.value()))
            .collect();
        let mut expected: Vec<_> = expected
            .iter()
            .map(|&(name, calls, flops)| (name, Some(calls), Some(flops)))
            .collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{}", self.stderr);
    }

    /// Checks that there is just one warning of a kind, and what it mentions.
    #[track_caller]
    fn assert_warns(&self, kind: &str, mention: &str) {
        let found = self.warnings(kind);
        assert!(
            matches!(found[..], [only] if only.contains(mention)),
            "{kind}: {found:?}\n{}",
            self.stderr
        );
    }

    #[track_caller]
    fn assert_no_warning(&self, kind: &str) {
        assert_eq!(self.warnings(kind), [""; 0]);
    }
}

#[track_caller]
fn assert_within(share: f64, found: f64, expected: f64) {
    assert!(
        (found / expected - 1.0).abs() <= share,
        "{found} is not within {share} of {expected}"
    );
}
