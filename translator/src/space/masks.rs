//! Puts signals off by blocking them. The kernel queues a blocked signal again when it is passed
//! on, and the thread restores its own mask, so none is lost if rprof dies.

use std::io;

use rprof_process::ptrace::Stopped;

use super::Space;

impl Space {
    /// Blocks `signals` until the thread next leaves the runtime or nears a system call.
    pub(crate) fn defer_signals(
        &self,
        slot: usize,
        stopped: &Stopped,
        signals: u64,
    ) -> io::Result<()> {
        let (thread, mask) = (self.memory.thread(slot), stopped.signal_mask()?);
        if thread.signals_deferred.get() == 0 {
            thread.signal_mask.set(mask);
            thread.signals_deferred.set(1);
        }
        stopped.set_signal_mask(mask | signals)
    }

    /// Blocks `signals` until the thread has run from one poll request to the next, or nears a system call.
    pub(crate) fn hold_signals(
        &self,
        slot: usize,
        stopped: &Stopped,
        signals: u64,
    ) -> io::Result<()> {
        let thread = self.memory.thread(slot);
        thread.polls_left_in_turn.set(2);
        thread.held_signals.set(signals);
        self.defer_signals(slot, stopped, signals)
    }

    pub(crate) fn restore_signal_mask(&self, slot: usize, stopped: &Stopped) -> io::Result<()> {
        let thread = self.memory.thread(slot);
        if thread.signals_deferred.get() != 0 {
            stopped.set_signal_mask(thread.signal_mask.get())?;
            thread.held_signals.set(0);
            thread.signals_deferred.set(0);
        }
        Ok(())
    }
}
