//! The back end that counts by translation, and simulates the caches.

mod accounting;
mod block_scopes;
mod history;
mod phases;
mod ranks;
mod recorder;
mod rows;
mod sampled;
mod schedule;
mod stacks;
mod timeline;

use std::sync::Arc;
use std::time::{Duration, Instant};

use accounting::Accounting;
use nix::unistd::Pid;
use recorder::{Increment, Recorder};
use rprof_process::{Change, ExecHook, Halted};
use rprof_resident::Clock;
use rprof_translator::{Config, Event, GuestAddr, History, Hook, Sampling, Tracer};
use sampled::Sampled;
pub use schedule::Tracing;
use schedule::{GapReading, Phase, Schedule};

use super::RunWarning;
use super::backend::{Backend, Figures};
use super::code::Code;
use super::regions::Regions;
use super::scopes::Accounts;
use super::traffic::PlacementSampler;
use crate::profile::Machine;

/// How often threads charge their time and hand over their trace.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

enum Stage {
    Waiting,
    Measuring { phase: Phase, since: Instant },
    Done(Box<Figures>),
}

pub struct Instrument {
    pid: Pid,
    tracer: Tracer,
    history: Arc<History>,
    tracing: Tracing,
    schedule: Schedule,
    recorder: Recorder,
    sampled: Sampled,
    placement_sampler: PlacementSampler,
    stage: Stage,
    poll_requested_at: Instant,
    watch: GapReading,
    /// The phase's time is up.
    is_draining: bool,
    has_started: bool,
    exited_at: Option<u64>,
}

impl Instrument {
    pub fn seize(
        pid: Pid,
        clock: Clock,
        regions: Regions,
        (tracing, seed): (Tracing, u32),
        machine: &Machine,
    ) -> anyhow::Result<Self> {
        let trace = |config| Ok(Tracer::seize(pid, config)?);
        let recorder = Recorder::new(regions, clock, (tracing, seed), machine);
        Self::new(pid, recorder, (tracing, seed), trace, Sampled::new(pid))
    }

    /// Measures a process that is already running.
    pub fn adopt(
        halted: Halted,
        clock: Clock,
        regions: Regions,
        (tracing, seed): (Tracing, u32),
        machine: &Machine,
    ) -> anyhow::Result<Self> {
        let (pid, threads) = (halted.pid(), halted.threads().collect::<Vec<_>>());
        let trace = |config| Ok(Tracer::adopt(halted, config)?);
        let recorder = Recorder::new(regions, clock, (tracing, seed), machine);
        let mut instrument = Self::new(
            pid,
            recorder,
            (tracing, seed),
            trace,
            Sampled::of_running(&threads),
        )?;
        instrument.has_started = true;
        Ok(instrument)
    }

    fn new(
        pid: Pid,
        recorder: Recorder,
        (tracing, seed): (Tracing, u32),
        trace: impl FnOnce(Config) -> anyhow::Result<Tracer>,
        sampled: Sampled,
    ) -> anyhow::Result<Self> {
        let schedule = Schedule::new(tracing, seed.into());
        let history = Arc::new(history::load());
        let config = Config {
            clock: recorder.clock,
            hook: Hook {
                entry: GuestAddr(Regions::HOOK),
                code: GuestAddr(Regions::CODE.start)..GuestAddr(Regions::CODE.end),
                shared_label: GuestAddr(Regions::SHARED_LABEL),
            },
            observer: recorder.simulation.clone(),
            sampling: Sampling {
                lines: recorder.simulation.lines,
                burst_period: tracing.burst_period(),
                seed: seed.into(),
                // A gap must show the program's own rate, and nothing may go untraced before it.
                waits_for_observer: tracing == Tracing::Throughout,
            },
            files: Default::default(),
            history: history.clone(),
            order_for_new_labels: schedule.order_for_new_regions(),
            fast_paths: std::env::var_os("RPROF_FAST_PATHS").is_none_or(|value| value != "off"),
        };
        Ok(Self {
            pid,
            tracer: trace(config)?,
            history,
            tracing,
            schedule,
            recorder,
            sampled,
            placement_sampler: PlacementSampler::new(),
            stage: Stage::Waiting,
            poll_requested_at: Instant::now(),
            watch: GapReading::since(Instant::now()),
            is_draining: false,
            has_started: false,
            exited_at: None,
        })
    }

    fn on_event(&mut self, event: Event) -> Option<Change> {
        let is_measuring = matches!(self.stage, Stage::Measuring { .. });
        match event {
            Event::Started(tick) => {
                self.recorder.regions.watch_exit_of(self.pid);
                if !std::mem::replace(&mut self.has_started, true) {
                    self.recorder.accounting.accounts.start_program_at(tick);
                }
            }
            Event::Ended(space) if is_measuring => {
                self.recorder
                    .collect_activity(&space, &mut Increment::default());
                self.recorder.settle(&space, true);
            }
            Event::Missed(reason) if is_measuring => self.recorder.note(reason),
            Event::Sampled(space, tid, address) => {
                self.sampled.add_interruption(&space, tid, address)
            }
            Event::Ended(_) | Event::Missed(_) => {}
            Event::Signalled(signal) => return Some(Change::Signalled(signal)),
            Event::Suspended => return Some(Change::Suspended),
            Event::Exited(status, tick) => {
                self.exited_at = Some(tick);
                return Some(Change::Exited(status));
            }
        }
        None
    }

    fn figures_from(&mut self, accounting: Accounting) -> Figures {
        self.sampled.drain(self.tracer.spaces());
        let mut recorder = self.recorder.with_accounting(accounting);
        self.tracer
            .spaces()
            .for_each(|space| recorder.settle(space, false));
        let mut figures = recorder.figures();
        figures.code = Code {
            executed: recorder.accounting.executed,
            hits: self.sampled.hits.clone(),
            levels: recorder.levels,
            stacks: recorder.accounting.stacks,
            counted: None,
        };
        let has_exited = self.exited_at.is_some();
        figures
            .warnings
            .extend(recorder.regions.warnings(has_exited));
        figures.warnings.extend(
            (has_exited && self.tracer.spaces().next().is_some())
                .then_some(RunWarning::ChildrenOutlived),
        );
        figures.incomplete |= has_exited && recorder.regions.was_cut_short();
        figures
    }
}

impl Backend for Instrument {
    fn kind(&self) -> &'static str {
        "instrumented"
    }

    fn set_exec_hook(&mut self, hook: ExecHook) {
        self.tracer.set_exec_hook(hook);
    }

    fn begin(&mut self) {
        self.recorder.accounting.accounts =
            Accounts::open(&self.recorder.regions, self.recorder.clock.now());
        let first = self.schedule.first();
        self.start(first);
        // Nothing has been translated yet.
        self.watch.recent.paused = 1.0;
    }

    fn end(&mut self) {
        if let Stage::Measuring { phase, .. } = self.stage {
            self.finish(phase);
            let accounting = std::mem::take(&mut self.recorder.accounting);
            self.stage = Stage::Done(Box::new(self.figures_from(accounting)));
            history::save(&self.history);
        }
    }

    fn service(&mut self, changes: &mut Vec<Change>) -> Duration {
        let began = Instant::now();
        let (events, has_more) = self.tracer.handle_stops();
        (self.tracer.spaces()).for_each(|space| self.recorder.ranks.meet(space));
        let ended = events.iter().filter_map(|event| match event {
            Event::Ended(space) => Some(space),
            _ => None,
        });
        let has_ended = ended.clone().next().is_some();
        if has_ended {
            self.sampled.drain(self.tracer.spaces().chain(ended));
        }
        changes.extend(events.into_iter().filter_map(|event| self.on_event(event)));
        if has_ended && self.exited_at.is_none() {
            let recorder = &mut self.recorder;
            (recorder.accounting).hold_up(&recorder.regions, began.elapsed().as_secs_f64());
        }
        if self.poll_requested_at.elapsed() >= POLL_INTERVAL {
            self.sampled.tick(&mut self.tracer);
            self.recorder.sampler_share = self.sampled.cost_share;
            self.tracer.request_poll();
            self.placement_sampler
                .sample(&self.recorder.simulation, &self.tracer);
            self.poll_requested_at = Instant::now();
        }
        let pause = match self.stage {
            Stage::Measuring { phase, since } if self.has_started && self.exited_at.is_none() => {
                self.keep_schedule(phase, since).min(POLL_INTERVAL)
            }
            _ => Duration::from_secs(1),
        };
        if has_more { Duration::ZERO } else { pause }
    }

    fn processes(&self) -> Vec<Pid> {
        self.tracer.processes().collect()
    }

    fn figures(&mut self) -> Figures {
        match &mut self.stage {
            Stage::Waiting => Figures::before_the_window(),
            Stage::Measuring { .. } => {
                self.close_phase();
                self.figures_from(self.recorder.accounting.clone())
            }
            Stage::Done(figures) if self.exited_at.is_some() => std::mem::take(figures),
            Stage::Done(figures) => (**figures).clone(),
        }
    }
}
