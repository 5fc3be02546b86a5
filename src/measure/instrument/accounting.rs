//! Charges what threads did to the rows that they were in.

use std::collections::BTreeMap;
use std::sync::Arc;

use rprof_translator::{Activity, Cost, Space};
use rustc_hash::FxHashMap;

use super::block_scopes::WorkerCounts;
use super::timeline::{ThreadWork, Timeline};
use crate::measure::code::{BlockAccount, Executed, RegionCount};
use crate::measure::regions::Regions;
use crate::measure::scopes::{Accounts, Scope, Subtract, Thread, region_path};
use crate::measure::stacks::Stacks;
use crate::measure::traffic::{SpaceTraffic, Traffic};

#[derive(Clone, Default)]
pub struct Counts {
    pub cost: Cost,
    pub timeline: Timeline,
    pub traffic: Traffic,

    /// Summed over threads.
    pub thread_ticks: u64,
    pub paused_ticks: u64,
    pub page_faults: u64,
    /// In the present phase, by thread.
    threads: BTreeMap<u32, ThreadWork>,
    /// The seconds of the present phase in which rprof answered no stop of any thread.
    unserved: f64,
}

impl Counts {
    pub fn close_phase(&mut self, elapsed: f64, rprof_cpu: f64) {
        let threads: Vec<_> = std::mem::take(&mut self.threads).into_values().collect();
        if elapsed != 0.0 || !threads.is_empty() {
            self.timeline.add_phase(
                elapsed,
                [std::mem::take(&mut self.unserved), rprof_cpu],
                &threads,
            );
        }
    }
}

impl Subtract for Counts {
    fn subtract(&mut self, charged: &Self) {
        self.cost.add(&charged.cost, -1);
        self.thread_ticks = self.thread_ticks.saturating_sub(charged.thread_ticks);
        self.page_faults = self.page_faults.saturating_sub(charged.page_faults);
        charged
            .threads
            .values()
            .for_each(|it| self.timeline.subtract(it));
    }
}

#[derive(Clone, Default)]
pub struct Accounting {
    pub accounts: Accounts<Counts>,
    pub executed: Executed,
    pub stacks: Stacks,
}

impl Accounting {
    pub fn total(&self) -> Option<&Counts> {
        Some(&self.accounts.get(Scope::Program)?.counts)
    }

    pub fn charge_activity(
        &mut self,
        space: &Space,
        regions: &Regions,
        activity: &Activity,
        seconds_per_tick: f64,
    ) {
        let thread = Thread {
            id: activity.tid,
            is_main: activity.tid == space.pid.as_raw() as u32,
        };
        let accounts = &mut self.accounts;
        accounts.charge(regions, thread, activity.labels, |account| {
            activity
                .cost
                .iter()
                .for_each(|cost| account.cost.add(cost, 1));
            account.thread_ticks = account.thread_ticks.saturating_add(activity.ticks);
            account.page_faults = account.page_faults.saturating_add(activity.page_faults);
            account.paused_ticks = account.paused_ticks.saturating_add(activity.paused_ticks);
            account
                .threads
                .entry(activity.thread_index)
                .or_default()
                .add(activity, seconds_per_tick);
        });
        if activity.is_last {
            accounts.forget(thread);
        }
    }

    /// While rprof works out the figures of a process that has ended, its parent waits.
    pub fn hold_up(&mut self, regions: &Regions, seconds: f64) {
        let open = regions.ids().filter(|&id| regions.read(id, || 0).is_open);
        for scope in open.map(Scope::Region).chain([Scope::Program]) {
            self.accounts.of(scope).counts.unserved += seconds;
        }
    }

    /// Ends a phase at tick `now`. rprof used `rprof_cpu` seconds in it.
    pub fn close_phase(
        &mut self,
        regions: &Regions,
        now: u64,
        seconds_per_tick: f64,
        rprof_cpu: f64,
    ) {
        self.accounts.read_clocks(regions, now, |counts, ticks| {
            counts.close_phase(ticks * seconds_per_tick, rprof_cpu)
        });
    }

    /// Charges an address space's blocks and their traffic, once.
    pub fn charge_blocks(&mut self, regions: &Regions, space: &Space, of_blocks: &SpaceTraffic) {
        let (mut executions, mut blocks) = (FxHashMap::<_, i64>::default(), FxHashMap::default());
        let mut workers = WorkerCounts::default();
        space.counts(|count| {
            if count.tid != space.pid.as_raw() as u32 {
                workers.add(count);
            }
            let sum = executions.entry((count.labels, count.block)).or_default();
            *sum = sum.saturating_add(count.instruction.map_or(count.times, |_| 0));
            let code = count.code;
            let new = || {
                (
                    code.module.clone(),
                    code.start,
                    Box::new(BlockAccount::new(code.bytes.clone())),
                )
            };
            blocks.entry(count.block).or_insert_with(new).2.count(count);
        });
        let mut scopes_of_blocks = workers.settle(regions);
        let mut by_scopes = FxHashMap::<_, (Arc<[String]>, Traffic)>::default();
        for (key @ (_, block), executions) in executions {
            let (traffic, causes) = of_blocks.of(key);
            let whole = RegionCount {
                regions: Arc::default(),
                executions,
                traffic,
                causes,
            };
            for (scopes, executions) in scopes_of_blocks.split(key, executions) {
                let (names, traffic) = by_scopes
                    .entry(scopes)
                    .or_insert_with_key(|it| (region_path(regions, it), Traffic::default()));
                let count = whole.part(names.clone(), executions);
                traffic.add(&count.traffic);
                blocks
                    .entry(block)
                    .and_modify(|(.., account)| account.add_region_count(count));
            }
        }
        self.executed
            .add_all(space.pid.as_raw(), blocks.into_values());
        for (scopes, (_, traffic)) in by_scopes {
            for &scope in &*scopes {
                self.accounts.of(scope).counts.traffic.add(&traffic);
            }
        }
    }
}
