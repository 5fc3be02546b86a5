//! Lets go of a process that is about to trace itself.
//!
//! A thread in the cache asks for that. One that runs natively is watched at its system calls.

use std::io;

use rprof_process::leak_check::{self, Released};

use super::{Event, Tracer};
use crate::Uncounted;

impl Tracer {
    pub(super) fn watches_calls(&self) -> bool {
        self.expects_leak_check && !self.translating()
    }

    pub(super) fn release_those_that_ask(&mut self) {
        let asking = self.spaces().filter_map(|space| space.asks_for_release());
        let asking = asking.filter(|(tid, _)| self.tracees.contains_key(tid));
        for (tid, stack) in asking.collect::<Vec<_>>() {
            self.forget_released(leak_check::release(tid, stack));
        }
    }

    /// With no thread in it its address space is closed, which its threads take for rprof's death.
    pub(super) fn forget_released(&mut self, released: io::Result<Released>) {
        // It fails only if the process has died.
        let Ok(released) = released else { return };
        if !released.was_exiting {
            self.events.push(Event::Missed(Uncounted::TracesItself));
        }
        (released.threads.into_iter()).for_each(|tid| self.forget(tid));
    }
}
