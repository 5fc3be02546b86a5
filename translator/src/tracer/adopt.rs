//! Starts a tracer on a process that is already running.

use std::io;

use nix::unistd::Pid;
use rprof_process::Halted;
use rprof_process::ptrace::Stopped;

use super::{Event, Standing, Tracee, Tracer};
use crate::{Config, Gap, GuestAddr};

impl Tracer {
    /// Traces the process and its future descendants. Its threads move into the cache at the first
    /// [`Self::handle_stops`], if [`Self::order`] comes before that.
    pub fn adopt(halted: Halted, config: Config) -> io::Result<Self> {
        let process = halted.pid();
        let mut tracer = Self::without_tracees(process, config);
        for tid in halted.hand_over()? {
            let regs = Stopped(tid).regs()?;
            let standing = if regs.gs_base == 0 {
                Standing::Unseated
            } else {
                let gap = Gap::UsesGs(GuestAddr(regs.rip));
                tracer.events.push(Event::Missed(gap));
                Standing::Native
            };
            tracer.tracees.insert(tid, Tracee::new(process, standing));
        }
        Ok(tracer)
    }

    /// The process of each thread that is traced.
    pub fn processes(&self) -> impl Iterator<Item = Pid> {
        self.tracees.values().map(|tracee| tracee.process)
    }
}
