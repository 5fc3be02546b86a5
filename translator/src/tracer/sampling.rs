//! Samples threads by interrupting them, for machines that deny perf_event.

use std::io;

use rprof_process::ptrace::{self, Stopped};
use rprof_process::x86::{Interrupted, interrupted, restart_unless_handled};

use super::{Event, Tracee, TraceeState, Tracer};

impl Tracer {
    /// Asks for an [`Event::Sampled`] from each thread that has run since the last poll request. The
    /// others may be asleep, and waking them would restart their timeouts.
    pub fn interrupt_running_threads(&mut self) {
        for (&tid, tracee) in &self.tracees {
            if matches!(&tracee.state, TraceeState::Translated(binding) if binding.served.space.has_polled(binding.slot))
            {
                ptrace::interrupt(tid);
            }
        }
    }

    /// For a trap that no signal or birth explains.
    pub(super) fn take_sample(&mut self, thread: &Stopped) -> io::Result<()> {
        let Some((binding, _)) = self.tracees.get_mut(&thread.0).and_then(Tracee::translated)
        else {
            return Ok(());
        };
        let mut regs = thread.regs()?;
        if interrupted(&regs) == Some(Interrupted::Fails) {
            restart_unless_handled(&mut regs);
            return thread.set_regs(&regs);
        }
        self.events.push(Event::Sampled(
            binding.served.space.clone(),
            thread.0,
            regs.rip,
        ));
        Ok(())
    }
}
