//! Stops a process that rprof did not start, so that it can be changed and changed back.

mod evict;

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::unistd::Pid;

use crate::ptrace::{self, Status, Stopped, USER_CODE_SEGMENT_64};
use crate::space::maps::{self, Mapping};
use crate::x86::inject::{
    Injector, Interrupted, interrupted, restart_unless_handled, rewind_syscall,
};

/// How long a thread may take to stop. One in an uninterruptible call cannot.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// A process whose threads are all stopped. They run on when the thread that made this exits,
/// however it does, so make it on a thread of its own.
pub struct Halted {
    pid: Pid,
    /// Each is in a trap or a group stop, which has not been collected.
    threads: BTreeMap<Pid, Status>,
}

impl Halted {
    pub fn new(pid: Pid) -> io::Result<Self> {
        let mut halted = Self {
            pid,
            threads: BTreeMap::new(),
        };
        halted.halt()?;
        match halted.any_thread()?.regs()?.cs {
            USER_CODE_SEGMENT_64 => Ok(halted),
            _ => Err(io::Error::other("it is a 32-bit program")),
        }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn threads(&self) -> impl Iterator<Item = Pid> {
        self.threads.keys().copied()
    }

    /// A path under `/proc` for the process, which works after its main thread has ended.
    pub fn proc_path(&self, name: &str) -> io::Result<String> {
        Ok(format!("/proc/{}/{name}", self.any_thread()?.0))
    }

    pub fn memory(&self) -> io::Result<File> {
        let path = self.proc_path("mem")?;
        OpenOptions::new().read(true).write(true).open(path)
    }

    pub fn mappings(&self) -> io::Result<Vec<Mapping>> {
        maps::read(self.any_thread()?.0)
    }

    /// Has one thread make system calls.
    pub fn inject<T>(&self, calls: impl FnOnce(&Injector) -> io::Result<T>) -> io::Result<T> {
        let thread = self.any_thread()?;
        let mut regs = thread.regs()?;
        rewind_syscall(&mut regs);
        let injector = Injector::new(&thread, regs, &self.memory()?, &self.mappings()?)?;
        let result = calls(&injector);
        drop(injector);
        // This takes the thread from the end of the last call back to a stop like the others'.
        let tid = thread.0;
        ptrace::interrupt(tid);
        thread.resume(0);
        await_stop(tid, Instant::now() + PATIENCE)?;
        result
    }

    /// Gives the threads to a tracer, which will find each one's stop waiting.
    pub(crate) fn hand_over(self) -> io::Result<Vec<Pid>> {
        self.threads().try_for_each(ptrace::follow_descendants)?;
        Ok(self.threads().collect())
    }

    /// One that is not in a system call is disturbed least.
    fn any_thread(&self) -> io::Result<Stopped> {
        let is_in_call =
            |thread: &Stopped| thread.regs().map_or(true, |it| interrupted(&it).is_some());
        let mut threads = self.threads().map(Stopped);
        threads
            .find(|thread| !is_in_call(thread))
            .or_else(|| self.threads().next().map(Stopped))
            .ok_or_else(|| io::Error::from_raw_os_error(libc::ESRCH))
    }

    /// The threads run untraced, since each signal would otherwise stop one for the rest of the time.
    fn run_for(&mut self, time: Duration) -> io::Result<()> {
        for tid in std::mem::take(&mut self.threads).into_keys() {
            Stopped(tid).detach();
        }
        thread::sleep(time);
        self.halt()
    }

    /// A running thread can start another, so this goes on until all are stopped and none is new.
    fn halt(&mut self) -> io::Result<()> {
        let (mut running, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        loop {
            running.iter().copied().for_each(ptrace::interrupt);
            for tid in running.drain(..) {
                let stop = await_stop(tid, deadline)?;
                self.threads.extend(stop.map(|status| (tid, status)));
            }
            for tid in tasks(self.pid)? {
                if !self.threads.contains_key(&tid) && seize_if_alive(tid)? {
                    running.push(tid);
                }
            }
            if running.is_empty() {
                return Ok(());
            }
        }
    }
}

fn tasks(pid: Pid) -> io::Result<Vec<Pid>> {
    let entries = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(numbers.map(Pid::from_raw).collect())
}

/// A refusal may pass: the thread may be about to end, or its last tracer to let go.
fn seize_if_alive(tid: Pid) -> io::Result<bool> {
    const GRACE: Duration = Duration::from_millis(50);
    let began = Instant::now();
    loop {
        match ptrace::seize_alone(tid) {
            Ok(()) => return Ok(true),
            Err(_) if has_ended(tid) => return Ok(false),
            Err(error) if began.elapsed() > GRACE => return Err(error),
            Err(_) => thread::sleep(POLL_INTERVAL),
        }
    }
}

fn has_ended(tid: Pid) -> bool {
    // The state follows the name, which may hold anything.
    let stat = fs::read(format!("/proc/{tid}/task/{tid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    matches!(after_name.get(1), None | Some(b'Z' | b'X'))
}

/// `None` if the thread has ended instead.
fn await_stop(tid: Pid, deadline: Instant) -> io::Result<Option<Status>> {
    loop {
        match ptrace::peek_status(tid) {
            Ok(Some(Status::Exited(_))) => {
                ptrace::collect(tid);
                return Ok(None);
            }
            Err(_) => return Ok(None),
            Ok(Some(Status::Signal(signal))) => {
                ptrace::interrupt(tid);
                Stopped(tid).resume(signal);
            }
            Ok(Some(status)) => {
                if status == Status::Trap {
                    hide_stop(&Stopped(tid));
                }
                return Ok(Some(status));
            }
            Ok(None) if has_ended(tid) => return Ok(None),
            Ok(None) if Instant::now() > deadline => {
                let why = format!("thread {tid} is in a system call that cannot be interrupted");
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            }
            Ok(None) => thread::sleep(POLL_INTERVAL),
        }
    }
}

/// Keeps a call such as `epoll_wait` from failing only because the thread was traced.
fn hide_stop(thread: &Stopped) {
    if let Ok(mut regs) = thread.regs()
        && interrupted(&regs) == Some(Interrupted::Fails)
    {
        restart_unless_handled(&mut regs);
        // It fails only if the thread has died.
        let _ = thread.set_regs(&regs);
    }
}
