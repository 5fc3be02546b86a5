//! Takes rprof's own signals in turn, instead of being interrupted by them.

use std::io;
use std::mem::zeroed;
use std::time::Duration;

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::sys::time::TimeSpec;

/// Those that users and batch systems send to a job.
const PASSED_ON: [Signal; 11] = {
    use Signal::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGTSTP, SIGTTIN,
        SIGTTOU,
    ]
};

pub struct Signals {
    taken: SigSet,
    former_mask: SigSet,
    former_sigchld: SigHandler,
}

pub struct Received {
    pub signal: Signal,
    /// The terminal sent it, to the whole foreground job.
    pub from_terminal: bool,
}

impl Signals {
    /// Threads that start later inherit the blocking, so call this before any does.
    pub fn take_over() -> io::Result<Self> {
        let taken: SigSet = PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect();
        // SAFETY: installs no handler. If `SIGCHLD` were ignored, no exit could be waited for.
        let former_sigchld = unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl)? };
        Ok(Self {
            taken,
            former_mask: taken.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
            former_sigchld,
        })
    }

    /// Gives a forked child the signal state that rprof was started with. Async-signal-safe.
    pub fn restore_for_child(&self) {
        // SAFETY: a handler cannot be inherited across `exec`, so neither of these is one.
        unsafe {
            let _ = signal(Signal::SIGCHLD, self.former_sigchld);
            // Rust's runtime ignores it.
            let _ = signal(Signal::SIGPIPE, SigHandler::SigDfl);
        }
        let _ = self.former_mask.thread_set_mask();
    }

    pub fn wait(&self, limit: Duration) -> Option<Received> {
        // SAFETY: zeroes are a valid `siginfo_t`, and all three pointers outlive the call.
        let (number, code) = unsafe {
            let mut info: libc::siginfo_t = zeroed();
            (
                libc::sigtimedwait(
                    self.taken.as_ref(),
                    &mut info,
                    TimeSpec::from(limit).as_ref(),
                ),
                info.si_code,
            )
        };
        let signal = Signal::try_from(number).ok()?;
        // A hangup goes to the session's leader alone.
        let from_terminal = code == libc::SI_KERNEL
            && !matches!(signal, Signal::SIGHUP | Signal::SIGALRM | Signal::SIGXCPU);
        Some(Received {
            signal,
            from_terminal,
        })
    }

    /// Whether rprof was started with `signal` ignored, as `nohup` does.
    pub fn is_ignored(&self, signal: Signal) -> bool {
        // SAFETY: only reads the disposition, into a zeroed and therefore valid `sigaction`.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // These were meant for the program, and must not cut the report short.
        while self.wait(Duration::ZERO).is_some() {}
        let _ = self.former_mask.thread_set_mask();
    }
}
