//! Delivers signals so that handlers see the guest's own state.
//!
//! The thread is taken out of the cache, the kernel builds the frame, and an interrupt stops the
//! thread again before the handler's first instruction. A single step would do the same, but leaves
//! a fatal `SIGTRAP` behind if rprof dies.

use std::time::Instant;
use std::{io, mem};

use rprof_process::ptrace::{self, Status, Stopped};
use rprof_process::x86::{Interrupted, interrupted, rewind_syscall};

use super::delivery::Delivery;
use super::{Event, Tracee, TraceeState, Tracer};
use crate::{GuestAddr, Uncounted};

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
        if let Some(TraceeState::Translated(binding)) = tracee.map(|it| &it.state) {
            binding.served.space.count_stop(binding.slot);
        }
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
        regs.rip = binding.served.space.guest_address(regs.rip);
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
