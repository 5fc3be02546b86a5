//! One native run under counters.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use nix::unistd::Pid;
use rprof_process::leak_check::TRACES_ITSELF;
use rprof_process::{Change, ExecHook, Follower, Halted, RaisedLimit};
use rprof_resident::Clock;

use super::accounting::Accounting;
use super::reader::{Reader, lock};
use super::rows::Rows;
use super::samples::Samples;
use super::setup::Setup;
use crate::measure::RunWarning;
use crate::measure::backend::{Backend, Figures, children_cpu_seconds};
use crate::measure::regions::Regions;

enum Stage {
    Waiting,
    Measuring {
        /// The system time of rprof's earlier children, if this one is measured from its start.
        system_seconds_before: Option<f64>,
    },
    Done(Box<Figures>),
}

pub struct Counters {
    pid: Pid,
    setup: Arc<Setup>,
    clock: Clock,
    regions: Arc<Regions>,
    follower: Follower,
    accounting: Arc<Mutex<Accounting>>,
    reader: Option<Reader>,
    samples: Samples,
    stage: Stage,
    has_started: bool,
    exited_at: Option<u64>,
    _limit: RaisedLimit,
}

impl Counters {
    pub fn seize(
        pid: Pid,
        clock: Clock,
        regions: Regions,
        setup: &Arc<Setup>,
    ) -> anyhow::Result<Self> {
        regions.ask_for_readings();
        let follower = Follower::seize(pid)?;
        let mut counters = Self::new(pid, clock, regions, setup, follower)?;
        counters.samples.sample_from_exec(pid);
        Ok(counters)
    }

    /// Measures a process that is already running.
    pub fn adopt(
        halted: Halted,
        clock: Clock,
        regions: Regions,
        setup: &Arc<Setup>,
    ) -> anyhow::Result<Self> {
        let (pid, threads) = (halted.pid(), halted.threads().collect::<Vec<_>>());
        let mappings = halted.mappings()?;
        let mut counters = Self::new(pid, clock, regions, setup, Follower::adopt(halted)?)?;
        counters.has_started = true;
        let mut accounting = lock(&counters.accounting);
        for &tid in &threads {
            accounting.add_thread(tid);
            counters.samples.add_thread(tid, accounting.groups_of(tid));
        }
        counters.samples.sample_running(pid, &threads, &mappings);
        if let Some(failure) = accounting.failure.take() {
            anyhow::bail!("{failure}. Use --backend instrument.");
        }
        drop(accounting);
        Ok(counters)
    }

    fn new(
        pid: Pid,
        clock: Clock,
        regions: Regions,
        setup: &Arc<Setup>,
        follower: Follower,
    ) -> anyhow::Result<Self> {
        let (limit, regions) = (RaisedLimit::raise(), Arc::new(regions));
        let uncore = setup
            .uncore
            .as_ref()
            .map_or(Ok(Vec::new()), |uncore| uncore.open());
        let uncore = uncore.context("cannot open the memory controllers' counters")?;
        let accounting = Accounting::new(regions.clone(), setup.plan.clone(), uncore);
        let accounting = Arc::new(Mutex::new(accounting));
        Ok(Self {
            pid,
            setup: setup.clone(),
            clock,
            reader: Some(Reader::start(&regions, &accounting)?),
            samples: Samples::new(&regions, &accounting, setup.plan.flops_per_sample),
            regions,
            follower,
            accounting,
            stage: Stage::Waiting,
            has_started: false,
            exited_at: None,
            _limit: limit,
        })
    }

    fn figures_so_far(&mut self) -> Figures {
        let Stage::Measuring {
            system_seconds_before,
        } = &self.stage
        else {
            return Figures::before_the_window();
        };
        let mut accounting = lock(&self.accounting);
        let now = self.exited_at.unwrap_or_else(|| self.clock.now());
        accounting
            .accounts
            .read_clocks(&self.regions, now, |_, _| {});
        accounting.charge_all();

        let (ticks, markers) = self.regions.request_cost();
        let rows = Rows {
            setup: &self.setup,
            regions: &self.regions,
            accounting: &accounting,
            seconds_per_tick: self.clock.seconds_per_tick(),
            has_exited: self.exited_at.is_some(),
            seconds_per_marker: (markers > 0)
                .then(|| ticks as f64 * self.clock.seconds_per_tick() / markers as f64),
        };
        let mut figures = rows.figures();
        let children_outlived = accounting.processes().next().is_some();
        drop(accounting);
        self.samples.add_to(&mut figures);
        let has_exited = self.exited_at.is_some();
        figures.warnings.extend(self.regions.warnings(has_exited));
        if has_exited {
            let system = children_system_seconds().zip(*system_seconds_before);
            let system = system.zip(figures.total.cpu_seconds);
            figures.total.system_seconds =
                system.map(|((now, before), cpu)| (now - before).min(cpu));
            figures
                .warnings
                .extend(children_outlived.then_some(RunWarning::ChildrenOutlived));
            figures.incomplete |= self.regions.was_cut_short();
        }
        figures
    }
}

fn children_system_seconds() -> Option<f64> {
    children_cpu_seconds().map(|[_, system]| system)
}

impl Backend for Counters {
    fn kind(&self) -> &'static str {
        "native"
    }

    fn set_exec_hook(&mut self, hook: ExecHook) {
        self.follower.set_exec_hook(hook);
    }

    fn begin(&mut self) {
        lock(&self.accounting).restart(self.clock.now());
        self.samples.restart();
        self.stage = Stage::Measuring {
            system_seconds_before: children_system_seconds().filter(|_| !self.has_started),
        };
    }

    fn end(&mut self) {
        self.stage = Stage::Done(Box::new(self.figures_so_far()));
        self.reader = None;
        self.samples.stop();
        lock(&self.accounting).close();
    }

    fn service(&mut self, changes: &mut Vec<Change>) -> Duration {
        let has_more = self.follower.handle_stops(|change| {
            changes.push(change);
            match change {
                Change::Began(tid) => {
                    let mut accounting = lock(&self.accounting);
                    accounting.add_thread(tid);
                    self.samples.add_thread(tid, accounting.groups_of(tid));
                    if tid == self.pid {
                        self.regions.watch_exit_of(tid);
                    }
                    // The whole program's time starts at its first `exec`.
                    if !std::mem::replace(&mut self.has_started, true)
                        && matches!(self.stage, Stage::Measuring { .. })
                    {
                        accounting.restart(self.clock.now());
                    }
                }
                Change::Ended(tid) => {
                    self.samples.remove_thread(tid);
                    lock(&self.accounting).remove_thread(tid);
                }
                Change::Interrupted(tid) => self.samples.take_stack(tid),
                Change::Escaped => lock(&self.accounting).failure = Some(TRACES_ITSELF.into()),
                Change::Exited(_) => self.exited_at = Some(self.clock.now()),
                Change::Signalled(_) | Change::Suspended => {}
            }
        });
        self.samples.drain_if_due();
        if has_more {
            Duration::ZERO
        } else {
            super::stacks::INTERVAL
        }
    }

    fn processes(&self) -> Vec<Pid> {
        lock(&self.accounting).processes().collect()
    }

    fn figures(&mut self) -> Figures {
        match &self.stage {
            Stage::Done(figures) => (**figures).clone(),
            _ => self.figures_so_far(),
        }
    }
}
