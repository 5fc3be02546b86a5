//! Delivers signals so that handlers see the guest's own state.
//!
//! The thread is taken out of the cache, the kernel builds the frame, and an interrupt stops the
//! thread again before the handler's first instruction. A single step would do the same, but leaves
//! a fatal `SIGTRAP` behind if rprof dies.

use std::time::{Duration, Instant};
use std::{io, mem};

use libc::user_regs_struct;
use rprof_process::ptrace::{self, Status, Stopped};
use rprof_process::x86::{
    Interrupted, interrupted, restart_unless_handled, rewind_syscall, timeout,
};

use super::{Binding, Event, Tracee, Tracer};
use crate::x86::routines::{SYSCALL_BYTES, can_skip_runtime};
use crate::{GuestAddr, Uncounted};

/// A timer that leaves a thread less time than this between two signals is starving it.
const SHORTEST_TURN: Duration = Duration::from_micros(100);
/// One to run, and one to get through the system call that cut that short.
const MAX_EXTRA_TURNS: u8 = 2;

/// How a thread's signals are going.
#[derive(Default)]
pub(super) struct Delivery {
    /// When a signal stopped the thread, if it has been passed on and the thread is outside the cache.
    stopped_at: Option<u64>,
    /// Where the last signal found the guest.
    last_rip: u64,
    resumed: Option<Instant>,
    extra_turns: u8,
    /// The thread is to stop again as it enters a system call, and get its signal mask back there.
    awaits_syscall: bool,
    /// When a system call was first restarted behind the program's back, and what tells it from
    /// later calls.
    first_restart: Option<(Instant, u64)>,
}

impl Delivery {
    /// A delivery takes two stops. If a timer's period is shorter, its next signal is always
    /// pending when the handler returns, and the program would never get any further.
    fn is_starved_at(&self, rip: u64) -> bool {
        self.extra_turns < MAX_EXTRA_TURNS
            && (rip == self.last_rip || self.resumed.is_some_and(|at| at.elapsed() < SHORTEST_TURN))
    }

    /// Puts a starved thread back in the cache, with the timer's signal held for a while.
    fn give_extra_turn(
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
    fn restart(&mut self, thread: &Stopped, regs: &mut user_regs_struct, last_poll: u64) {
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

impl Tracer {
    pub(super) fn before_signal(&mut self, thread: &Stopped) -> io::Result<()> {
        let stopped_at = self.config.clock.now();
        let (mut regs, mut info) = (thread.regs()?, thread.signal_info()?);
        if self
            .tracees
            .get(&thread.0)
            .is_some_and(|tracee| tracee.process == self.first)
        {
            self.events.push(Event::Signalled(info.signal()));
        }
        let Some((binding, delivery)) =
            self.tracees.get_mut(&thread.0).and_then(Tracee::translated)
        else {
            return Ok(());
        };
        let (space, slot) = (&binding.served.space, binding.slot);
        if mem::take(&mut delivery.awaits_syscall) {
            space.restore_signal_mask(slot, thread)?;
        }
        if info.signal() == libc::SIGSTOP {
            return Ok(());
        }
        let cache_rip = regs.rip;
        if !space.leave(slot, thread, &mut regs)? {
            if !info.is_fault() {
                return space.defer_signals(slot, thread, u64::MAX);
            }
            // The handler runs natively, and may never return to the runtime.
            space.note_uncounted(Uncounted::FaultInRuntime);
            return Ok(());
        }
        thread.set_regs(&regs)?;
        let is_stuck = regs.rip != cache_rip || info.is_fault() && info.signal() == libc::SIGILL;
        space.clear_refusal(slot, GuestAddr(regs.rip), is_stuck);
        if info.is_fault() && *info.address() == cache_rip {
            *info.address() = regs.rip;
            thread.set_signal_info(info)?;
        }
        if info.is_single_step() {
            space.keep_native(slot, Uncounted::SingleStep);
        }
        if space.stays_native(slot) {
            return Ok(());
        }
        if info.is_from_timer() && interrupted(&regs).is_none() && delivery.is_starved_at(regs.rip)
        {
            return delivery.give_extra_turn(binding, thread, regs, info.signal());
        }
        *delivery = Delivery {
            stopped_at: Some(stopped_at),
            last_rip: regs.rip,
            extra_turns: 0,
            ..*delivery
        };
        ptrace::interrupt(thread.0);
        Ok(())
    }

    pub(super) fn resume(&self, thread: Stopped, signal: i32) {
        let tracee = self.tracees.get(&thread.0);
        match self.watches_calls() || tracee.is_some_and(|it| it.delivery.awaits_syscall) {
            true => thread.resume_until_syscall(signal),
            false => thread.resume(signal),
        }
    }

    pub(super) fn after_signal(&mut self, thread: &Stopped, status: Status) -> io::Result<()> {
        let Some((binding, delivery)) =
            self.tracees.get_mut(&thread.0).and_then(Tracee::translated)
        else {
            return Ok(());
        };
        if mem::take(&mut delivery.awaits_syscall) {
            return binding
                .served
                .space
                .restore_signal_mask(binding.slot, thread);
        }
        let Some(stopped_at) = delivery.stopped_at.take() else {
            return if status == Status::Trap {
                self.take_sample(thread)
            } else {
                Ok(())
            };
        };
        delivery.resumed = Some(Instant::now());
        let mut regs = thread.regs()?;
        // If a handler is to run, the kernel has already dealt with any system call.
        match interrupted(&regs) {
            // It may make a task, which must not happen at the shared `syscall` instruction.
            Some(Interrupted::Restarts) => rewind_syscall(&mut regs),
            // Without a tracer, an ignored signal would not have woken the thread.
            Some(Interrupted::Fails) if status == Status::Trap => delivery.restart(
                thread,
                &mut regs,
                binding.served.space.demand_poll(binding.slot),
            ),
            _ => {}
        }
        let in_syscall = interrupted(&regs).is_some();
        binding
            .served
            .space
            .enter(binding.slot, &mut regs, in_syscall);
        binding.served.space.charge_stop(
            binding.slot,
            self.config.clock.now().saturating_sub(stopped_at),
        );
        thread.set_regs(&regs)
    }
}
