//! The calls, time and counts of the whole program and of each region.

use std::collections::BTreeMap;
use std::sync::Arc;

use rprof_resident::Labels;
use rustc_hash::FxHashMap;

use super::scope::{Scope, TOTAL};
use super::{Open, OwnRegions};
use crate::measure::regions::{Reading, RegionId, Regions};
use crate::profile::Row;

/// The names of the regions among `scopes`.
pub fn region_path(regions: &Regions, scopes: &[Scope]) -> Arc<[String]> {
    let names = scopes
        .iter()
        .filter_map(|it| Some(regions.name(it.region()?)));
    names.collect()
}

#[derive(Clone, Copy)]
pub struct Thread {
    pub id: u32,
    pub is_main: bool,
}

/// Counts from which an earlier charge can be taken out again.
pub trait Subtract {
    fn subtract(&mut self, charged: &Self);
}

/// A live thread other than the main one.
#[derive(Clone, Default)]
struct Worker<T> {
    own: OwnRegions,
    /// What the main thread's regions were charged for it, in case it opens one of them later.
    charged: FxHashMap<RegionId, T>,
}

/// `T` is what the back end counts.
#[derive(Clone, Default)]
pub struct Account<T> {
    pub calls: u64,
    pub counts: T,
    /// The scope's clock when measuring began, and when it was last read.
    first_tick: u64,
    pub last: Reading,
}

impl<T> Account<T> {
    /// For how long some thread has been in the scope.
    pub fn ticks(&self) -> u64 {
        self.last.ticks.saturating_sub(self.first_tick)
    }

    /// Returns the ticks since the last reading.
    pub fn advance(&mut self, reading: Reading) -> f64 {
        let last = std::mem::replace(&mut self.last, reading);
        self.calls += reading.calls.saturating_sub(last.calls);
        reading.ticks as f64 - last.ticks as f64
    }

    /// A row with the name and the calls alone.
    pub fn row(&self, scope: Scope, regions: &Regions) -> Row {
        let name = (scope.region()).map_or_else(|| TOTAL.into(), |id| regions.name(id));
        Row {
            id: name.clone(),
            name,
            calls: Some(self.calls),
            ..Row::default()
        }
    }
}

#[derive(Clone, Default)]
pub struct Accounts<T> {
    by_scope: BTreeMap<Scope, Account<T>>,
    open_under: FxHashMap<Labels, Open>,
    workers: FxHashMap<u32, Worker<T>>,
}

impl<T: Default + Subtract> Accounts<T> {
    /// Starts from the regions as they are at tick `now`.
    pub fn open(regions: &Regions, now: u64) -> Self {
        let mut accounts = Self::default();
        for (scope, reading) in readings(regions, now) {
            accounts.start(scope, reading);
        }
        accounts
    }

    /// The whole program's time starts at its `exec`.
    pub fn start_program_at(&mut self, tick: u64) {
        self.start(Scope::Program, program_at(tick));
    }

    fn start(&mut self, scope: Scope, reading: Reading) {
        let account = self.of(scope);
        (account.first_tick, account.last) = (reading.ticks, reading);
        account.calls = reading.is_open.into();
    }

    pub fn get(&self, scope: Scope) -> Option<&Account<T>> {
        self.by_scope.get(&scope)
    }

    pub fn of(&mut self, scope: Scope) -> &mut Account<T> {
        self.by_scope.entry(scope).or_default()
    }

    /// Has `add` add to the counts of every scope that covers `thread` under `labels`.
    pub fn charge(
        &mut self,
        regions: &Regions,
        thread: Thread,
        labels: Labels,
        mut add: impl FnMut(&mut T),
    ) {
        let open = self.open_under.entry(labels);
        let open = &*open.or_insert_with(|| Open::under(regions, labels));
        if thread.is_main || labels == Labels::default() {
            for &scope in &open.scopes {
                add(&mut self.by_scope.entry(scope).or_default().counts);
            }
            return;
        }
        let Worker { own, charged } = self.workers.entry(thread.id).or_default();
        for id in own.note(open) {
            if let Some(charged) = charged.remove(&id) {
                let account = self.by_scope.entry(Scope::Region(id)).or_default();
                account.counts.subtract(&charged);
            }
        }
        for scope in own.covering(open) {
            add(&mut self.by_scope.entry(scope).or_default().counts);
            if let Some(id) = open.borrowed(scope) {
                add(charged.entry(id).or_default());
            }
        }
    }

    /// The scopes that cover `thread` under `labels`, as far as is known by now.
    pub fn covering(&mut self, regions: &Regions, thread: Thread, labels: Labels) -> Vec<Scope> {
        let open = self.open_under.entry(labels);
        let open = open.or_insert_with(|| Open::under(regions, labels));
        match self.workers.get(&thread.id) {
            Some(worker) => worker.own.covering(open).collect(),
            None => open.scopes.clone(),
        }
    }

    /// Call this after a thread's last charge.
    pub fn forget(&mut self, thread: Thread) {
        self.workers.remove(&thread.id);
    }

    /// Reads every clock at tick `now`, and visits each scope's counts with the ticks since the last
    /// reading. The whole program comes last.
    pub fn read_clocks(&mut self, regions: &Regions, now: u64, mut visit: impl FnMut(&mut T, f64)) {
        for (scope, reading) in readings(regions, now) {
            let account = self.of(scope);
            let ticks = account.advance(reading);
            visit(&mut account.counts, ticks);
        }
    }

    /// The scopes that some thread has been in.
    pub fn entered(&self) -> impl Iterator<Item = (Scope, &Account<T>)> {
        let all = self.by_scope.iter().map(|(&scope, it)| (scope, it));
        all.filter(|(_, account)| account.calls > 0)
    }
}

fn readings(regions: &Regions, now: u64) -> impl Iterator<Item = (Scope, Reading)> {
    let read = move |id| (Scope::Region(id), regions.read(id, || now));
    (regions.ids().map(read)).chain([(Scope::Program, program_at(now))])
}

/// The whole program, as a region that opened at tick 0.
fn program_at(now: u64) -> Reading {
    Reading {
        calls: 1,
        ticks: now,
        is_open: true,
    }
}
