//! System calls that a ptrace stop has cut short.

use std::io;
use std::time::{Duration, Instant};

use libc::user_regs_struct;

use super::SYSCALL_BYTES;
use crate::proc;
use crate::ptrace::Stopped;

const ERESTARTSYS: i64 = -512;
const ERESTARTNOINTR: i64 = -513;
const ERESTARTNOHAND: i64 = -514;
const ERESTART_RESTARTBLOCK: i64 = -516;

/// How a stop cut a system call short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interrupted {
    /// The kernel will restart it whatever happens next.
    Restarts,
    /// The kernel will restart it unless a handler runs first.
    MayRestart,
    /// It will return `EINTR`, as `epoll_wait` does even for a ptrace stop.
    Fails,
}

pub fn interrupted(regs: &user_regs_struct) -> Option<Interrupted> {
    match regs.rax as i64 {
        _ if (regs.orig_rax as i64) < 0 => None,
        ERESTARTNOINTR => Some(Interrupted::Restarts),
        ERESTARTSYS | ERESTARTNOHAND | ERESTART_RESTARTBLOCK => Some(Interrupted::MayRestart),
        // Linux has released the descriptor even if `close` is interrupted.
        error if error == -i64::from(libc::EINTR) && regs.orig_rax != libc::SYS_close as u64 => {
            Some(Interrupted::Fails)
        }
        _ => None,
    }
}

/// Turns [`Interrupted::Fails`] into [`Interrupted::MayRestart`].
pub fn restart_unless_handled(regs: &mut user_regs_struct) {
    regs.rax = ERESTARTNOHAND as u64;
}

/// The timeout of a call that [`Interrupted::Fails`], and what it returns when that runs out.
pub fn timeout(thread: &Stopped, regs: &user_regs_struct) -> Option<(Duration, i64)> {
    let timespec = |address: u64| {
        let word = |offset| thread.read_word(address.wrapping_add(offset)).ok();
        Duration::from_secs(word(0)?).checked_add(Duration::from_nanos(word(8)?))
    };
    let try_again = -i64::from(libc::EAGAIN);
    Some(match regs.orig_rax as i64 {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => {
            (Duration::from_millis((regs.r10 as i32).try_into().ok()?), 0)
        }
        libc::SYS_epoll_pwait2 => (timespec(regs.r10)?, 0),
        libc::SYS_io_getevents => (timespec(regs.r8)?, 0),
        libc::SYS_rt_sigtimedwait => (timespec(regs.rdx)?, try_again),
        libc::SYS_semtimedop => (timespec(regs.r10)?, try_again),
        _ => return None,
    })
}

/// Does the kernel's part of restarting an interrupted system call, if there is one.
pub fn rewind_syscall(regs: &mut user_regs_struct) {
    if interrupted(regs).is_some() {
        let resumable = regs.rax as i64 == ERESTART_RESTARTBLOCK;
        regs.rax = if resumable {
            libc::SYS_restart_syscall as u64
        } else {
            regs.orig_rax
        };
        regs.rip = regs.rip.wrapping_sub(SYSCALL_BYTES);
    }
    regs.orig_rax = u64::MAX;
}

/// Keeps a call such as `epoll_wait` from failing only because the thread was traced.
pub(crate) fn hide_stop(thread: &Stopped) {
    if let Ok(mut regs) = thread.regs()
        && interrupted(&regs) == Some(Interrupted::Fails)
    {
        restart_unless_handled(&mut regs);
        // It fails only if the thread has died.
        let _ = thread.set_regs(&regs);
    }
}

/// When a thread's system call was first restarted, and how often the thread had slept at the last.
#[derive(Default)]
pub(crate) struct Restarts(Option<(Instant, u64)>);

impl Restarts {
    /// Without a tracer, an ignored signal would not make a call such as `epoll_wait` fail. Each
    /// restart winds its timeout back, so one that is overdue is ended instead.
    pub fn hide_signal(&mut self, thread: &Stopped) -> io::Result<()> {
        let mut regs = thread.regs()?;
        if interrupted(&regs) != Some(Interrupted::Fails) {
            return Ok(());
        }
        // In the same call, the thread has since slept only there and in this stop.
        let sleeps = proc::status(thread.0).and_then(|it| it.voluntary_ctxt_switches);
        let sleeps = sleeps.unwrap_or(u64::MAX);
        let same_call = self.0.filter(|it| sleeps.wrapping_sub(it.1) <= 2);
        let since = same_call.map_or_else(Instant::now, |(since, _)| since);
        self.0 = Some((since, sleeps));
        match timeout(thread, &regs) {
            Some((limit, result)) if since.elapsed() >= limit => {
                (regs.rax, self.0) = (result as u64, None)
            }
            _ => restart_unless_handled(&mut regs),
        }
        thread.set_regs(&regs)
    }
}
