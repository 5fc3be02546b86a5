//! Stops a process that rprof did not start, so that it can be changed and changed back.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::errno::Errno;
use nix::unistd::{Pid, gettid};

use crate::ptrace::{self, Status, Stopped};
#[cfg(target_arch = "x86_64")]
use crate::x86::{self, Injector};
use crate::{Mapping, maps, proc};

/// How long a thread may take to stop. One in an uninterruptible call cannot.
pub const PATIENCE: Duration = Duration::from_secs(5);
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
        #[cfg(target_arch = "x86_64")]
        if halted.any_thread()?.regs()?.cs != x86::USER_CODE_SEGMENT_64 {
            return Err(io::Error::other("it is a 32-bit program"));
        }
        Ok(halted)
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
    #[cfg(target_arch = "x86_64")]
    pub fn inject<T>(&self, calls: impl FnOnce(&Injector) -> io::Result<T>) -> io::Result<T> {
        // One that is not in a system call is disturbed least.
        let is_free = |it: &Stopped| it.regs().is_ok_and(|it| x86::interrupted(&it).is_none());
        let free = self.threads().map(Stopped).find(is_free);
        let thread = free.map_or_else(|| self.any_thread(), Ok)?;
        let mut regs = thread.regs()?;
        x86::rewind_syscall(&mut regs);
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
    pub fn hand_over(self) -> io::Result<Vec<Pid>> {
        self.threads().try_for_each(ptrace::follow_descendants)?;
        Ok(self.threads().collect())
    }

    fn any_thread(&self) -> io::Result<Stopped> {
        let first = self.threads().next().map(Stopped);
        first.ok_or_else(|| io::Error::from_raw_os_error(libc::ESRCH))
    }

    /// Whether job control has stopped it.
    pub fn is_suspended(&self) -> bool {
        self.threads.values().any(|&it| it == Status::GroupStop)
    }

    /// The threads run untraced, since each signal would otherwise stop one for the rest of the time.
    pub fn run_for(&mut self, time: Duration) -> io::Result<()> {
        self.detach();
        thread::sleep(time);
        self.halt()
    }

    pub(crate) fn detach(&mut self) {
        for tid in std::mem::take(&mut self.threads).into_keys() {
            Stopped(tid).detach();
        }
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
            for tid in proc::threads(self.pid).ok_or(io::ErrorKind::NotFound)? {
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

/// Permission apart, Linux refuses with `EPERM` a thread that has exited or has a tracer, even us.
/// It decides early in `clone` whether the new thread is traced, and only later by whom. So one that
/// was begun under an earlier tracer is born as ours.
fn seize_if_alive(tid: Pid) -> io::Result<bool> {
    let is_ours = || proc::status(tid).is_some_and(|it| it.tracerpid == gettid().as_raw());
    match ptrace::seize_alone(tid) {
        Ok(()) => Ok(true),
        Err(Errno::ESRCH) => Ok(false),
        Err(Errno::EPERM) if is_ours() => Ok(!proc::thread_has_ended(tid)),
        Err(Errno::EPERM) if proc::thread_has_ended(tid) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

/// `None` if the thread has ended instead.
fn await_stop(tid: Pid, deadline: Instant) -> io::Result<Option<Status>> {
    loop {
        match ptrace::peek_status(tid) {
            Ok(Some(Status::Exited(_))) => {
                // The status of a whole process is for whoever waits for that.
                if proc::status(tid).is_some_and(|it| it.pid != it.tgid) {
                    ptrace::collect(tid);
                }
                return Ok(None);
            }
            Err(_) => return Ok(None),
            Ok(Some(Status::Signal(signal))) => {
                ptrace::interrupt(tid);
                Stopped(tid).resume(signal);
            }
            Ok(Some(status)) => {
                #[cfg(target_arch = "x86_64")]
                if status == Status::Trap {
                    x86::hide_stop(&Stopped(tid));
                }
                return Ok(Some(status));
            }
            Ok(None) if proc::thread_has_ended(tid) => return Ok(None),
            Ok(None) if Instant::now() > deadline => {
                let why = format!("thread {tid} is in a system call that cannot be interrupted");
                return Err(io::Error::new(io::ErrorKind::TimedOut, why));
            }
            Ok(None) => thread::sleep(POLL_INTERVAL),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_was_born_as_our_tracee_is_halted_like_any_other() {
        let mut child = std::process::Command::new("sleep")
            .arg("9")
            .spawn()
            .unwrap();
        let pid = Pid::from_raw(child.id() as i32);
        let threads = thread::spawn(move || {
            ptrace::seize_alone(pid).unwrap();
            Halted::new(pid).map(|halted| halted.threads().collect::<Vec<_>>())
        });
        let threads = threads.join().unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(threads.unwrap(), [pid]);
    }
}
