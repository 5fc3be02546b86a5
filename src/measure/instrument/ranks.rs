//! Keeps the figures of each rank apart, when the program is a launcher such as `mpirun`.

use std::collections::BTreeMap;

use rprof_translator::{Activity, Space, SpaceId};
use rustc_hash::FxHashMap;

use super::accounting::{Accounting, Counts};
use crate::launcher::{Placement, is_scheduler_launcher};
use crate::measure::RunWarning;
use crate::measure::backend::Figures;
use crate::measure::regions::{Reading, Regions};
use crate::measure::scopes::{Open, Scope};
use crate::measure::traffic::SpaceTraffic;
use crate::profile::merge::Tally;
use crate::profile::{Job, Row};

#[derive(Clone)]
pub struct Ranks {
    /// If rprof is itself a rank, all its children look like that one.
    is_inside_a_rank: bool,
    of_spaces: FxHashMap<SpaceId, Option<u32>>,
    ranks: BTreeMap<u32, RankAccounting>,
    size: Option<u32>,
    /// A launcher that the program ran, whose ranks are not its children.
    scheduler: Option<String>,
}

#[derive(Clone, Default)]
struct RankAccounting {
    accounting: Accounting,
    clocks: BTreeMap<Scope, Clock>,
}

/// A region's own clock runs while any rank is in it, so a rank's time comes from its threads.
#[derive(Clone, Default)]
struct Clock {
    threads: BTreeMap<u32, ThreadTime>,
    ticks: u64,
}

/// All that one thread has done in a row.
#[derive(Clone, Copy, Default)]
struct ThreadTime {
    ticks: u64,
    instructions: i64,
    has_marked: bool,
}

impl Clock {
    /// A thread that sleeps through the end of a region, as MPI's helpers do, charges all its sleep
    /// to that region. So only threads with markers count, or until one has ended, the busiest.
    fn read(&mut self, row: Scope) -> u64 {
        let threads = || self.threads.values();
        let telling = threads().filter(|thread| thread.has_marked || row == Scope::Program);
        let longest = telling.max_by_key(|thread| thread.ticks);
        let thread = longest.or_else(|| threads().max_by_key(|thread| thread.instructions));
        self.ticks = self.ticks.max(thread.map_or(0, |thread| thread.ticks));
        self.ticks
    }
}

impl Ranks {
    pub fn new() -> Self {
        Self {
            is_inside_a_rank: Placement::of_this_process().is_some(),
            of_spaces: FxHashMap::default(),
            ranks: BTreeMap::new(),
            size: None,
            scheduler: None,
        }
    }

    /// Call this soon after a process starts, as its environment goes when it ends.
    pub fn meet(&mut self, space: &Space) {
        if self.is_inside_a_rank || self.of_spaces.contains_key(&space.id) {
            return;
        }
        let placement = Placement::of_process(space.pid.as_raw());
        self.of_spaces.insert(space.id, placement.map(|it| it.rank));
        self.size = self.size.max(placement.and_then(|it| it.size));
        let name = std::fs::read_to_string(format!("/proc/{}/comm", space.pid));
        if let Some(name) = name.ok().filter(|name| is_scheduler_launcher(name.trim())) {
            self.scheduler = Some(name.trim().into());
        }
    }

    fn of(&mut self, space: &Space) -> Option<&mut RankAccounting> {
        let rank = (*self.of_spaces.get(&space.id)?)?;
        Some(self.ranks.entry(rank).or_default())
    }

    pub fn charge_activity(
        &mut self,
        space: &Space,
        regions: &Regions,
        activity: &Activity,
        seconds_per_tick: f64,
    ) {
        let Some(rank) = self.of(space) else { return };
        rank.accounting
            .charge_activity(space, regions, activity, seconds_per_tick);
        for row in Open::under(regions, activity.labels).scopes {
            let threads = &mut rank.clocks.entry(row).or_default().threads;
            let thread = threads.entry(activity.thread_index).or_default();
            thread.ticks = thread.ticks.saturating_add(activity.ticks);
            thread.has_marked |= activity.hook_calls > 0;
            for cost in &activity.cost {
                thread.instructions = thread.instructions.saturating_add(cost.instructions);
            }
        }
    }

    pub fn close_phase(&mut self, seconds_per_tick: f64, rprof_cpu: f64) {
        for RankAccounting { accounting, clocks } in self.ranks.values_mut() {
            for (&row, clock) in clocks {
                let reading = Reading {
                    ticks: clock.read(row),
                    ..Reading::default()
                };
                let account = accounting.accounts.of(row);
                let ticks = account.advance(reading);
                account
                    .counts
                    .close_phase(ticks * seconds_per_tick, rprof_cpu);
            }
        }
    }

    pub fn charge_blocks(&mut self, regions: &Regions, space: &Space, traffic: &SpaceTraffic) {
        if let Some(rank) = self.of(space) {
            rank.accounting.charge_blocks(regions, space, traffic);
            // Functions and loops are not given by rank.
            rank.accounting.executed = Default::default();
        }
    }

    pub fn add_to(&self, figures: &mut Figures, regions: &Regions, row: impl Fn(&Counts) -> Row) {
        let scheduler = self.scheduler.clone();
        figures
            .warnings
            .extend(scheduler.map(RunWarning::Scheduler));
        if self.ranks.is_empty() {
            return;
        }
        figures.job = Some(Job {
            size: self.size,
            ranks: self.ranks.len() as u32,
            nodes: 1,
            ..Job::default()
        });
        let all = self.ranks.keys().copied().collect();
        // Ranks that race to add a name leave unused regions of that name.
        let is_used = |&id: &_| {
            let mut ranks = self.ranks.values();
            ranks.any(|it| it.accounting.accounts.get(Scope::Region(id)).is_some())
        };
        let used = regions.ids().filter(is_used);
        let ids: BTreeMap<_, _> = used.map(|id| (regions.name(id), id)).collect();
        let regions = figures.regions.iter_mut();
        let regions = regions.filter_map(|row| Some((Scope::Region(*ids.get(&row.name)?), row)));
        let rows = regions.chain([(Scope::Program, &mut figures.total)]);
        for (key, whole) in rows.filter(|(_, whole)| whole.flops.value().is_some()) {
            let part = |(&rank, own): (&u32, &RankAccounting)| {
                Some((rank, row(&own.accounting.accounts.get(key)?.counts)))
            };
            let tally = tally_within(whole, self.ranks.iter().filter_map(part).collect());
            if !tally.ranks().is_empty() {
                let absence = tally.absence(&whole.name, &all);
                figures.warnings.extend(absence.map(RunWarning::NotEntered));
                whole.ranks = Some(tally.finish());
            }
        }
    }
}

/// All the times are estimates, and no part can be longer than the whole. If one seems so, all
/// shrink by the same factor, which keeps their imbalance.
fn tally_within(whole: &Row, parts: Vec<(u32, Row)>) -> Tally {
    let times = parts.iter().filter_map(|(_, part)| part.seconds.value());
    let longest = times.fold(0.0, f64::max);
    let mut tally = Tally::listing();
    for (rank, mut part) in parts {
        // Calls are counted for all ranks together.
        part.calls = None;
        let both = part.seconds.value().zip(whole.seconds.value());
        part.seconds
            .set_value(both.map(|(own, whole)| own.min(whole * (own / longest))));
        tally.add(rank, &part);
    }
    tally
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_that_seem_longer_than_the_whole_keep_their_imbalance() {
        let row = |seconds| Row {
            seconds: Some(seconds).into(),
            ..Row::default()
        };
        for (whole, expected) in [(1.0, [0.75, 1.0]), (8.0, [3.0, 4.0])] {
            let tally = tally_within(&row(whole), vec![(0, row(3.0)), (1, row(4.0))]);
            let spread = tally.finish().seconds.unwrap();
            assert_eq!(([spread.min, spread.max], spread.max_rank), (expected, 1));
        }
    }
}
