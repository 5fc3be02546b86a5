//! Takes rprof's own signals in turn, instead of being interrupted by them.

use std::io;
use std::mem::zeroed;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::sys::time::TimeSpec;

/// Those that users and batch systems send to a job.
const PASSED_ON: [Signal; 12] = {
    use Signal::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGTSTP, SIGTTIN,
        SIGTTOU, SIGCONT,
    ]
};

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before `main`, by which time Rust's runtime has ignored `SIGPIPE`.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(Signal::SIGPIPE), Relaxed);
    }
    note
};

/// These may nest. Signals act on rprof again when the outermost is dropped.
pub struct Signals {
    taken: SigSet,
    former_mask: SigSet,
    inherited: &'static Inherited,
}

/// What rprof was started with.
struct Inherited {
    mask: SigSet,
    ignores_sigchld: bool,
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
        static INHERITED: OnceLock<Inherited> = OnceLock::new();
        let former_mask = taken.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let inherited = INHERITED.get_or_init(|| Inherited {
            mask: former_mask,
            ignores_sigchld: is_ignored(Signal::SIGCHLD),
        });
        // Otherwise no exit could be waited for.
        set_ignored(Signal::SIGCHLD, false);
        Ok(Self {
            taken,
            former_mask,
            inherited,
        })
    }

    /// Gives a forked child the signal state that rprof was started with. Async-signal-safe.
    pub fn restore_for_child(&self) {
        set_ignored(Signal::SIGCHLD, self.inherited.ignores_sigchld);
        set_ignored(Signal::SIGPIPE, SIGPIPE_WAS_IGNORED.load(Relaxed));
        let _ = self.inherited.mask.thread_set_mask();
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
}

/// Whether rprof ignores `signal`, as it does `SIGHUP` under `nohup`.
pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: only reads the disposition, into a zeroed and therefore valid `sigaction`.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes a write past `ulimit -f` an error, not a fatal signal. Unlike ignoring the signal, a handler
/// is not passed on to programs.
pub fn survive_file_size_limit() {
    extern "C" fn nothing(_: libc::c_int) {}
    if !is_ignored(Signal::SIGXFSZ) {
        // SAFETY: the handler does nothing.
        let _ = unsafe { signal(Signal::SIGXFSZ, SigHandler::Handler(nothing)) };
    }
}

fn set_ignored(which: Signal, ignored: bool) {
    let action = if ignored {
        SigHandler::SigIgn
    } else {
        SigHandler::SigDfl
    };
    // SAFETY: installs no handler.
    let _ = unsafe { signal(which, action) };
}

impl Drop for Signals {
    fn drop(&mut self) {
        // These were meant for the program, and must not cut the report short.
        while self.wait(Duration::ZERO).is_some() {}
        let _ = self.former_mask.thread_set_mask();
    }
}
