//! Measures a process that is already running, and leaves it as it was.
//!
//! Tracing is done by a thread that then exits. For the target that is the same as rprof being
//! killed, so every visit ends in the way that must be survived. Clearing up comes after it.

mod hooks;
mod notes;
mod target;

use std::collections::BTreeSet;
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::Context;
use hooks::{Hooks, Originals};
use nix::sys::signal::Signal;
use nix::unistd::{Pid, gettid};
use rprof_process::{Change, Halted, RaisedLimit, Signals, is_ignored, proc};
use rprof_resident::Clock;
pub use target::Target;

use super::backend::Backend;
use super::counters::Counters;
use super::instrument::{Instrument, Tracing};
use super::job::has_invariant_tsc;
use super::options::Options;
use super::regions::Regions;
use super::supervise::{Run, SAVE_INTERVAL};
use super::{Load, RunWarning, Subject};
use crate::profile::{Machine, Pass, Profile, Window};

/// The exit of a process whose main thread had already ended is not reported to a tracer.
const LIVENESS_INTERVAL: Duration = Duration::from_millis(250);

pub enum Progress {
    /// Measuring has begun.
    Attached,
    /// The profile so far, every minute.
    Partial(Box<Profile>),
}

/// Measures until the duration is over, a signal asks rprof to end, or the process ends.
pub fn attach(
    target: &Target,
    options: &Options,
    machine: &Machine,
    progress: &mut (dyn FnMut(Progress) + Send),
) -> anyhow::Result<Profile> {
    let _limit = RaisedLimit::raise();
    let mut visit = Attachment {
        target,
        options,
        subject: Subject {
            command: target.command.clone(),
            started_at: target.started_at(),
            machine,
        },
        signals: Signals::take_over()?,
        originals: Originals::new(),
        touched: BTreeSet::new(),
    };
    let run = as_tracer(|| visit.measure(progress));
    let warnings = visit.clear_up();
    let mut run = run?;
    run.figures.warnings.extend(warnings);
    // Here, ending before the program does is the normal way.
    let partial = run.was_signalled() || run.figures.incomplete;
    Ok(Profile {
        partial,
        ..visit.subject.profile(run, None)
    })
}

/// Runs `work` on a new thread, and returns once the kernel has released that thread's tracees.
fn as_tracer<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let outcome = thread::scope(|scope| scope.spawn(|| (gettid(), work())).join());
    let (tid, result) = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    while std::path::Path::new(&format!("/proc/self/task/{tid}")).exists() {
        thread::yield_now();
    }
    result
}

struct Attachment<'a> {
    target: &'a Target,
    options: &'a Options,
    subject: Subject<'a>,
    signals: Signals,
    originals: Originals,
    /// The processes that may hold something of rprof's.
    touched: BTreeSet<Pid>,
}

impl Attachment<'_> {
    fn measure(&mut self, progress: &mut dyn FnMut(Progress)) -> anyhow::Result<Run> {
        let pid = self.target.pid;
        if self.options.counters.is_none() && rprof_process::proc::has_shadow_stack(pid) {
            anyhow::bail!(
                "cannot attach to process {pid}: it has a shadow stack (CET), which translated code \
                 cannot keep. Use --backend counters, or start it with `rprof run`."
            );
        }
        let mut halted = Halted::new(pid).map_err(|error| self.target.explain(error))?;
        restore(&mut halted, &Originals::new())
            .with_context(|| format!("cannot clear what an earlier rprof left in process {pid}"))?;
        self.touched.insert(pid);
        let mut backend = self
            .enter(halted)
            .with_context(|| format!("cannot set process {pid} up for measuring"))?;
        let load = Load::watch();
        let run = load.noted_in(self.watch(backend.as_mut(), progress));
        if run.exit.is_some() {
            self.touched.clear();
        }
        self.touched.extend(backend.processes());
        Ok(run)
    }

    fn enter(&mut self, halted: Halted) -> anyhow::Result<Box<dyn Backend>> {
        let (clock, scope) = (Clock::new(has_invariant_tsc()), self.options.scope);
        let hooks = Hooks::find(&halted)?;
        self.originals = hooks.originals();
        let regions = match hooks.is_empty() {
            true => Regions::new(&clock, scope)?,
            false => Regions::map_into(&halted, &clock, scope)?,
        };
        if self.options.counters.is_some() {
            regions.ask_for_readings();
        }
        if !hooks.is_empty() {
            hooks.connect(regions.entry())?;
        }
        let tracing = match self.options.cache_model {
            true => Tracing::Windows,
            false => Tracing::Never,
        };
        let machine = self.subject.machine;
        Ok(match &self.options.counters {
            Some(setup) => Box::new(Counters::adopt(halted, clock, regions, setup)?),
            None => Box::new(Instrument::adopt(
                halted,
                clock,
                regions,
                (tracing, self.options.seed),
                machine,
            )?),
        })
    }

    fn watch(&self, backend: &mut dyn Backend, progress: &mut dyn FnMut(Progress)) -> Run {
        let (age, began) = (self.target.age(), Instant::now());
        let so_far = |backend: &mut dyn Backend, exit: Option<ExitStatus>, seconds: f64| {
            let mut figures = backend.figures();
            // Regions that began before rprof came end without a begin.
            figures
                .warnings
                .retain(|it| !matches!(it, RunWarning::StrayEnd(_)));
            let kind = backend.kind().into();
            Run {
                figures,
                pass: Pass { kind, seconds },
                window: Some(Window {
                    start: age,
                    end: age + seconds,
                }),
                wall: Duration::from_secs_f64(seconds),
                exit,
                interruption: None,
            }
        };
        backend.begin();
        progress(Progress::Attached);

        let duration = self.options.duration.unwrap_or(Duration::MAX);
        let (mut changes, mut saved, mut seen_alive) = (Vec::new(), began, began);
        let exit = loop {
            let pause = backend.service(&mut changes);
            let exit = changes.drain(..).find_map(|change| match change {
                Change::Exited(exit) => Some(exit),
                _ => None,
            });
            let left = duration.saturating_sub(began.elapsed());
            if exit.is_some() || left.is_zero() {
                break exit;
            } else if seen_alive.elapsed() >= LIVENESS_INTERVAL {
                if !self.target.is_alive() && backend.processes().is_empty() {
                    break None;
                }
                seen_alive = Instant::now();
            }
            if saved.elapsed() >= SAVE_INTERVAL {
                saved = Instant::now();
                let run = so_far(backend, None, began.elapsed().as_secs_f64());
                progress(Progress::Partial(Box::new(self.subject.profile(run, None))));
            }
            if self.is_asked_to_end(pause.min(left).min(LIVENESS_INTERVAL)) {
                break None;
            }
        };
        let seconds = began.elapsed().as_secs_f64();
        backend.end();
        so_far(backend, exit, seconds)
    }

    /// Signals are for rprof alone: the target is no part of its job.
    fn is_asked_to_end(&self, wait: Duration) -> bool {
        use Signal::*;
        self.signals.wait(wait).is_some_and(|it| match it.signal {
            SIGHUP => !is_ignored(SIGHUP),
            signal => matches!(signal, SIGINT | SIGTERM | SIGQUIT),
        })
    }

    fn clear_up(&self) -> Vec<RunWarning> {
        let mut warnings = Vec::new();
        for &pid in &self.touched {
            let warning = match as_tracer(|| restore(&mut Halted::new(pid)?, &self.originals)) {
                Ok(true) => continue,
                Ok(false) => RunWarning::MarkersUnread,
                Err(_) if proc::has_ended(pid) => continue,
                Err(error) => RunWarning::MappingsLeft(pid.as_raw(), error.to_string()),
            };
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }
}

/// Takes all that is rprof's out of a process. Returns whether all its markers had been connected.
fn restore(halted: &mut Halted, originals: &Originals) -> io::Result<bool> {
    let all_connected = Hooks::find(halted)?.disconnect(originals)?;
    rprof_translator::uninstall(halted)?;
    Regions::unmap_private_part(halted)?;
    Ok(all_connected)
}
