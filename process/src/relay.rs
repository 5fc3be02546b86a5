//! Passes rprof's signals on to the program, and stops rprof when job control stops the program.
//!
//! A signal to a whole job reaches the program by itself and must not reach it twice, but the kernel
//! does not say to whom else a signal went. So each is held for a moment, and dropped if a tracer
//! saw the program get it or if it also reached a [`IdleChild`].

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{self, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::{kill, raise};
use nix::unistd::{Pid, getpgid, getpgrp};

use crate::{Received, is_ignored, proc};

/// Enough for a sender to go through the processes of a job.
const HOLD_TIME: Duration = Duration::from_millis(30);
/// The program may be seen to stop for a Ctrl-Z before rprof has its own copy.
const STOP_LEAD: Duration = Duration::from_millis(500);

pub struct Relay {
    idle_child: Option<IdleChild>,
    held: Vec<(Received, Instant)>,
    /// Signals that the program was seen to get from others.
    echoes: Vec<(i32, Instant)>,
    /// Signals that were passed on, and not yet seen to arrive.
    on_their_way: Vec<i32>,
    asked_to_stop: Option<Instant>,
    program_stopped: Option<Instant>,
}

impl Relay {
    /// rprof must have taken its signals over.
    pub fn start() -> Self {
        Self {
            idle_child: IdleChild::start(),
            held: Vec::new(),
            echoes: Vec::new(),
            on_their_way: Vec::new(),
            asked_to_stop: None,
            program_stopped: None,
        }
    }

    pub fn rprof_had(&mut self, received: Received) {
        match received.signal {
            signal if is_ignored(signal) => {}
            SIGTSTP | SIGTTIN | SIGTTOU => self.asked_to_stop = Some(Instant::now()),
            SIGCONT => (self.asked_to_stop, self.program_stopped) = (None, None),
            _ => {}
        }
        // The kernel, too, merges a signal with one that is pending.
        if self
            .held
            .iter()
            .all(|(held, _)| held.signal != received.signal)
        {
            self.held.push((received, Instant::now()));
        }
    }

    pub fn program_had(&mut self, signal: i32) {
        match self.on_their_way.iter().position(|&own| own == signal) {
            Some(own) => _ = self.on_their_way.swap_remove(own),
            None => self.echoes.push((signal, Instant::now())),
        }
    }

    pub fn program_stopped(&mut self) {
        self.program_stopped = Some(Instant::now());
    }

    /// Does what is due, and returns the time until more may be.
    pub fn service(&mut self, program: Pid) -> Duration {
        if let (Some(asked), Some(stopped)) = (self.asked_to_stop, self.program_stopped)
            && asked < stopped + STOP_LEAD
        {
            // Held until `fg`, it would stop the program again.
            self.held
                .retain(|(held, _)| !matches!(held.signal, SIGTSTP | SIGTTIN | SIGTTOU));
            (self.asked_to_stop, self.program_stopped) = (None, None);
            // The shell is waiting for rprof to stop.
            let _ = raise(SIGSTOP);
        }
        // Those that came together are judged together, before the bystander is replaced.
        let oldest = self.held.first().map(|&(_, since)| since);
        if oldest.is_some_and(|since| since.elapsed() >= HOLD_TIME) {
            self.release(program);
        }
        let horizon = oldest.unwrap_or_else(Instant::now);
        self.echoes.retain(|&(_, when)| when + HOLD_TIME >= horizon);
        if self.held.is_empty() {
            Duration::MAX
        } else {
            HOLD_TIME / 4
        }
    }

    fn release(&mut self, program: Pid) {
        let to_whole_job = self.idle_child.as_ref().map_or(0, IdleChild::pending);
        if to_whole_job != 0 {
            self.idle_child = IdleChild::start();
        }
        // Without rprof, a program that makes a group of its own would have led this one.
        let is_in_job = getpgid(Some(program)) == Ok(getpgrp());
        for (received, _) in self.held.drain(..) {
            let signal = received.signal;
            let went_to_job = received.from_terminal || to_whole_job & bit(signal) != 0;
            let was_seen = self
                .echoes
                .extract_if(.., |(had, _)| *had == signal as i32)
                .count()
                > 0;
            if !(was_seen || is_in_job && went_to_job) {
                let _ = kill(program, signal);
                self.on_their_way.retain(|&own| own != signal as i32);
                self.on_their_way.push(signal as i32);
            }
        }
    }
}

fn bit(signal: Signal) -> u64 {
    1 << (signal as i32 - 1)
}

/// An idle process of the job. It inherits rprof's mask, so the signals that it gets stay pending.
///
/// It is `cat` on an empty pipe, which ends when rprof does and which `pkill rprof` passes over.
struct IdleChild(Child);

impl IdleChild {
    fn start() -> Option<Self> {
        let mut cat = Command::new("cat");
        cat.stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        cat.spawn().ok().map(Self)
    }

    fn pending(&self) -> u64 {
        proc::status(self.0.id()).map_or(0, |status| status.shdpnd)
    }
}

impl Drop for IdleChild {
    fn drop(&mut self) {
        // If it died, a back end may have reaped it, and its number may be another's by now.
        if let Ok(None) = self.0.try_wait() {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}
