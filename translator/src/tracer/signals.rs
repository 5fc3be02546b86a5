//! Delivers signals so that handlers see the guest's own state.
//!
//! The thread is taken out of the cache, the kernel builds the frame, and an interrupt stops the
//! thread again before the handler's first instruction. A single step would do the same, but leaves
//! a fatal `SIGTRAP` behind if rprof dies.

use std::io;

use super::{Event, Standing, Tracee, Tracer};
use crate::GuestAddr;
use crate::ptrace::{self, Status, Stopped};
use crate::x86::inject::{Interrupted, interrupted, restart_unless_handled, rewind_syscall};

/// A signal has been passed on, and the thread is outside the cache.
pub(super) struct Delivery {
    /// When the signal stopped the thread.
    stopped_at: u64,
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
        let Some(Tracee {
            standing: Standing::Seated(seat),
            delivery,
            ..
        }) = self.tracees.get_mut(&thread.0)
        else {
            return Ok(());
        };
        let (space, slot) = (&seat.home.space, seat.slot);
        if info.signal() == libc::SIGSTOP {
            return Ok(());
        }
        let cache_rip = regs.rip;
        if !space.leave(slot, thread, &mut regs)? {
            return if info.is_fault() {
                Ok(())
            } else {
                space.defer_signals(slot, thread)
            };
        }
        thread.set_regs(&regs)?;
        if info.is_fault() {
            space.note_fault(slot, GuestAddr(regs.rip));
            if *info.address() == cache_rip {
                *info.address() = regs.rip;
                thread.set_signal_info(info)?;
            }
        }
        if !space.is_barred(slot) {
            *delivery = Some(Delivery { stopped_at });
            ptrace::interrupt(thread.0);
        }
        Ok(())
    }

    pub(super) fn after_signal(&mut self, thread: &Stopped, status: Status) -> io::Result<()> {
        let Some(Tracee {
            standing: Standing::Seated(seat),
            delivery,
            ..
        }) = self.tracees.get_mut(&thread.0)
        else {
            return Ok(());
        };
        let Some(Delivery { stopped_at }) = delivery.take() else {
            return if status == Status::Trap {
                self.take_sample(thread)
            } else {
                Ok(())
            };
        };
        let mut regs = thread.regs()?;
        // If a handler is to run, the kernel has already dealt with any system call.
        match interrupted(&regs) {
            // It may make a task, which must not happen at the shared `syscall` instruction.
            Some(Interrupted::Restarts) => rewind_syscall(&mut regs),
            // Without a tracer, an ignored signal would not have woken the thread.
            Some(Interrupted::Fails) if status == Status::Trap => restart_unless_handled(&mut regs),
            _ => {}
        }
        let in_syscall = interrupted(&regs).is_some();
        seat.home.space.enter(seat.slot, &mut regs, in_syscall);
        seat.home.space.charge_stop(
            seat.slot,
            self.config.clock.now().saturating_sub(stopped_at),
        );
        thread.set_regs(&regs)
    }
}
