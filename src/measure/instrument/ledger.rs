//! Books what threads did to the rows that they were in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rprof_translator::{Activity, BlockId, Cost, Labels, Mode, Space};
use rustc_hash::FxHashMap;

use super::evidence::SpaceEvidence;
use super::timeline::{Lane, Timeline};
use super::traffic::{Traffic, Use};
use crate::measure::code::{BlockAccount, Executed, Stay};
use crate::measure::regions::{Reading, RegionId, Regions};

/// A region, or `None` for the whole program.
pub type RowKey = Option<RegionId>;

#[derive(Clone, Default)]
pub struct Account {
    pub cost: Cost,
    pub timeline: Timeline,
    pub traffic: Traffic,
    pub calls: u64,
    /// Summed over threads.
    pub thread_ticks: u64,
    traced_bytes: i64,
    pub paused_ticks: u64,
    pub page_faults: u64,
    /// The row's clock at the end of the last phase.
    read: Reading,
    lanes: BTreeMap<u32, Lane>,
}

impl Account {
    /// See [`Timeline::unexplained_seconds`].
    pub fn unexplained_per_byte(&self) -> f64 {
        self.timeline.unexplained_seconds() / self.cost.bytes().max(1) as f64
    }
}

#[derive(Clone, Default)]
pub struct Ledger {
    pub accounts: BTreeMap<RowKey, Account>,
    pub executed: Executed,
    rows: FxHashMap<Labels, Vec<RowKey>>,
}

impl Ledger {
    /// Starts from the regions as they are at tick `now`.
    pub fn open(regions: &Regions, now: u64) -> Self {
        let account = |read: Reading| Account {
            read,
            calls: read.is_open.into(),
            ..Account::default()
        };
        let accounts = regions
            .ids()
            .map(|id| (Some(id), account(regions.read(id, || now))));
        Self {
            accounts: accounts.chain([(None, account(whole(now)))]).collect(),
            ..Self::default()
        }
    }

    pub fn total(&self) -> Option<&Account> {
        self.accounts.get(&None)
    }

    /// The whole program's time starts at its `exec`.
    pub fn start_total_at(&mut self, tick: u64) {
        self.accounts.entry(None).or_default().read = whole(tick);
    }

    fn for_rows(&mut self, regions: &Regions, labels: Labels, mut book: impl FnMut(&mut Account)) {
        let rows = self.rows.entry(labels);
        let rows = rows.or_insert_with(|| Vec::from_iter(open_rows(regions, labels)));
        for row in rows {
            book(self.accounts.entry(*row).or_default());
        }
    }

    pub fn book_activity(&mut self, regions: &Regions, activity: &Activity, seconds_per_tick: f64) {
        self.for_rows(regions, activity.labels, |account| {
            activity
                .cost
                .iter()
                .for_each(|cost| account.cost.add(cost, 1));
            account.traced_bytes = account
                .traced_bytes
                .saturating_add(activity.cost[Mode::Trace as usize].bytes());
            account.thread_ticks = account.thread_ticks.saturating_add(activity.ticks);
            account.page_faults = account.page_faults.saturating_add(activity.page_faults);
            account.paused_ticks = account.paused_ticks.saturating_add(activity.paused_ticks);
            account
                .lanes
                .entry(activity.lane)
                .or_default()
                .add(activity, seconds_per_tick);
        });
    }

    /// Whether a region that keeps being called has had too little traced for a figure.
    pub fn has_neglected_region(&self) -> bool {
        const ENOUGH_BYTES: i64 = 16 << 20;
        self.accounts.values().any(|account| {
            account.calls > 1 && account.traced_bytes < ENOUGH_BYTES.min(account.cost.bytes() / 4)
        })
    }

    /// Ends a phase at tick `now`. Returns the share of its time that tracing seems to have added.
    pub fn close_phase(&mut self, regions: &Regions, now: u64, seconds_per_tick: f64) -> f64 {
        for id in regions.ids() {
            self.close_row(Some(id), regions.read(id, || now), seconds_per_tick);
        }
        self.close_row(None, whole(now), seconds_per_tick)
    }

    pub fn close_row(&mut self, row: RowKey, reading: Reading, seconds_per_tick: f64) -> f64 {
        let account = self.accounts.entry(row).or_default();
        let lanes: Vec<_> = std::mem::take(&mut account.lanes).into_values().collect();
        let elapsed = (reading.ticks as f64 - account.read.ticks as f64) * seconds_per_tick;
        account.calls += reading.calls.saturating_sub(account.read.calls);
        account.read = reading;
        if elapsed == 0.0 && lanes.is_empty() {
            0.0
        } else {
            account.timeline.add_phase(elapsed, &lanes)
        }
    }

    /// Books an address space's blocks and their traffic, once.
    pub fn book_blocks(&mut self, regions: &Regions, space: &Space, evidence: &SpaceEvidence) {
        let (mut uses, mut blocks) = (Uses::default(), FxHashMap::default());
        space.counts(|count| {
            uses.entry((count.labels, count.block))
                .or_default()
                .add(count);
            let code = count.code;
            let new = || {
                (
                    code.module.clone(),
                    code.start,
                    BlockAccount::new(code.bytes.clone()),
                )
            };
            blocks.entry(count.block).or_insert_with(new).2.count(count);
        });
        for ((_, block), used) in &mut uses {
            let sites = evidence.leaning_sites.get(block);
            used.leaning_lines = sites.map_or(0.0, |sites| sites.values().sum());
        }
        let mut by_labels = FxHashMap::<_, (Arc<[String]>, Traffic)>::default();
        for &key @ (labels, block) in uses.keys() {
            let (names, traffic) = by_labels.entry(labels).or_insert_with(|| {
                let open = open_rows(regions, labels).into_iter().flatten();
                let names: BTreeSet<_> = open.map(|id| regions.name(id)).collect();
                (names.into_iter().collect(), Traffic::default())
            });
            let stay = stay(key, names.clone(), &uses, evidence);
            traffic.add(&stay.traffic);
            blocks
                .entry(block)
                .and_modify(|(.., account)| account.add_stay(stay));
        }
        self.executed
            .add_all(space.pid.as_raw(), blocks.into_values());
        for (labels, (_, traffic)) in by_labels {
            self.for_rows(regions, labels, |account| account.traffic.add(&traffic));
        }
    }
}

/// An operation counts once in each region that is open, however that came about.
pub fn open_rows(regions: &Regions, labels: Labels) -> BTreeSet<RowKey> {
    let open = regions
        .under(labels.own)
        .chain(regions.under(labels.shared));
    open.map(Some).chain([None]).collect()
}

type Uses = FxHashMap<(Labels, BlockId), Use>;

fn stay(
    key: (Labels, BlockId),
    regions: Arc<[String]>,
    uses: &Uses,
    evidence: &SpaceEvidence,
) -> Stay {
    let (used, evidence, mut traffic) = (uses[&key], evidence.blocks.get(&key), Traffic::default());
    traffic.add_block(used, evidence);
    let l1_bytes = |block| uses.get(&(key.0, block)).map_or(0.0, |it| it.bytes);
    let traced = (
        used.traced_bytes / used.bytes,
        evidence.map_or(0, |it| it.moments().windows),
    );
    let causes = evidence.and_then(|it| it.causes.as_deref());
    Stay {
        regions,
        executions: used.executions,
        causes: causes.map(|it| Arc::new(it.clone().settled(key.1, traced, l1_bytes))),
        traffic,
    }
}

/// The whole program, as a region that opened at tick 0.
fn whole(now: u64) -> Reading {
    Reading {
        calls: 1,
        ticks: now,
        is_open: true,
    }
}
