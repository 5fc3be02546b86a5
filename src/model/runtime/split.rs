//! Splits a row's time between its parts, the kernel and waiting.

use super::build::{Ability, Build};
use super::rates::Rates;
use super::times::{Resource, Times};
use super::work::{Traffic, Work};
use crate::model::time::{KERNEL_TIME_LIMIT, LEAST_ACCOUNTED_SECONDS};
use crate::model::waiting::waits_for;
use crate::model::{Interval, Verdict};
use crate::profile::detail::{LoopShape, Part, Role, Team};
use crate::profile::{Level, Row, Source};

/// What instructions in no part are taken to cost.
const SECONDS_PER_INSTRUCTION: f64 = 0.15e-9;
/// A shorter time rests on too few samples, and the model's is used if it is longer.
const WELL_SAMPLED_SECONDS: f64 = 0.01;

/// Whether a prediction is near enough to the measured time to rest a gain on. Translation only
/// slows code down, so the time's relative `error` is allowed for on one side.
pub fn explains([shortest, longest]: [f64; 2], measured: f64, error: f64) -> bool {
    shortest <= measured && measured * (1.0 - error.min(0.7)) <= longest
}

/// A small `share` of a row's time is none if it is no more than a few `ticks` of the kernel's
/// accounting. Even a trace of it would cap a large gain.
fn resolved(share: f64, ticks: f64) -> f64 {
    if share > ticks.min(KERNEL_TIME_LIMIT) {
        share
    } else {
        0.0
    }
}

/// Samples do not tell who shares a function's work, but one that is most of the run has the run's team.
fn recorded_team<'a>(row: &'a Row, total: &'a Row) -> Option<&'a Team> {
    let is_sampled = row.seconds.is_from(Source::Sampled);
    let is_most = row.seconds.value() >= total.seconds.value().map(|seconds| 0.75 * seconds);
    let owner = if is_sampled && is_most { total } else { row };
    owner.detail.as_ref()?.team.as_ref()
}

/// Code that computes, with its share of the row.
pub struct Slice<'a> {
    /// `None` if only the row's counts are known.
    pub part: Option<&'a Part>,
    pub build: Build<'a>,
    pub work: Work,
    pub times: Times,
    pub cpu_seconds: f64,
    /// Of the row's time, relative.
    pub error: f64,
    /// Of the row's elapsed time.
    pub share: f64,
    /// Its simulated traffic could not have moved in its time, and has been left out of `work`.
    pub is_overstated: bool,
}

impl<'a> Slice<'a> {
    pub fn is_explained(&self) -> bool {
        explains(self.times.plausible(), self.cpu_seconds, self.error)
    }

    /// Where the flags are unknown, a loop whose counter is on the stack shows it.
    pub fn is_unoptimised(&self) -> bool {
        let work = &self.work;
        match self.build.has_flags() {
            true => !self.build.can(Ability::Optimise),
            false => {
                work.lives_on_stack()
                    && work.carried.reloads > 0
                    && work.stack_accesses > work.arithmetic_count()
                    && work.calls == 0.0
            }
        }
    }

    pub fn role(&self) -> Role {
        self.part.map_or(Role::Program, Part::role)
    }

    pub fn shape(&self) -> Option<&'a LoopShape> {
        self.part?.recurrence.as_ref()?.shape.as_ref()
    }

    /// Whether `inner` is a loop directly within it.
    pub fn is_around(&self, inner: &Slice) -> bool {
        self.part.zip(inner.part).is_some_and(|(own, inner)| {
            own.offset.is_some() && (&own.module, own.offset) == (&inner.module, inner.outer)
        })
    }

    /// A row can be under its roofs while one of its loops is not.
    fn drop_impossible_traffic(&mut self, rates: &Rates) {
        let is_impossible = |it: &Traffic| {
            let fastest = rates.level(it.level).map(|it| it.fastest);
            fastest.is_some_and(|rate| it.bytes > rate * self.cpu_seconds)
        };
        self.is_overstated = self.work.traffic.iter().any(is_impossible);
        if self.is_overstated {
            self.work.traffic.clear();
            self.times = rates.times(&self.work);
        }
    }
}

pub struct Split<'a> {
    pub row: &'a Row,
    pub rates: &'a Rates,
    pub seconds: f64,
    pub recorded_team: Option<&'a Team>,
    is_oversubscribed: bool,
    /// How many of the CPUs other work kept busy.
    pub taken_cpus: f64,
    pub slices: Vec<Slice<'a>>,
    /// Shares of the elapsed time: in the kernel, and with every thread asleep.
    pub kernel: f64,
    pub asleep: f64,
    /// Shares of the CPU time.
    pub spinning: Vec<(&'static str, f64)>,
}

impl<'a> Split<'a> {
    pub fn new(row: &'a Row, total: &'a Row, rates: &'a Rates) -> Option<Self> {
        let seconds = row
            .seconds
            .value()
            .filter(|it| it.is_normal() && *it > 0.0 && !row.distorted)?;
        let cpu = row
            .cpu_seconds
            .filter(|&it| it > 0.0)
            .unwrap_or(seconds * f64::from(rates.threads));
        let system = row.system_seconds.unwrap_or(0.0).clamp(0.0, cpu);
        let ticks = LEAST_ACCOUNTED_SECONDS / cpu;
        let system = cpu * resolved(system / cpu, ticks);
        let user = (cpu - system - row.marker_seconds.unwrap_or(0.0).max(0.0)).max(0.0);
        // Waiting for a CPU shrinks with the work, as sleeping does not.
        let starved = row
            .detail
            .as_ref()
            .map_or(0.0, |it| it.starved_seconds.max(0.0));
        let idle = 1.0 - (cpu + starved) / row.summed_seconds()?;
        // What never enters the kernel can have waited only for rprof.
        let can_sleep = system > 0.0
            || row
                .detail
                .as_ref()
                .is_none_or(|it| it.system_calls != Some(0));
        let mut split = Self {
            row,
            rates,
            seconds,
            recorded_team: recorded_team(row, total),
            is_oversubscribed: recorded_team(row, total)
                .is_some_and(|it| it.threads > rates.machine_threads)
                || starved > 0.25 * cpu,
            taken_cpus: total.detail.as_ref().map_or(0.0, |it| it.taken_cpus),
            slices: Vec::new(),
            kernel: 0.0,
            asleep: if can_sleep {
                resolved(idle, ticks)
            } else {
                0.0
            },
            spinning: Vec::new(),
        };
        let scale = user / split.estimate_parts(user).max(f64::MIN_POSITIVE);
        split.spinning.iter_mut().for_each(|it| it.1 *= scale / cpu);
        // Threads that spin for their team hold nobody up.
        let spinning = split
            .recorded_team
            .map_or(0.0, |_| split.spinning.iter().map(|it| it.1).sum());
        let busy = cpu * (1.0 - spinning).max(0.01);
        let elapsed_share = |cpu_seconds: f64| (1.0 - split.asleep) * cpu_seconds / busy;
        split.kernel = elapsed_share(system);
        for slice in &mut split.slices {
            slice.cpu_seconds *= scale;
            slice.share = elapsed_share(slice.cpu_seconds);
            slice.drop_impossible_traffic(rates);
        }
        split
            .slices
            .retain(|slice| slice.cpu_seconds > 0.0 && slice.times.together() > 0.0);
        Some(split)
    }

    /// Gives each part a first estimate of its time, and returns the same for the whole row.
    fn estimate_parts(&mut self, user_seconds: f64) -> f64 {
        if self.is_counted() {
            return self.add_slice(None, Work::of_counts(self.row));
        }
        let executed = self.row.instructions.value().unwrap_or(0);
        let (mut all, mut instructions) = (0.0, executed);
        for part in self.row.parts() {
            instructions = instructions.saturating_sub(part.mix.instructions);
            let Some(cause) = waits_for(part) else {
                let mut work = Work::within(part, self.row);
                if part.source.is_some() {
                    let share = part.cpu_seconds.unwrap_or(0.0) / user_seconds;
                    work.share_counted_traffic(self.row, share.clamp(0.0, 1.0));
                }
                all += self.add_slice(Some(part), work);
                continue;
            };
            let seconds = part.cpu_seconds.unwrap_or(0.0).max(0.0);
            all += seconds;
            match self.spinning.iter_mut().find(|it| it.0 == cause) {
                Some(known) => known.1 += seconds,
                None => self.spinning.push((cause, seconds)),
            }
        }
        match self.is_untraced() {
            // Samples of a native run need no scaling.
            true => all.max(user_seconds),
            false => all + instructions as f64 * SECONDS_PER_INSTRUCTION,
        }
    }

    fn add_slice(&mut self, part: Option<&'a Part>, work: Work) -> f64 {
        let times = self.rates.times(&work);
        let sampled = part.and_then(|part| part.cpu_seconds).unwrap_or(0.0);
        let cpu_seconds = if sampled >= WELL_SAMPLED_SECONDS {
            sampled
        } else {
            sampled.max(times.together())
        };
        self.slices.push(Slice {
            part,
            build: Build::of(part),
            work,
            times,
            cpu_seconds,
            error: Interval::seconds(self.row).map_or(0.0, |it| it.error()),
            share: 0.0,
            is_overstated: false,
        });
        cpu_seconds
    }

    /// Hardware counters are all that is known of it.
    pub fn is_counted(&self) -> bool {
        let is_unscaled = |part: &Part| part.is_one_pass;
        self.row.parts().iter().all(is_unscaled) && self.row.flops.is_from(Source::Counters)
    }

    /// It ran under counters alone, so nothing is known of the causes of its traffic.
    pub fn is_untraced(&self) -> bool {
        self.is_counted() || self.row.parts().iter().any(|part| part.source.is_some())
    }

    /// Threads that had to wait for a CPU ran by turns, which says nothing of their shares.
    pub fn parallel_team(&self) -> Option<&'a Team> {
        self.recorded_team.filter(|_| !self.is_oversubscribed)
    }

    /// Spinning at barriers shows an imbalance that evens out over the run, and so in the counts.
    pub fn team(&self) -> Option<Team> {
        let team = self.parallel_team()?;
        let among_threads = self
            .spinning
            .iter()
            .filter(|it| matches!(it.0, "OpenMP" | "another thread"));
        let by_spinning = 1.0 / (1.0 - among_threads.map(|it| it.1).sum::<f64>()).max(0.01);
        let threads = team.threads.max(1);
        // With more spinning than one busy thread can cause, they all wait for the barriers themselves.
        let by_spinning = if by_spinning > 1.1 * f64::from(threads) {
            1.0
        } else {
            by_spinning
        };
        Some(Team {
            threads,
            busiest_over_mean: team
                .busiest_over_mean
                .max(by_spinning)
                .min(f64::from(threads)),
        })
    }

    /// The elapsed seconds in which the row's threads have that much CPU time.
    pub fn elapsed(&self, cpu_seconds: impl Fn(&Slice) -> f64) -> f64 {
        self.sum(cpu_seconds) / f64::from(self.rates.threads)
    }

    pub fn sum(&self, amount: impl Fn(&Slice) -> f64) -> f64 {
        self.slices.iter().map(amount).sum()
    }

    /// Some `amount` of all the parts' traffic at a level.
    pub fn traffic(&self, level: Level, amount: fn(&Traffic) -> f64) -> f64 {
        self.sum(|it| it.work.amount_at(level, amount))
    }

    /// The level beyond L1 that takes most time, if that is a notable part of it.
    pub fn busiest_level(&self) -> Option<Level> {
        let seconds = |&level: &Level| self.elapsed(|it| it.times.of(Resource::Level(level)));
        let notable = Level::ALL[1..]
            .iter()
            .copied()
            .filter(|it| seconds(it) > 0.05 * self.seconds);
        notable.max_by(|a, b| seconds(a).total_cmp(&seconds(b)))
    }

    /// The level whose ceilings and walls say most.
    pub fn level(&self, verdict: &Verdict) -> Option<Level> {
        self.busiest_level()
            .or(verdict.level.filter(|&it| it != Level::L1))
    }

    /// The parts that advice can rest on.
    pub fn sound_slices(&self) -> impl Iterator<Item = &Slice<'a>> {
        self.slices.iter().filter(|it| !it.is_overstated)
    }

    /// Of the time in code that computes.
    pub fn explained_share(&self) -> f64 {
        self.sum(|it| if it.is_explained() { it.share } else { 0.0 }) / self.sum(|it| it.share)
    }

    pub fn longest(&self) -> Option<&Slice<'a>> {
        self.slices
            .iter()
            .max_by(|a, b| a.share.total_cmp(&b.share))
    }
}
