//! Keeps a stream of signals from starving a thread.

use std::io;
use std::time::{Duration, Instant};

use libc::user_regs_struct;
use rprof_process::ptrace::Stopped;
use rprof_process::x86::{restart_unless_handled, timeout};

use super::binding::Binding;
use crate::x86::routines::{SYSCALL_BYTES, can_skip_runtime};

/// A timer that leaves a thread less time than this between two signals is starving it.
const SHORTEST_TURN: Duration = Duration::from_micros(100);

/// One to run, and one to get through the system call that cut that short.
const MAX_EXTRA_TURNS: u8 = 2;

/// How a thread's signals are going.
#[derive(Default)]
pub(super) struct Delivery {
    /// When a signal stopped the thread, if it has been passed on and the thread is outside the cache.
    pub(super) stopped_at: Option<u64>,
    /// Where the last signal found the guest.
    pub(super) last_rip: u64,
    pub(super) resumed: Option<Instant>,
    pub(super) extra_turns: u8,
    /// The thread is to stop again as it enters a system call, and get its signal mask back there.
    pub(super) awaits_syscall: bool,
    /// When a system call was first restarted behind the program's back, and what tells it from
    /// later calls.
    pub(super) first_restart: Option<(Instant, u64)>,
}

impl Delivery {
    /// A delivery takes two stops. If a timer's period is shorter, its next signal is always
    /// pending when the handler returns, and the program would never get any further.
    pub(super) fn is_starved_at(&self, rip: u64) -> bool {
        self.extra_turns < MAX_EXTRA_TURNS
            && (rip == self.last_rip || self.resumed.is_some_and(|at| at.elapsed() < SHORTEST_TURN))
    }

    /// Puts a starved thread back in the cache, with the timer's signal held for a while.
    pub(super) fn give_extra_turn(
        &mut self,
        binding: &Binding,
        thread: &Stopped,
        mut regs: user_regs_struct,
        signal: i32,
    ) -> io::Result<()> {
        const SYSCALL: u16 = 0x050f;
        let (space, slot) = (&binding.served.space, binding.slot);
        self.extra_turns += 1;
        // A call ends a turn before it starts. So it gets a stop of its own, in the kernel.
        self.awaits_syscall = can_skip_runtime(regs.rax)
            && thread
                .read_word(regs.rip)
                .is_ok_and(|code| code as u16 == SYSCALL);
        let skipped = SYSCALL_BYTES * u64::from(self.awaits_syscall);
        regs.rip += skipped;
        space.enter(slot, &mut regs, self.awaits_syscall);
        regs.rip -= skipped;
        regs.orig_rax = u64::MAX;
        thread.set_regs(&regs)?;
        space.hold_signals(slot, thread, 1 << ((signal - 1) & 63))
    }

    /// Each restart winds a timeout back, so a stream of ignored signals would keep it from ever
    /// running out. `last_poll` stays the same for as long as the call does.
    pub(super) fn restart(
        &mut self,
        thread: &Stopped,
        regs: &mut user_regs_struct,
        last_poll: u64,
    ) {
        let same_call = self.first_restart.filter(|&(_, poll)| poll == last_poll);
        let (since, _) = *self
            .first_restart
            .insert(same_call.unwrap_or((Instant::now(), last_poll)));
        match timeout(thread, regs) {
            Some((limit, result)) if since.elapsed() >= limit => regs.rax = result as u64,
            _ => restart_unless_handled(regs),
        }
    }
}
