//! Starts a program under a back end.

use std::time::SystemTime;

use anyhow::Context;
use nix::unistd::Pid;
use rprof_process::{HeldChild, Program, Signals, Streams};
use rprof_resident::Clock;

use super::backend::Backend;
use super::counters::Counters;
use super::instrument::{Instrument, Tracing};
use super::load::Load;
use super::native::Native;
use super::options::Options;
use super::regions::{MarkerSetup, Regions};
use super::subject::Subject;
use super::supervise::{Run, Supervisor};
use super::symbols;
use crate::launcher;
use crate::profile::Machine;

pub(super) struct Job<'a> {
    pub(super) program: &'a Program,
    pub(super) options: &'a Options,
    pub(super) subject: Subject<'a>,
    pub(super) signals: Signals,
    pub(super) marker_setup: MarkerSetup,
}

impl<'a> Job<'a> {
    pub(super) fn new(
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

    pub(super) fn run_natively(
        &self,
        streams: Streams,
        save: &mut dyn FnMut(Run),
    ) -> anyhow::Result<Run> {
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
                    let has_ranks = !self.options.time_only
                        && launcher::position_in(&self.subject.command).is_some();
                    let follow = self.marker_setup.must_follow(&self.program.arguments);
                    let mut native = Native::new(pid, clock, regions, follow || has_ranks)?;
                    if has_ranks {
                        native.time_ranks();
                    }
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

    pub(super) fn run_instrumented(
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

    pub(super) fn run<B: Backend>(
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
        let (load, mut running) = (Load::watch(), held.release()?);
        let mut run = supervisor.wait_for(running.pid, save);
        load.note_other_work(&mut run.figures.total);
        let lost = self.marker_setup.warnings(&run.figures.code);
        run.figures.warnings.extend(lost);
        running
            .exec_error()
            .map_or(Ok(run), |error| Err(self.program.failure(&error).into()))
    }
}

pub(super) fn has_invariant_tsc() -> bool {
    raw_cpuid::CpuId::new()
        .get_advanced_power_mgmt_info()
        .is_some_and(|info| info.has_invariant_tsc())
}
