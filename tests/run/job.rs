//! A command that a test talks to while it runs, in a session of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, setsid};

use crate::support::{Case, Profiled};

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(40);

pub struct Job<'a> {
    case: &'a Case,
    child: Child,
    input: Option<File>,
    lines: Receiver<String>,
}

impl<'a> Job<'a> {
    pub fn start(case: &'a Case, command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        Self::start_reading(case, command, reader.into(), writer.into())
    }

    /// What is written to `input` must come out of `stdin`. If that is a terminal, it controls the job.
    pub fn start_reading(
        case: &'a Case,
        mut command: Command,
        stdin: OwnedFd,
        input: OwnedFd,
    ) -> Self {
        let _ = fs::remove_file(case.directory.join("rprof.json"));
        let stderr = File::create(case.directory.join("stderr")).unwrap();
        command.stdin(stdin).stdout(Stdio::piped()).stderr(stderr);
        // SAFETY: makes only async-signal-safe calls.
        unsafe {
            command.pre_exec(|| {
                setsid()?;
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                // Tests may be run in the background, or under nohup.
                for signal in 1..32 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self {
            case,
            child,
            input: Some(input.into()),
            lines,
        }
    }

    /// Profiles `puppet.c`, and returns its process id too.
    pub fn puppet(case: &'a Case, options: &[&str]) -> (Self, Pid) {
        let job = Self::start(case, case.rprof_run(options, case.program("puppet.c", &[])));
        let puppet = job.read_pid();
        (job, puppet)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn write(&self, text: &str) {
        self.input
            .as_ref()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    #[track_caller]
    pub fn read_line(&self) -> String {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(error) => panic!("no line: {error}\n{}", self.stderr()),
        }
    }

    #[track_caller]
    pub fn read_pid(&self) -> Pid {
        Pid::from_raw(self.read_line().parse().unwrap())
    }

    /// Has the puppet do something, and waits until it has.
    #[track_caller]
    pub fn order(&self, command: &str) {
        self.write(&format!("{command}\n"));
        assert_eq!(self.read_line(), "ok");
    }

    fn stderr(&self) -> String {
        fs::read_to_string(self.case.directory.join("stderr")).unwrap()
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the command ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        self.child.wait().unwrap()
    }

    /// Waits for every process of the job to end. The output is what has not been read yet.
    pub fn output(mut self) -> Output {
        let status = self.wait();
        let mut stdout = String::new();
        loop {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => stdout += &(line + "\n"),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(error) => panic!("{error}: {:?} are left", self.processes()),
            }
        }
        wait_until("no process is left", || self.processes().is_empty());
        Output {
            status,
            stdout: stdout.into(),
            stderr: self.stderr().into(),
        }
    }

    pub fn finish(self) -> Profiled {
        self.case.collect(self.output())
    }

    /// The live ones in the job's session, with their states.
    fn processes(&self) -> Vec<(Pid, char)> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let pids =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw));
        pids.filter_map(|pid| {
            let (state, session) = state_and_session(pid)?;
            (session == self.pid() && state != 'Z').then_some((pid, state))
        })
        .collect()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        for (pid, _) in self.processes() {
            let _ = kill(pid, Signal::SIGKILL);
        }
        let _ = self.child.wait();
    }
}

fn state_and_session(pid: Pid) -> Option<(char, Pid)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some((
        fields[0].chars().next()?,
        Pid::from_raw(fields[3].parse().ok()?),
    ))
}

pub fn is_stopped(pid: Pid) -> bool {
    matches!(state_and_session(pid), Some(('T' | 't', _)))
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(3));
    }
}
