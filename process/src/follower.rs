//! Follows a tree of processes that run natively, to meet each thread before it runs.

use std::collections::HashSet;
use std::io;
use std::process::ExitStatus;

use nix::unistd::Pid;

use crate::ptrace::{self, STOPS_AT_ONCE, Status, Stopped};
use crate::{ExecHook, Halted};

/// The thread that it is about stays stopped while it is reported.
#[derive(Clone, Copy)]
pub enum Change {
    /// A thread is new, or has become the only one of a new program.
    Began(Pid),
    /// A thread has ended or run `exec`.
    Ended(Pid),
    /// A thread has stopped, perhaps because of [`ptrace::interrupt`].
    Interrupted(Pid),
    /// A process runs on unfollowed, and has work left to do.
    Escaped,
    /// The first process has been sent this signal.
    Signalled(i32),
    /// The first process was stopped by job control.
    Suspended,
    /// The first process has ended.
    Exited(ExitStatus),
}

/// ptrace binds it to the thread that made it.
pub struct Follower {
    first: Pid,
    known: HashSet<Pid>,
    #[cfg(target_arch = "x86_64")]
    restarts: std::collections::HashMap<Pid, crate::x86::Restarts>,
    exec_hook: Option<ExecHook>,
    /// Some program of the job checks for leaks, so threads stop at system calls.
    watches_calls: bool,
}

impl Follower {
    /// `pid` should be about to run `exec`, which is when it has [`Change::Began`].
    pub fn seize(pid: Pid) -> io::Result<Self> {
        ptrace::seize(pid)?;
        Ok(Self::new(pid, vec![pid]))
    }

    /// The threads that are there already are not reported as having begun.
    pub fn adopt(halted: Halted) -> io::Result<Self> {
        Ok(Self::new(halted.pid(), halted.hand_over()?))
    }

    fn new(first: Pid, threads: Vec<Pid>) -> Self {
        Self {
            first,
            known: threads.into_iter().collect(),
            #[cfg(target_arch = "x86_64")]
            restarts: Default::default(),
            exec_hook: None,
            watches_calls: false,
        }
    }

    pub fn set_exec_hook(&mut self, hook: ExecHook) {
        self.exec_hook = Some(hook);
    }

    /// Deals with threads that have stopped or ended, without blocking. Returns whether more may be
    /// waiting.
    pub fn handle_stops(&mut self, mut report: impl FnMut(Change)) -> bool {
        let statuses = std::iter::from_fn(ptrace::next_status).take(STOPS_AT_ONCE);
        let handled = statuses.map(|(tid, status)| self.handle(tid, status, &mut report));
        handled.count() == STOPS_AT_ONCE
    }

    fn handle(&mut self, tid: Pid, status: Status, report: &mut impl FnMut(Change)) {
        let (thread, is_first) = (Stopped(tid), tid == self.first);
        if let Status::Exited(exit) = status {
            self.forget(tid, report);
            if is_first {
                report(Change::Exited(exit));
            }
            return;
        } else if status == Status::Exec {
            let start = thread.run_exec_hook(&mut self.exec_hook);
            self.watches_calls |= start.is_ok_and(|it| it.checks_leaks);
            self.forget(thread.other_tid().unwrap_or(tid), report);
            self.forget(tid, report);
        }
        if self.known.insert(tid) {
            report(Change::Began(tid));
        }
        match status {
            Status::Signal(signal) => {
                let task = format!("/proc/{}/task/{tid}", self.first);
                if is_first || std::path::Path::new(&task).exists() {
                    report(Change::Signalled(signal));
                }
                // It fails only if the thread has died.
                #[cfg(target_arch = "x86_64")]
                let _ = self.restarts.entry(tid).or_default().hide_signal(&thread);
                self.resume(thread, signal);
            }
            Status::GroupStop => {
                if is_first {
                    report(Change::Suspended);
                }
                thread.listen();
            }
            Status::Syscall if thread.is_cloning_untraced() => {
                // It fails only if the process has died.
                let Ok(released) = thread.release() else {
                    return;
                };
                if !released.was_exiting {
                    report(Change::Escaped);
                }
                (released.threads.into_iter()).for_each(|tid| self.forget(tid, report));
            }
            Status::Trap => {
                report(Change::Interrupted(tid));
                #[cfg(target_arch = "x86_64")]
                let _ = self.restarts.entry(tid).or_default().hide_signal(&thread);
                self.resume(thread, 0);
            }
            _ => self.resume(thread, 0),
        }
    }

    fn resume(&self, thread: Stopped, signal: i32) {
        match self.watches_calls {
            true => thread.resume_until_syscall(signal),
            false => thread.resume(signal),
        }
    }

    fn forget(&mut self, tid: Pid, report: &mut impl FnMut(Change)) {
        #[cfg(target_arch = "x86_64")]
        self.restarts.remove(&tid);
        if self.known.remove(&tid) {
            report(Change::Ended(tid));
        }
    }
}
