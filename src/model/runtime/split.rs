//! Splits a row's time between its parts, the kernel and waiting.

use super::parts;
use super::rates::Rates;
use super::times::{Resource, Times};
use super::waiting::waits_for;
use super::work::{Traffic, Work};
use crate::model::Verdict;
use crate::profile::detail::{Part, Team};
use crate::profile::{Level, Row, Source};

/// What instructions in no part are taken to cost.
const SECONDS_PER_INSTRUCTION: f64 = 0.15e-9;
/// What translation adds to a call or a return, which no fix can gain.
const TRANSLATED_CALL_SECONDS: f64 = 0.4e-9;
/// A shorter time rests on too few samples, and the model's is used if it is longer.
const WELL_SAMPLED_SECONDS: f64 = 0.01;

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
    pub work: Work,
    pub times: Times,
    pub cpu_seconds: f64,
    /// Of the row's elapsed time.
    pub share: f64,
    /// Its simulated traffic could not have moved in its time, and has been left out of `work`.
    pub is_overstated: bool,
}

impl Slice<'_> {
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
        let user = (cpu - system - row.marker_seconds.unwrap_or(0.0).max(0.0)).max(0.0);
        // Waiting for a CPU shrinks with the work, as sleeping does not.
        let starved = row
            .detail
            .as_ref()
            .map_or(0.0, |it| it.starved_seconds.max(0.0));
        let mut split = Self {
            row,
            rates,
            seconds,
            recorded_team: recorded_team(row, total),
            slices: Vec::new(),
            kernel: 0.0,
            asleep: (1.0 - (cpu + starved) / row.summed_seconds()?).max(0.0),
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
        let is_translated = row.seconds.is_from(Source::Instrumented);
        for slice in &mut split.slices {
            slice.cpu_seconds *= scale;
            slice.share = elapsed_share(slice.cpu_seconds);
            slice.drop_impossible_traffic(rates);
            if is_translated {
                let native = slice.cpu_seconds - slice.work.calls * TRANSLATED_CALL_SECONDS;
                slice.cpu_seconds = native.max(slice.times.together().min(slice.cpu_seconds));
            }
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
        for part in parts(self.row) {
            instructions = instructions.saturating_sub(part.mix.instructions);
            let Some(cause) = waits_for(part) else {
                let mut work = Work::of(part);
                if part.recurrence.is_none() {
                    // It is an outer loop, or a function that a loop calls.
                    work.interleaved = executed.saturating_sub(part.mix.instructions) as f64;
                }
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
            work,
            times,
            cpu_seconds,
            share: 0.0,
            is_overstated: false,
        });
        cpu_seconds
    }

    /// Hardware counters are all that is known of it.
    pub fn is_counted(&self) -> bool {
        let is_unscaled = |part: &Part| part.is_one_pass;
        parts(self.row).iter().all(is_unscaled) && self.row.flops.is_from(Source::Counters)
    }

    /// It ran under counters alone, so nothing is known of the causes of its traffic.
    pub fn is_untraced(&self) -> bool {
        self.is_counted() || parts(self.row).iter().any(|part| part.source.is_some())
    }

    /// Spinning at barriers shows an imbalance that evens out over the run, and so in the counts.
    pub fn team(&self) -> Option<Team> {
        let team = self.recorded_team?;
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

    pub fn longest(&self) -> Option<&Slice<'a>> {
        self.slices
            .iter()
            .max_by(|a, b| a.share.total_cmp(&b.share))
    }
}
