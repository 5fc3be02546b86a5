//! Runs a program and measures it.

pub mod attach;
mod backend;
mod code;
pub mod counters;
mod input;
mod instrument;
mod load;
mod native;
mod overhead;
mod place;
mod regions;
mod sampling;
mod scopes;
mod stacks;
mod subject;
mod supervise;
mod symbols;
mod traffic;
mod twice;
mod warning;
mod work;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use backend::Backend;
use counters::{Counters, Setup};
use instrument::{Instrument, Tracing};
pub use load::Load;
use native::Native;
use nix::unistd::Pid;
pub use regions::Scope;
use regions::{MarkerSetup, Regions};
use rprof_process::{HeldChild, Program, Signals, Streams, ptrace};
use rprof_resident::Clock;
use subject::Subject;
use supervise::{Run, Supervisor};
pub(crate) use warning::LEFT_OPEN;
use warning::RunWarning;

use crate::launcher;
use crate::profile::{Machine, Profile};

const TOTAL: &str = "total";

#[derive(Default)]
pub struct Options {
    /// Measures with these, not the translator. Under `twice`, with these and then the translator.
    pub counters: Option<Arc<Setup>>,
    /// A native run for time, then a traced one for work. It takes no window.
    pub twice: bool,
    /// Both runs are known to do the same, so the second needs no untraced gaps to show it.
    /// Only regions are timed natively.
    pub repeatable: bool,
    /// One native run, which times the regions and counts nothing.
    pub time_only: bool,
    pub cache_model: bool,
    /// Of the cache model's random choices.
    pub seed: u32,
    pub scope: Scope,
    pub delay: Duration,
    pub duration: Option<Duration>,
}

/// Fails if programs cannot be traced here, so that users need not wait to hear it.
pub fn check_can_trace(program: &Program) -> anyhow::Result<()> {
    let held = HeldChild::fork(program, &[], Streams::default(), &Signals::take_over()?)?;
    Ok(ptrace::seize(held.pid())?)
}

/// Runs the program to its end. `save` is given a partial profile every minute, and when the job is
/// told to end. Returns the profile, and the status for rprof to exit with.
pub fn measure(
    program: &Program,
    options: &Options,
    machine: &Machine,
    save: &mut dyn FnMut(Profile),
) -> anyhow::Result<(Profile, u8)> {
    let job = Job::new(program, options, machine)?;
    if options.twice {
        return job.run_twice(save);
    }
    let (streams, mut save) = (Streams::default(), |run| {
        save(job.subject.profile(run, None))
    });
    let run = match options.counters.is_some() || options.time_only {
        true => job.run_natively(streams, &mut save)?,
        false => job.run_instrumented(Tracing::Windows, streams, &mut save)?,
    };
    Ok(with_status(job.subject.profile(run, None)))
}

fn with_status(profile: Profile) -> (Profile, u8) {
    let status = profile.exit_code.unwrap_or_default() as u8;
    (profile, status)
}

struct Job<'a> {
    program: &'a Program,
    options: &'a Options,
    subject: Subject<'a>,
    signals: Signals,
    marker_setup: MarkerSetup,
}

impl<'a> Job<'a> {
    fn new(
        program: &'a Program,
        options: &'a Options,
        machine: &'a Machine,
    ) -> anyhow::Result<Self> {
        let arguments = program.arguments.iter();
        Ok(Self {
            program,
            options,
            subject: Subject {
                command: arguments.map(|it| it.to_string_lossy().into()).collect(),
                started_at: SystemTime::now(),
                machine,
            },
            signals: Signals::take_over()?,
            marker_setup: MarkerSetup::new()?,
        })
    }

    fn run_natively(&self, streams: Streams, save: &mut dyn FnMut(Run)) -> anyhow::Result<Run> {
        let load = Load::watch();
        let run = match &self.options.counters {
            Some(setup) => self.run(
                streams,
                |pid, clock, regions| Counters::seize(pid, clock, regions, setup),
                save,
            ),
            None => self.run(
                streams,
                |pid, clock, regions| {
                    let follow = self.marker_setup.must_follow(&self.program.arguments);
                    let mut native = Native::new(pid, clock, regions, follow)?;
                    if !(self.options.time_only || self.options.repeatable) {
                        native.sample();
                    }
                    Ok(native)
                },
                save,
            ),
        }?;
        Ok(load.noted_in(run))
    }

    fn run_instrumented(
        &self,
        tracing: Tracing,
        streams: Streams,
        save: &mut dyn FnMut(Run),
    ) -> anyhow::Result<Run> {
        let tracing = if self.options.cache_model {
            tracing
        } else {
            Tracing::Never
        };
        self.run(
            streams,
            |pid, clock, regions| {
                Instrument::seize(
                    pid,
                    clock,
                    regions,
                    (tracing, self.options.seed),
                    self.subject.machine,
                )
            },
            save,
        )
    }

    fn run<B: Backend>(
        &self,
        streams: Streams,
        backend: impl FnOnce(Pid, Clock, Regions) -> anyhow::Result<B>,
        save: &mut dyn FnMut(Run),
    ) -> anyhow::Result<Run> {
        let clock = Clock::new(has_invariant_tsc());
        let regions = Regions::new(&clock, self.options.scope)
            .context("cannot make the memory that markers write to")?;
        let mut variables = self.marker_setup.begin_run(regions.runtime_path());
        variables.extend(symbols::variables_for_names(&self.program.arguments));
        variables.extend(launcher::variables_for_local_ranks(&launcher::host()));
        let held = HeldChild::fork(self.program, &variables, streams, &self.signals)
            .context("cannot start a process")?;
        regions.watch_exit_of(held.pid());
        let mut backend = backend(held.pid(), clock, regions)?;
        backend.set_exec_hook(self.marker_setup.exec_hook());
        let supervisor = Supervisor::new(&mut backend, &self.signals, self.options);
        let mut running = held.release()?;
        let mut run = supervisor.wait_for(running.pid, save);
        let lost = self.marker_setup.warnings(&run.figures.code);
        run.figures.warnings.extend(lost);
        running
            .exec_error()
            .map_or(Ok(run), |error| Err(self.program.failure(&error).into()))
    }
}

fn has_invariant_tsc() -> bool {
    raw_cpuid::CpuId::new()
        .get_advanced_power_mgmt_info()
        .is_some_and(|info| info.has_invariant_tsc())
}
