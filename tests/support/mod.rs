//! Builds programs and profiles them with the real binary.
//!
//! Each test has a directory of its own under `target/tmp`, which is kept for a look after a failure.
#![allow(dead_code)] // Each test program uses a part.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use libtest_mimic::{Arguments, Trial};
use rprof::profile::{Profile, Row};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const RPROF: &str = env!("CARGO_BIN_EXE_rprof");

/// Made-up roofs and small caches, so that tests need no probe and no large arrays.
pub fn machine_file() -> PathBuf {
    Path::new(ROOT).join("tests/support/machine.json")
}

pub fn run_trials(trials: Vec<Trial>) -> ! {
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

/// A test that shows as ignored unless it `can_run` here.
pub fn trial(name: &str, can_run: bool, test: impl FnOnce(&Case) + Send + 'static) -> Trial {
    let case_name = name.to_owned();
    let run = move || {
        test(&Case::new(&case_name));
        Ok(())
    };
    Trial::test(name, run).with_ignored_flag(!can_run)
}

/// Whether a command, such as a check for a package, succeeds.
pub fn succeeds(command: &[&str]) -> bool {
    let run = Command::new(command[0])
        .args(&command[1..])
        .stdin(Stdio::null())
        .output();
    run.is_ok_and(|output| output.status.success())
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}\n{stderr}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn cpu_has(flag: &str) -> bool {
    fs::read_to_string("/proc/cpuinfo")
        .unwrap()
        .split_whitespace()
        .any(|word| word == flag)
}

pub struct Case {
    pub directory: PathBuf,
}

impl Case {
    pub fn new(name: &str) -> Self {
        let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(env!("CARGO_CRATE_NAME"))
            .join(name);
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir_all(&directory).unwrap();
        Self { directory }
    }

    /// Compiles a C or C++ file, named from the repository's root, with warnings denied.
    pub fn compile(&self, source: &str, flags: &[&str]) -> PathBuf {
        self.compile_with(
            if source.ends_with(".c") { "cc" } else { "c++" },
            source,
            flags,
        )
    }

    pub fn compile_with(&self, compiler: &str, source: &str, flags: &[&str]) -> PathBuf {
        let source = Path::new(ROOT).join(source);
        let program = self.directory.join(source.file_stem().unwrap());
        stdout_of(
            Command::new(compiler)
                .args(["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"])
                .arg(Path::new(ROOT).join("markers/include"))
                .arg(&source)
                .arg("-o")
                .arg(&program)
                .args(flags),
        );
        program
    }

    /// `rprof run OPTIONS -- PROGRAM`, to which arguments can be added.
    pub fn rprof_run(&self, options: &[&str], program: impl AsRef<OsStr>) -> Command {
        self.rprof_run_with("instrument", options, program)
    }

    pub fn rprof_run_with(
        &self,
        backend: &str,
        options: &[&str],
        program: impl AsRef<OsStr>,
    ) -> Command {
        let mut command = Command::new(RPROF);
        command
            .current_dir(&self.directory)
            .env("XDG_CACHE_HOME", &self.directory)
            .stdin(Stdio::null());
        command
            .args(["run", "--backend", backend, "--seed", "1", "--machine"])
            .arg(machine_file());
        command.args(options).arg("--").arg(program);
        command
    }

    /// `command`, with the system call of this number refused.
    pub fn denying(&self, call: libc::c_long, command: &Command) -> Command {
        let mut denied = Command::new(self.compile("tests/support/deny.c", &[]));
        denied
            .arg(call.to_string())
            .arg(command.get_program())
            .args(command.get_args())
            .current_dir(&self.directory)
            .env("XDG_CACHE_HOME", &self.directory)
            .stdin(Stdio::null());
        denied
    }

    /// Runs a command from [`Self::rprof_run`] to its end.
    pub fn finish(&self, command: &mut Command) -> Profiled {
        self.collect(command.output().unwrap())
    }

    pub fn collect(&self, output: Output) -> Profiled {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        let profile = rprof::profile::read(self.directory.join("rprof.json"))
            .unwrap_or_else(|error| panic!("{error}\n{stderr}"));
        Profiled {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr,
            profile,
        }
    }
}

pub struct Profiled {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub profile: Profile,
}

impl Profiled {
    /// Checks that the program succeeded and was measured whole.
    #[track_caller]
    pub fn whole(self) -> Self {
        assert!(
            self.status == Some(0) && !self.profile.partial,
            "status {:?}\n{}\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn region(&self, name: &str) -> &Row {
        let row = self.profile.regions.iter().find(|row| row.name == name);
        row.unwrap_or_else(|| panic!("no region {name}\n{}", self.stderr))
    }

    /// The messages of the warnings of one kind.
    pub fn warnings(&self, kind: &str) -> Vec<&str> {
        self.profile
            .warnings
            .iter()
            .filter(|warning| warning.kind == kind)
            .map(|warning| warning.message.as_str())
            .collect()
    }
}
