//! Sees one run through: opens and closes its window, passes signals on, and has it saved.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use rprof_process::{Change, Received, Relay, Signals, is_ignored};

use super::backend::{Backend, Figures};
use super::options::Options;
use crate::profile::{Pass, Window};

pub const SAVE_INTERVAL: Duration = Duration::from_secs(60);

/// One run, finished or not.
#[derive(Clone)]
pub struct Run {
    pub figures: Figures,
    pub pass: Pass,
    /// Until the program or its window ended, and so without the time to work figures out.
    pub wall: Duration,
    pub window: Option<Window>,
    pub exit: Option<ExitStatus>,
    /// The signal with which someone asked for the job to end.
    pub interruption: Option<Signal>,
}

impl Run {
    pub fn exit_code(&self) -> Option<i32> {
        self.exit
            .and_then(|exit| exit.code().or(exit.signal().map(|signal| 128 + signal)))
    }

    pub fn was_signalled(&self) -> bool {
        self.interruption.is_some() || self.exit.is_some_and(|exit| exit.signal().is_some())
    }

    pub fn is_partial(&self) -> bool {
        self.exit.is_none() || self.was_signalled() || self.figures.incomplete
    }
}

pub struct Supervisor<'a> {
    backend: &'a mut dyn Backend,
    signals: &'a Signals,
    options: &'a Options,
    started: Instant,
    began: Option<Duration>,
    ended: Option<Duration>,
    save_at: Duration,
    relay: Relay,
    interruption: Option<Signal>,
}

impl<'a> Supervisor<'a> {
    /// Call this just before releasing the program.
    pub fn new(backend: &'a mut dyn Backend, signals: &'a Signals, options: &'a Options) -> Self {
        let mut supervisor = Self {
            backend,
            signals,
            options,
            relay: Relay::start(),
            started: Instant::now(),
            began: None,
            ended: None,
            save_at: SAVE_INTERVAL,
            interruption: None,
        };
        // These may have come before the program was there to get them.
        while let Some(received) = signals.wait(Duration::ZERO) {
            supervisor.on_signal(Received {
                from_terminal: false,
                ..received
            });
        }
        supervisor.move_window();
        supervisor
    }

    /// Returns when the program has ended. `save` is given the run so far now and then.
    pub fn wait_for(mut self, pid: Pid, save: &mut dyn FnMut(Run)) -> Run {
        let mut changes = Vec::new();
        loop {
            let mut pause = self.backend.service(&mut changes);
            for change in changes.drain(..) {
                match change {
                    Change::Exited(exit) => return self.finish(exit),
                    Change::Signalled(signal) => self.relay.program_had(signal),
                    Change::Suspended => self.relay.program_stopped(),
                    Change::Began(_)
                    | Change::Ended(_)
                    | Change::Interrupted(_)
                    | Change::Escaped => {}
                }
            }
            pause = pause.min(self.move_window()).min(self.relay.service(pid));
            if self.started.elapsed() >= self.save_at {
                self.save_at = self.started.elapsed() + SAVE_INTERVAL;
                save(self.so_far(None));
            }
            if let Some(received) = self.signals.wait(pause) {
                self.on_signal(received);
            }
        }
    }

    fn finish(mut self, exit: ExitStatus) -> Run {
        let wall = self.started.elapsed();
        while let Some(received) = self.signals.wait(Duration::ZERO) {
            self.on_signal(received);
        }
        if self.ended.is_none() {
            self.ended = Some(wall);
            self.backend.end();
        }
        self.so_far(Some(exit))
    }

    fn so_far(&mut self, exit: Option<ExitStatus>) -> Run {
        let figures = self.backend.figures();
        let wall = self.started.elapsed();
        let is_windowed = !self.options.delay.is_zero() || self.options.duration.is_some();
        let window = |start: Duration| Window {
            start: start.as_secs_f64(),
            end: self.ended.unwrap_or(wall).as_secs_f64(),
        };
        Run {
            figures,
            pass: Pass {
                kind: self.backend.kind().into(),
                seconds: wall.as_secs_f64(),
            },
            wall: self.ended.unwrap_or(wall),
            window: self.began.filter(|_| is_windowed).map(window),
            exit,
            interruption: self.interruption,
        }
    }

    /// Returns the time until the window next opens or closes.
    fn move_window(&mut self) -> Duration {
        let now = self.started.elapsed();
        let due = match (self.began, self.options.duration, self.ended) {
            (None, ..) => self.options.delay,
            (Some(began), Some(duration), None) => began.saturating_add(duration),
            _ => return SAVE_INTERVAL,
        };
        if now >= due && self.began.is_none() {
            self.began = Some(if due.is_zero() { due } else { now });
            self.backend.begin();
        } else if now >= due {
            self.ended = Some(now);
            self.backend.end();
            self.save_at = now;
        }
        due.saturating_sub(now)
    }

    fn on_signal(&mut self, received: Received) {
        use Signal::*;
        match received.signal {
            SIGCHLD => return,
            signal if is_ignored(signal) => {}
            signal @ (SIGINT | SIGQUIT) => self.interruption = Some(signal),
            // SIGKILL may follow.
            signal @ (SIGTERM | SIGHUP) => {
                (self.interruption, self.save_at) = (Some(signal), Duration::ZERO)
            }
            _ => {}
        }
        self.relay.rprof_had(received);
    }
}
