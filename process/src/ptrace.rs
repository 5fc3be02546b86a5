//! The ptrace and wait calls. nix lacks some of them, and cannot name real-time signals.

use std::io;
use std::mem::zeroed;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{c_int, c_uint, c_void, siginfo_t, user_regs_struct};
use nix::sys::ptrace::{self, Options};
use nix::unistd::Pid;

use crate::privileges::explain_refusal;

/// So that a flood of signals cannot keep the caller from its other work.
pub const STOPS_AT_ONCE: usize = 256;

/// Is given each process that has stopped at `exec`.
pub type ExecHook = Box<dyn FnMut(Pid, &mut Start) + Send>;

/// How a new program starts, as far as an [`ExecHook`] decides it.
#[derive(Default)]
pub struct Start {
    pub stack_pointer: u64,
    /// Its system calls must be watched: see [`crate::leak_check`].
    pub checks_leaks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Exited(ExitStatus),
    /// About to take this signal.
    Signal(c_int),
    /// Stopped by job control.
    GroupStop,
    /// Interrupted, new, or continued after a group stop.
    Trap,
    Spawned,
    Exec,
    Syscall,
}

/// Traces a child of rprof's, and all that it starts.
pub fn seize(pid: Pid) -> io::Result<()> {
    ptrace::seize(pid, with_descendants()).map_err(|errno| explain_refusal(errno.into()))
}

/// Traces one thread, and none that it starts.
pub fn seize_alone(tid: Pid) -> nix::Result<()> {
    ptrace::seize(tid, Options::PTRACE_O_TRACESYSGOOD)
}

/// Makes a stopped thread from [`seize_alone`] like one from [`seize`].
pub fn follow_descendants(tid: Pid) -> io::Result<()> {
    Ok(ptrace::setoptions(tid, with_descendants())?)
}

fn with_descendants() -> Options {
    Options::PTRACE_O_TRACECLONE
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACEEXEC
        | Options::PTRACE_O_TRACESYSGOOD
}

/// Asks for a [`Status::Trap`]. Any other stop that comes first takes its place.
pub fn interrupt(tid: Pid) {
    // It fails only if the thread is gone.
    let _ = ptrace::interrupt(tid);
}

/// The next change in any tracee, without blocking.
pub fn next_status() -> Option<(Pid, Status)> {
    let (tid, status) = wait(None, libc::WNOHANG | libc::WNOWAIT).ok()??;
    // Collecting a signal stop would lose the signal if rprof died before passing it on.
    if matches!(status, Status::Signal(_)) {
        return Some((tid, status));
    }
    wait(Some(tid), libc::WNOHANG)
        .ok()
        .flatten()
        .or_else(next_status)
}

/// A change in one tracee, without blocking or collecting it.
pub fn peek_status(tid: Pid) -> io::Result<Option<Status>> {
    let change = wait(Some(tid), libc::WNOHANG | libc::WNOWAIT)?;
    Ok(change.map(|(_, status)| status))
}

/// Collects what [`peek_status`] saw.
pub fn collect(tid: Pid) {
    let _ = wait(Some(tid), libc::WNOHANG);
}

fn wait(tid: Option<Pid>, flags: c_int) -> io::Result<Option<(Pid, Status)>> {
    let (kind, id) = tid.map_or((libc::P_ALL, 0), |tid| (libc::P_PID, tid.as_raw() as u32));
    let flags = flags | libc::WEXITED | libc::__WALL;
    // SAFETY: zeroes are a valid `siginfo_t`, and `waitid` fills the fields that are read.
    let (pid, code, status) = unsafe {
        let mut info: siginfo_t = zeroed();
        if libc::waitid(kind, id, &mut info, flags) != 0 {
            return Err(io::Error::last_os_error());
        }
        (info.si_pid(), info.si_code, info.si_status())
    };
    let status = match (code, status >> 8, status & 0xff) {
        (libc::CLD_EXITED, ..) => Status::Exited(ExitStatus::from_raw(status << 8)),
        (libc::CLD_KILLED | libc::CLD_DUMPED, ..) => Status::Exited(ExitStatus::from_raw(status)),
        (_, libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Status::Trap,
        (_, libc::PTRACE_EVENT_STOP, _) => Status::GroupStop,
        (_, libc::PTRACE_EVENT_EXEC, _) => Status::Exec,
        (_, 0, signal) if signal == libc::SIGTRAP | 0x80 => Status::Syscall,
        (_, 0, signal) => Status::Signal(signal),
        _ => Status::Spawned,
    };
    Ok((pid != 0).then_some((Pid::from_raw(pid), status)))
}

/// A tracee in a ptrace stop. Any call fails if it has been killed meanwhile.
pub struct Stopped(pub Pid);

impl Stopped {
    pub fn regs(&self) -> io::Result<user_regs_struct> {
        Ok(ptrace::getregs(self.0)?)
    }

    pub fn set_regs(&self, regs: &user_regs_struct) -> io::Result<()> {
        Ok(ptrace::setregs(self.0, *regs)?)
    }

    pub fn stack_pointer(&self) -> io::Result<u64> {
        Ok(*stack_pointer(&mut self.regs()?))
    }

    pub fn run_exec_hook(&self, hook: &mut Option<ExecHook>) -> io::Result<Start> {
        let (mut start, mut regs) = (Start::default(), self.regs()?);
        if let Some(hook) = hook {
            start.stack_pointer = *stack_pointer(&mut regs);
            hook(self.0, &mut start);
            *stack_pointer(&mut regs) = start.stack_pointer;
            self.set_regs(&regs)?;
        }
        Ok(start)
    }

    pub fn read_word(&self, address: u64) -> io::Result<u64> {
        Ok(ptrace::read(self.0, address as *mut c_void)? as u64)
    }

    pub fn write_word(&self, address: u64, word: u64) -> io::Result<()> {
        Ok(ptrace::write(self.0, address as *mut c_void, word as i64)?)
    }

    /// The new task after [`Status::Spawned`], and the thread's former id after [`Status::Exec`].
    pub fn other_tid(&self) -> io::Result<Pid> {
        Ok(Pid::from_raw(ptrace::getevent(self.0)? as i32))
    }

    pub fn signal_mask(&self) -> io::Result<u64> {
        let mut mask = 0u64;
        self.exchange(libc::PTRACE_GETSIGMASK, 8, std::slice::from_mut(&mut mask))?;
        Ok(mask)
    }

    pub fn set_signal_mask(&self, mask: u64) -> io::Result<()> {
        self.exchange(libc::PTRACE_SETSIGMASK, 8, &mut [mask])
    }

    pub fn signal_info(&self) -> io::Result<SignalInfo> {
        let mut info = SignalInfo([0; 16]);
        self.exchange(libc::PTRACE_GETSIGINFO, 0, &mut info.0)?;
        Ok(info)
    }

    pub fn set_signal_info(&self, mut info: SignalInfo) -> io::Result<()> {
        self.exchange(libc::PTRACE_SETSIGINFO, 0, &mut info.0)
    }

    fn exchange(&self, request: c_uint, size: usize, words: &mut [u64]) -> io::Result<()> {
        // SAFETY: each caller passes as many words as its request reads or writes.
        checked(unsafe { libc::ptrace(request as _, self.0.as_raw(), size, words.as_mut_ptr()) })
    }

    fn restart(&self, request: c_uint, signal: c_int) -> io::Result<()> {
        // SAFETY: these requests take integers alone.
        checked(unsafe { libc::ptrace(request as _, self.0.as_raw(), 0usize, signal as usize) })
    }

    pub fn resume(self, signal: c_int) {
        let _ = self.restart(libc::PTRACE_CONT, signal);
    }

    pub fn detach(self) {
        let _ = self.restart(libc::PTRACE_DETACH, 0);
    }

    pub fn resume_until_syscall(self, signal: c_int) {
        let _ = self.restart(libc::PTRACE_SYSCALL, signal);
    }

    /// Leaves the thread in its group stop, from which `SIGCONT` can wake it.
    pub fn listen(self) {
        let _ = self.restart(libc::PTRACE_LISTEN, 0);
    }

    /// Runs to the next entry to or exit from a system call. Signals must be blocked.
    pub fn run_to_syscall_stop(&self) -> io::Result<()> {
        let mut signal = 0;
        loop {
            self.restart(libc::PTRACE_SYSCALL, signal)?;
            // A death is left for the main loop to collect.
            signal = match wait(Some(self.0), libc::WNOWAIT)? {
                Some((_, Status::Syscall)) => return Ok(()),
                Some((_, Status::Signal(libc::SIGSTOP))) => libc::SIGSTOP,
                // The next interrupt finds the group stopped, and puts the thread back in it.
                Some((_, Status::GroupStop | Status::Trap)) => 0,
                _ => return Err(io::Error::other("it ended while rprof was setting it up")),
            };
        }
    }
}

fn stack_pointer(regs: &mut user_regs_struct) -> &mut u64 {
    #[cfg(target_arch = "x86_64")]
    return &mut regs.rsp;
    #[cfg(target_arch = "aarch64")]
    return &mut regs.sp;
}

fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// A `siginfo_t`, which libc gives no way to edit.
#[derive(Clone, Copy)]
pub struct SignalInfo([u64; 16]);

impl SignalInfo {
    pub fn signal(&self) -> c_int {
        self.0[0] as c_int
    }

    /// Whether an instruction raised it, as opposed to a process or a timer.
    pub fn is_fault(&self) -> bool {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        matches!(
            self.signal(),
            SIGBUS | SIGFPE | SIGILL | SIGSEGV | SIGSYS | SIGTRAP
        ) && self.0[1] as c_int > 0
    }

    pub fn is_single_step(&self) -> bool {
        self.signal() == libc::SIGTRAP && self.0[1] as c_int == libc::TRAP_TRACE
    }

    /// Whether a timer sent it. Those that a timer sends while one is pending merge with it.
    pub fn is_from_timer(&self) -> bool {
        use libc::{SI_KERNEL, SI_TIMER, SIGALRM, SIGPROF, SIGVTALRM};
        matches!(
            (self.0[1] as c_int, self.signal()),
            (SI_TIMER, _) | (SI_KERNEL, SIGALRM | SIGPROF | SIGVTALRM)
        )
    }

    /// A fault's address.
    pub fn address(&mut self) -> &mut u64 {
        &mut self.0[2]
    }
}
