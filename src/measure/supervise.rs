//! Sees one run through: opens and closes its window, passes signals on, and has it saved.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, raise};
use nix::unistd::Pid;

use super::Options;
use super::backend::{Backend, Figures, Happening};
use super::signals::{Received, Signals};
use crate::profile::{Pass, Window};

const SAVE_INTERVAL: Duration = Duration::from_secs(60);
/// A signal to a whole job reaches the program by itself, and must not reach it twice. So one is
/// passed on only if the program has not had the same within this time.
const ECHO_TIME: Duration = Duration::from_millis(30);

/// One run, finished or not.
#[derive(Clone)]
pub struct Run {
    pub figures: Figures,
    pub pass: Pass,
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
    to_pass_on: Vec<(Signal, Instant)>,
    lately_had: Vec<(i32, Instant)>,
    asked_to_suspend: bool,
    interruption: Option<Signal>,
}

impl<'a> Supervisor<'a> {
    /// Call this just before releasing the program.
    pub fn new(backend: &'a mut dyn Backend, signals: &'a Signals, options: &'a Options) -> Self {
        let mut supervisor = Self {
            backend,
            signals,
            options,
            started: Instant::now(),
            began: None,
            ended: None,
            save_at: SAVE_INTERVAL,
            to_pass_on: Vec::new(),
            lately_had: Vec::new(),
            asked_to_suspend: false,
            interruption: None,
        };
        supervisor.move_window();
        supervisor
    }

    /// Returns when the program has ended. `save` is given the run so far now and then.
    pub fn wait_for(mut self, pid: Pid, save: &mut dyn FnMut(Run)) -> Run {
        let mut happenings = Vec::new();
        loop {
            let mut pause = self.backend.attend(&mut happenings);
            for happening in happenings.drain(..) {
                match happening {
                    Happening::Exited(exit) => return self.finish(exit),
                    Happening::Signalled(signal) => self.lately_had.push((signal, Instant::now())),
                    // The shell is waiting for rprof to stop.
                    Happening::Suspended if std::mem::take(&mut self.asked_to_suspend) => {
                        _ = raise(Signal::SIGSTOP)
                    }
                    Happening::Suspended => {}
                }
            }
            pause = pause.min(self.move_window()).min(self.pass_signals_on(pid));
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

    fn on_signal(
        &mut self,
        Received {
            signal,
            from_terminal,
        }: Received,
    ) {
        use Signal::*;
        match signal {
            SIGCHLD => return,
            _ if self.signals.is_ignored(signal) => {}
            SIGTSTP | SIGTTIN | SIGTTOU => self.asked_to_suspend = true,
            SIGINT | SIGQUIT => self.interruption = Some(signal),
            // SIGKILL may follow.
            SIGTERM | SIGHUP => (self.interruption, self.save_at) = (Some(signal), Duration::ZERO),
            _ => {}
        }
        if !from_terminal {
            self.to_pass_on.push((signal, Instant::now()));
        }
    }

    /// Returns the time until this is next needed.
    fn pass_signals_on(&mut self, pid: Pid) -> Duration {
        self.lately_had
            .retain(|(_, when)| when.elapsed() < 2 * ECHO_TIME);
        for (signal, when) in std::mem::take(&mut self.to_pass_on) {
            match self
                .lately_had
                .iter()
                .position(|&(had, _)| had == signal as i32)
            {
                Some(echo) => _ = self.lately_had.swap_remove(echo),
                None if when.elapsed() >= ECHO_TIME => _ = kill(pid, signal),
                None => self.to_pass_on.push((signal, when)),
            }
        }
        if self.to_pass_on.is_empty() {
            SAVE_INTERVAL
        } else {
            ECHO_TIME / 4
        }
    }
}
