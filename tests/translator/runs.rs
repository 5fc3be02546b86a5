//! Runs a program natively and in each of the translator's modes, and gives up on one that hangs.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::support::{Case, Profiled};

const HANG: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Counting,
    Default,
    Traced,
    TracedWithoutFastPaths,
}

impl Mode {
    pub const ALL: [Self; 4] = [
        Self::Counting,
        Self::Default,
        Self::Traced,
        Self::TracedWithoutFastPaths,
    ];

    pub fn command(self, case: &Case, program: impl AsRef<OsStr>) -> Command {
        let (options, fast_paths): (&[&str], _) = match self {
            Self::Counting => (&["--no-cache-model"], "on"),
            Self::Default => (&[], "on"),
            Self::Traced => (&["--twice"], "on"),
            Self::TracedWithoutFastPaths => (&["--twice"], "off"),
        };
        let mut command = case.rprof_run(options, program);
        command.env("RPROF_FAST_PATHS", fast_paths);
        // A busy machine stretches the untraced gaps of a second run until they hide much of it.
        command.env("RPROF_TRACE_GAPS", "off");
        command
    }

    /// Checks that the program succeeded, also in a second run, and was counted whole.
    pub fn profile(self, case: &Case, program: &Path, arguments: &[&str]) -> Profiled {
        let run = case.collect(output(self.command(case, program).args(arguments)));
        // A busy machine can make the two runs differ in time alone.
        let failed_again = run
            .warnings("runs-differ")
            .iter()
            .any(|how| how.contains("status"));
        let unseen =
            !run.warnings("uncounted").is_empty() || !run.warnings("no-second-run").is_empty();
        assert!(
            run.status == Some(0) && !failed_again && !unseen,
            "{self:?}: {:?}\n{}",
            run.status,
            run.stderr
        );
        run
    }
}

pub fn compile(case: &Case, name: &str, flags: &[&str]) -> PathBuf {
    case.compile(&format!("tests/translator/programs/{name}"), flags)
}

/// What the last program to run says that it did.
pub fn tallied_flops(case: &Case) -> u64 {
    u64::from_le_bytes(
        fs::read(case.directory.join("flops"))
            .unwrap()
            .try_into()
            .unwrap(),
    )
}

/// Returns the output of a run that must succeed.
pub fn natively(case: &Case, program: impl AsRef<OsStr>, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    let output = output(
        command
            .args(arguments)
            .current_dir(&case.directory)
            .stdin(Stdio::null()),
    );
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn output(command: &mut Command) -> Output {
    supervise(command, |child| child.wait_with_output().unwrap())
}

/// Starts a process group, and kills it if `service` takes too long or panics.
pub fn supervise<T>(command: &mut Command, service: impl FnOnce(Child) -> T) -> T {
    let child = command
        .process_group(0)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let group = Pid::from_raw(child.id() as i32);
    let (finished, has_finished) = mpsc::channel();
    let watchdog = thread::spawn(move || {
        let outcome = has_finished.recv_timeout(HANG);
        if outcome.is_err() {
            let _ = killpg(group, Signal::SIGKILL);
        }
        outcome == Err(RecvTimeoutError::Timeout)
    });
    let result = service(child);
    let _ = finished.send(());
    assert!(!watchdog.join().unwrap(), "{command:?} hung");
    result
}
