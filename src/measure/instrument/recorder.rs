//! All that an instrumented run has learnt, and the figures that follow from it.

use std::sync::Arc;
use std::time::Duration;

use nix::time::ClockId;
use rprof_resident::Clock;
use rprof_translator::{Space, Uncounted};

use super::accounting::{Accounting, Counts};
use super::ranks::Ranks;
use super::rows::row;
use super::schedule::Tracing;
use crate::cache;
use crate::cache::levels_beyond_l1;
use crate::measure::RunWarning;
use crate::measure::backend::Figures;
use crate::measure::regions::{RegionId, Regions};
use crate::measure::scopes::{Account, Scope};
use crate::measure::traffic::{Demand, Simulation};
use crate::measure::work::time_alone;
use crate::profile::{CacheModel, Level, Machine, Row};

/// Until markers have been timed.
const SECONDS_PER_MARKER: f64 = 40e-9;
/// The cache model alone takes less from a program that uses every CPU.
const NOTABLE_STARVATION: f64 = 0.3;

/// What threads have done since the counters were last read.
#[derive(Default)]
pub struct Increment {
    pub paused_seconds: f64,
    pub cpu_seconds: f64,
    pub demand: Demand,
}

pub struct Recorder {
    pub regions: Arc<Regions>,
    pub simulation: Arc<Simulation>,
    pub clock: Clock,
    pub levels: Vec<Level>,
    pub accounting: Accounting,
    pub ranks: Ranks,
    /// See [`super::Sampled::cost_share`].
    pub sampler_share: f64,
    seed: u32,
    uncounted: Vec<Uncounted>,
    refused_shadow_stack: bool,
    /// The ticks that some markers took, and how many those were.
    marker_cost: (u64, u64),
    /// When the last phase ended.
    own_cpu_seconds: f64,
}

fn own_cpu_seconds() -> f64 {
    let time = ClockId::CLOCK_PROCESS_CPUTIME_ID.now();
    time.map_or(0.0, |it| Duration::from(it).as_secs_f64())
}

impl Recorder {
    pub fn new(
        regions: Regions,
        clock: Clock,
        (tracing, seed): (Tracing, u32),
        machine: &Machine,
    ) -> Self {
        let levels = levels_beyond_l1(machine).take(machine.caches.len());
        let levels = levels.filter(|_| tracing != Tracing::Never);
        Self {
            regions: Arc::new(regions),
            simulation: Arc::new(Simulation::new(
                machine,
                tracing == Tracing::Complete,
                seed.into(),
            )),
            clock,
            levels: levels.collect(),
            accounting: Accounting::default(),
            ranks: Ranks::new(),
            sampler_share: 0.0,
            seed,
            uncounted: Vec::new(),
            refused_shadow_stack: false,
            marker_cost: (0, 0),
            own_cpu_seconds: own_cpu_seconds(),
        }
    }

    pub fn with_accounting(&self, accounting: Accounting) -> Self {
        Self {
            regions: self.regions.clone(),
            simulation: self.simulation.clone(),
            levels: self.levels.clone(),
            accounting,
            ranks: self.ranks.clone(),
            uncounted: self.uncounted.clone(),
            ..*self
        }
    }

    pub fn collect_activity(&mut self, space: &Space, sum: &mut Increment) {
        let seconds_per_tick = self.clock.seconds_per_tick();
        for mut activity in space.collect_activity() {
            let cpu_ticks = activity.ticks as f64 - activity.idle_ticks as f64;
            let interrupted = (self.sampler_share * cpu_ticks) as u64;
            activity.sampling_ticks = activity.sampling_ticks.saturating_add(interrupted);
            sum.paused_seconds += activity.paused_ticks as f64 * seconds_per_tick;
            sum.cpu_seconds += cpu_ticks * seconds_per_tick;
            if !self.levels.is_empty() {
                (self.simulation).add_activity(space.id, &activity, &mut sum.demand);
            }
            self.accounting
                .charge_activity(space, &self.regions, &activity, seconds_per_tick);
            self.ranks
                .charge_activity(space, &self.regions, &activity, seconds_per_tick);
        }
    }

    pub fn close_phase(&mut self, now: u64) {
        let before = std::mem::replace(&mut self.own_cpu_seconds, own_cpu_seconds());
        let (tick, used) = (self.clock.seconds_per_tick(), self.own_cpu_seconds - before);
        self.ranks.close_phase(tick, used);
        self.accounting.close_phase(&self.regions, now, tick, used);
    }

    /// Charges what is not collected in phases. A space that has not `ended` is still simulated.
    pub fn settle(&mut self, space: &Space, ended: bool) {
        let traffic = self.simulation.traffic(space.id, ended);
        self.accounting
            .charge_blocks(&self.regions, space, &traffic);
        self.ranks.charge_blocks(&self.regions, space, &traffic);
        let traced = self.simulation.traced_by_stack(space.id, ended);
        super::stacks::add(&mut self.accounting.stacks, space, &self.regions, &traced);
        self.refused_shadow_stack |= space.refused_shadow_stack();
        space
            .uncounted()
            .into_iter()
            .for_each(|reason| self.note(reason));
        let (ticks, markers) = space.hook_cost();
        self.marker_cost = (
            self.marker_cost.0.saturating_add(ticks),
            self.marker_cost.1.saturating_add(markers),
        );
    }

    /// One of each kind is enough to explain a figure.
    pub fn note(&mut self, reason: Uncounted) {
        if !self
            .uncounted
            .iter()
            .any(|known| std::mem::discriminant(known) == std::mem::discriminant(&reason))
        {
            self.uncounted.push(reason);
        }
    }

    pub fn figures(&self) -> Figures {
        let seconds_per_marker = match self.marker_cost {
            (_, 0) => SECONDS_PER_MARKER,
            (ticks, markers) => ticks as f64 * self.clock.seconds_per_tick() / markers as f64,
        };
        let model = CacheModel {
            version: cache::VERSION,
            seed: self.seed,
        };
        let mut figures = Figures {
            cache_model: (!self.levels.is_empty()).then_some(model),
            seconds_per_marker: Some(seconds_per_marker),
            wall_seconds: self.regions.wall_seconds(&self.clock),
            ..Figures::default()
        };
        for (scope, account) in self.accounting.accounts.entered() {
            let named = account.row(scope, &self.regions);
            let row = row(named, &account.counts, &self.levels, seconds_per_marker);
            match scope {
                Scope::Region(id) => figures.regions.push(self.region_row(id, account, row)),
                Scope::Program => {
                    figures.paused_seconds =
                        account.counts.paused_ticks as f64 * self.clock.seconds_per_tick();
                    figures.total = row;
                }
            }
        }
        figures.incomplete = self
            .uncounted
            .iter()
            .any(|reason| *reason != Uncounted::TooManyCounterArrays);
        figures.warnings = self.warnings(&figures);
        self.ranks.add_to(&mut figures, &self.regions, |account| {
            row(
                Row {
                    calls: Some(0),
                    ..Row::default()
                },
                account,
                &self.levels,
                seconds_per_marker,
            )
        });
        figures
    }

    fn region_row(&self, id: RegionId, account: &Account<Counts>, mut row: Row) -> Row {
        if self.regions.is_incomplete(id) {
            return account.row(Scope::Region(id), &self.regions);
        } else if self.uncounted.contains(&Uncounted::TooManyCounterArrays) {
            return time_alone(row);
        }
        row.threads = row
            .threads
            .min(self.regions.most_threads(id).or(row.threads));
        if self.regions.read(id, || 0).is_open && account.counts.thread_ticks > 0 {
            // The region's clock runs on after a thread has ended inside it.
            let thread_seconds = account.counts.thread_ticks as f64 * self.clock.seconds_per_tick();
            row.seconds.set_value(
                row.seconds
                    .value()
                    .map(|seconds| seconds.min(thread_seconds)),
            );
        }
        row
    }

    fn warnings(&self, figures: &Figures) -> Vec<RunWarning> {
        let names = |is_so: &dyn Fn(&Row) -> bool| {
            let rows = figures
                .regions
                .iter()
                .chain([&figures.total])
                .filter(|row| is_so(row));
            Some(rows.map(|row| row.name.clone()).collect::<Vec<_>>())
                .filter(|names| !names.is_empty())
        };
        let lacks_traffic = |row: &Row| {
            row.flops.value().is_some()
                && self
                    .levels
                    .iter()
                    .any(|&level| row.bytes_at(level).is_none())
        };
        let uncounted = self.uncounted.iter().map(|reason| match reason {
            Uncounted::TooManyCounterArrays => RunWarning::Unattributed(reason.to_string()),
            _ => RunWarning::Uncounted(reason.to_string()),
        });
        let total = self.accounting.total();
        let used_tiles = total.is_some_and(|total| total.cost.tile_instructions > 0);
        let starved = total.map(|total| total.timeline.starved_share());
        uncounted
            .chain(
                starved
                    .filter(|&share| share > NOTABLE_STARVATION)
                    .map(RunWarning::Starved),
            )
            .chain(
                self.refused_shadow_stack
                    .then_some(RunWarning::ShadowStackRefused),
            )
            .chain(used_tiles.then_some(RunWarning::TilesAssumedFull))
            .chain(self.levels.is_empty().then_some(RunWarning::NoCacheModel))
            .chain(names(&lacks_traffic).map(RunWarning::TrafficUnseen))
            .chain(names(&|row| row.distorted).map(RunWarning::Distorted))
            .collect()
    }
}
