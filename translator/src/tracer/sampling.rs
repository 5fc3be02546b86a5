//! Samples threads by interrupting them, for machines that deny perf_event.

use std::io;

use rprof_process::ptrace::{self, Stopped};
use rprof_process::x86::{Interrupted, interrupted, restart_unless_handled};

use super::{Event, Standing, Tracee, Tracer};

impl Tracer {
    /// Asks for an [`Event::Sampled`] from each thread that has run since the last nudge. The
    /// others may be asleep, and waking them would restart their timeouts.
    pub fn interrupt_running_threads(&mut self) {
        for (&tid, tracee) in &self.tracees {
            if matches!(&tracee.standing, Standing::Seated(seat) if seat.home.space.has_polled(seat.slot))
            {
                ptrace::interrupt(tid);
            }
        }
    }

    /// For a trap that no signal or birth explains.
    pub(super) fn take_sample(&mut self, thread: &Stopped) -> io::Result<()> {
        let Some((seat, _)) = self.tracees.get_mut(&thread.0).and_then(Tracee::seated) else {
            return Ok(());
        };
        let mut regs = thread.regs()?;
        if interrupted(&regs) == Some(Interrupted::Fails) {
            restart_unless_handled(&mut regs);
            return thread.set_regs(&regs);
        }
        self.events
            .push(Event::Sampled(seat.home.space.clone(), thread.0, regs.rip));
        Ok(())
    }
}
