//! Runs a command unattended, in a process group that is ended with it.

use std::fs::File;
use std::io;
use std::io::{PipeReader, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::*;
use nix::sys::signal::{Signal, killpg, raise};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use rprof_process::{Signals, is_ignored};

/// Between SIGTERM and SIGKILL. `mpirun` needs it to end its ranks, which have groups of their own.
const GRACE: Duration = Duration::from_secs(3);
const KEPT_OUTPUT_BYTES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// 128 + n after signal n.
    Exited(i32),
    TimedOut,
    /// rprof got this signal.
    Interrupted(Signal),
}

pub struct Outcome {
    pub end: End,
    pub wall: Duration,
    /// The end of its standard output and error.
    pub output: String,
}

/// While it lives, signals wait for their turn, so that none comes between a run and its save.
pub struct Launcher(Arc<Signals>);

impl Launcher {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(Signals::take_over()?)))
    }

    /// Ctrl-Z spoils a run's time, so the run is ended, and starts again when rprof continues.
    pub fn run(&self, command: impl Fn() -> Command, limit: Duration) -> io::Result<Outcome> {
        loop {
            let outcome = self.run_once(command(), limit)?;
            if outcome.end != End::Interrupted(SIGTSTP) {
                return Ok(outcome);
            }
            raise(SIGSTOP)?;
        }
    }

    fn run_once(&self, mut command: Command, limit: Duration) -> io::Result<Outcome> {
        let (reader, writer) = io::pipe()?;
        let tail = Tail::follow(reader)?;
        command.stdout(writer.try_clone()?).stderr(writer);
        command.stdin(input()).process_group(0);
        let signals = self.0.clone();
        // SAFETY: both calls are async-signal-safe, and neither allocates.
        unsafe {
            command.pre_exec(move || {
                signals.restore_for_child();
                Ok(nix::sys::prctl::set_pdeathsig(SIGTERM)?)
            });
        }
        let started = Instant::now();
        let mut child = command.spawn()?;
        // It holds the pipe open.
        drop(command);

        let group = Pid::from_raw(child.id() as i32);
        let cut_short = self.wait(group, limit);
        let wall = started.elapsed();
        let mut while_ending = None;
        if cut_short.is_some() {
            let _ = (killpg(group, SIGTERM), killpg(group, SIGCONT));
            while_ending = self.wait(group, GRACE).filter(|end| *end != End::TimedOut);
        }
        // What it left running would slow the next run. Unreaped, it still owns the group's number.
        let _ = killpg(group, SIGKILL);
        let status = child.wait()?;
        let code = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        Ok(Outcome {
            end: while_ending.or(cut_short).unwrap_or(End::Exited(code)),
            wall,
            output: tail.finish(),
        })
    }

    /// `None` once the child has exited. It is not reaped.
    fn wait(&self, child: Pid, limit: Duration) -> Option<End> {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        let started = Instant::now();
        while waitid(Id::Pid(child), flags) == Ok(WaitStatus::StillAlive) {
            let Some(left) = limit.checked_sub(started.elapsed()) else {
                return Some(End::TimedOut);
            };
            let received = self.0.wait(left.min(Duration::from_secs(60)));
            match received.map(|received| received.signal) {
                None | Some(SIGCHLD | SIGCONT | SIGTTIN | SIGTTOU) => {}
                Some(signal) if is_ignored(signal) => {}
                Some(signal) => return Some(End::Interrupted(signal)),
            }
        }
        None
    }
}

/// Every run reads a file on standard input from the same place. Nothing else can be read twice.
fn input() -> Stdio {
    let reopened = || {
        let mut own = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
        own.metadata().ok().filter(|found| found.is_file())?;
        let mut file = File::open("/proc/self/fd/0").ok()?;
        file.seek(SeekFrom::Start(own.stream_position().ok()?))
            .ok()?;
        Some(file)
    };
    reopened().map_or_else(Stdio::null, Stdio::from)
}

/// The last bytes through a pipe, so that a run that prints without end fills nothing.
struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    closed: mpsc::Receiver<()>,
}

impl Tail {
    fn follow(mut pipe: PipeReader) -> io::Result<Self> {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let (kept, (open, closed)) = (bytes.clone(), mpsc::channel());
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let (Ok(length @ 1..), Ok(mut kept)) = (pipe.read(&mut buffer), kept.lock()) {
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(KEPT_OUTPUT_BYTES);
                kept.drain(..excess);
            }
            drop(open);
        })?;
        Ok(Self { bytes, closed })
    }

    fn finish(self) -> String {
        // A daemon that left the group may hold the pipe for ever.
        let _ = self.closed.recv_timeout(Duration::from_millis(500));
        let bytes = self.bytes.lock().map(|it| it.clone()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_end().into()
    }
}
