//! Starts a tracer on a process that is already running.

use std::io;

use nix::unistd::Pid;
use rprof_process::Halted;
use rprof_process::ptrace::Stopped;

use super::{Event, Tracee, TraceeState, Tracer};
use crate::config::Config;
use crate::{GuestAddr, Uncounted};

impl Tracer {
    /// Traces the process and its future descendants. Its threads move into the cache at the first
    /// [`Self::handle_stops`], if [`Self::order`] comes before that.
    pub fn adopt(halted: Halted, config: Config) -> io::Result<Self> {
        let process = halted.pid();
        let mut tracer = Self::without_tracees(process, config);
        for tid in halted.hand_over()? {
            let regs = Stopped(tid).regs()?;
            let state = if regs.gs_base == 0 {
                TraceeState::Pending
            } else {
                let reason = Uncounted::UsesGs(GuestAddr(regs.rip));
                tracer.events.push(Event::Missed(reason));
                TraceeState::Native
            };
            tracer.tracees.insert(tid, Tracee::new(process, state));
        }
        Ok(tracer)
    }

    /// The process of each thread that is traced.
    pub fn processes(&self) -> impl Iterator<Item = Pid> {
        self.tracees.values().map(|tracee| tracee.process)
    }
}
