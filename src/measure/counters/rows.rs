//! Makes the rows of a profile, and the warnings that go with them, from the accounts.

use std::collections::{BTreeMap, BTreeSet};

use super::accounting::{Accounting, Counts, ThreadCounts};
use super::figures::{Miss, set_figure, share_left_out};
use super::set::Quantity;
use super::setup::Setup;
use super::warning::CounterWarning;
use crate::measure::RunWarning;
use crate::measure::backend::Figures;
use crate::measure::regions::Regions;
use crate::measure::scopes::{Account, Scope};
use crate::profile::detail::{Detail, Team};
use crate::profile::{Figure, Level, Row, Source};

/// A thread with less than this share of the busiest one's CPU time did not work in the row.
const LEAST_SHARE_OF_WORK: f64 = 0.1;

pub struct Rows<'a> {
    pub setup: &'a Setup,
    pub regions: &'a Regions,
    pub accounting: &'a Accounting,
    pub seconds_per_tick: f64,
    pub has_exited: bool,
    pub seconds_per_marker: Option<f64>,
}

impl Rows<'_> {
    pub fn figures(&self) -> Figures {
        let mut figures = Figures {
            incomplete: self.accounting.failure.is_some(),
            seconds_per_marker: self.seconds_per_marker,
            ..Figures::default()
        };
        let mut misses = BTreeMap::<Miss, (BTreeSet<_>, Vec<_>)>::new();
        let mut entered: Vec<_> = self.accounting.accounts.entered().collect();
        entered.sort_by_key(|(scope, _)| *scope == Scope::Program);
        for (scope, account) in entered {
            let (row, missed) = self.row(scope, account);
            for (figure, miss) in missed {
                let (figures, names) = misses.entry(miss).or_default();
                figures.insert(figure);
                names.push(row.name.clone());
                names.dedup();
            }
            match scope {
                Scope::Region(_) => {
                    let readings = account.counts.readings();
                    figures.readings.insert(row.name.clone(), readings);
                    figures.regions.push(row);
                }
                Scope::Program => figures.total = row,
            }
        }
        let misses = misses
            .into_iter()
            .map(|(why, (figures, rows))| CounterWarning::Missed {
                why,
                figures: figures.into_iter().collect(),
                rows,
            });
        let warnings = misses
            .chain(multiplexing(&figures))
            .chain(self.setup.warnings());
        let failure = self.accounting.failure.clone().map(RunWarning::Uncounted);
        figures.warnings = failure
            .into_iter()
            .chain(warnings.map(RunWarning::from))
            .collect();
        figures
    }

    fn row(&self, scope: Scope, account: &Account<Counts>) -> (Row, Vec<(&'static str, Miss)>) {
        let mut row = account.row(scope, self.regions);
        if scope
            .region()
            .is_some_and(|id| self.regions.is_incomplete(id))
        {
            return (row, Vec::new());
        }
        self.set_time(&mut row, scope, account);
        if row.cpu_seconds.is_none() {
            return (row, vec![("flops", Miss::NeverRan)]);
        }
        let threads: Vec<_> = account
            .counts
            .threads
            .values()
            .map(|it| &it.readings[..])
            .collect();
        let mut misses = self.setup.plan.fill(&mut row, &threads);
        row.detail = self.team(&account.counts).map(|team| {
            Box::new(Detail {
                team: Some(team),
                ..Detail::default()
            })
        });
        misses.extend(self.set_traffic(&mut row, &account.counts));
        (row, misses)
    }

    /// Threads that wait by spinning take as much CPU time as the rest, so FLOPs tell their shares.
    fn team(&self, counts: &Counts) -> Option<Team> {
        const IDLE_SHARE: f64 = 0.05;
        let flops_of = |thread: &ThreadCounts| {
            let mut row = Row::default();
            self.setup.plan.fill(&mut row, &[&thread.readings]);
            row.flops.value().map(|flops| flops as f64)
        };
        let mut flops: Vec<_> = counts.threads.values().filter_map(flops_of).collect();
        let most = flops.iter().copied().fold(0.0, f64::max);
        flops.retain(|&own| own > IDLE_SHARE * most);
        (flops.len() > 1).then(|| Team {
            threads: flops.len() as u32,
            busiest_over_mean: most * flops.len() as f64 / flops.iter().sum::<f64>(),
        })
    }

    fn set_time(&self, row: &mut Row, scope: Scope, account: &Account<Counts>) {
        let (threads, seconds) = (
            &account.counts.threads,
            account.ticks() as f64 * self.seconds_per_tick,
        );
        let cpu = || threads.values().filter_map(ThreadCounts::cpu_seconds);
        let busiest = cpu().fold(0.0, f64::max);
        let workers = cpu()
            .filter(|&it| it >= busiest * LEAST_SHARE_OF_WORK)
            .count() as u32;
        let most = scope.region().and_then(|id| self.regions.most_threads(id));
        let markers = threads.values().map(|it| it.markers).max();
        let marker_seconds = self
            .seconds_per_marker
            .zip(markers)
            .map(|(each, n)| each * n as f64);
        row.threads = Some(workers.min(most.unwrap_or(workers)).max(1));
        // A region's clock runs on after its thread has ended inside it, so its time is an upper limit.
        let was_abandoned = self.has_exited && account.last.is_open && most.is_some();
        row.seconds = Figure::new(seconds, Source::Native).with_error(was_abandoned.then_some(1.0));
        row.cpu_seconds = cpu().reduce(|sum, it| sum + it);
        row.marker_seconds = marker_seconds
            .map(|it| it.min(seconds))
            .filter(|&it| it > 0.0);
    }

    fn set_traffic(&self, row: &mut Row, counts: &Counts) -> Option<(&'static str, Miss)> {
        let Some(mut bytes) = self.setup.uncore.as_ref().ok()?.bytes(&counts.uncore) else {
            return Some((Level::Dram.name(), Miss::NeverRan));
        };
        // What others move is not taken off, since it need not have stayed the same.
        // Where it was not measured, all of the traffic may be theirs.
        let idle = self.setup.idle_bytes_per_second;
        bytes.margin += idle.map_or(bytes.value as f64, |rate| {
            rate * row.seconds.value().unwrap_or(0.0)
        });
        set_figure(row, Quantity::Bytes(Level::Dram), bytes, Source::Counters);
        None
    }
}

pub fn assumed_precision(figures: &Figures) -> Option<CounterWarning> {
    const NEGLIGIBLE: f64 = 0.01;
    let rows = figures.regions.iter().chain([&figures.total]);
    let rows = rows.filter(|row| {
        share_left_out(&row.flops_by_precision, row.flops.value().unwrap_or(0)) > NEGLIGIBLE
    });
    let names: Vec<_> = rows.map(|row| row.name.clone()).collect();
    (!names.is_empty()).then_some(CounterWarning::PrecisionAssumed(names))
}

fn multiplexing(figures: &Figures) -> Option<CounterWarning> {
    let rows = figures.regions.iter().chain([&figures.total]);
    let shares = rows.flat_map(|row| {
        row.counts()
            .filter_map(move |it| Some((it.coverage()?, row)))
    });
    let (least, row) = shares.min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(CounterWarning::Multiplexed(least, row.name.clone()))
}
