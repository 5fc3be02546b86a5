//! Hands out banks of counters, and reads them.

use rprof_resident::U64;
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Memory;
use crate::catalog::{Catalog, Counter};
use crate::layout::Bank;
use crate::{Cost, Labels};

/// What one thread did under one pair of labels.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// Tells threads apart, across processes. A thread takes the lowest lane that is free, so there
    /// are only as many lanes as there have been threads at once.
    pub lane: u32,
    pub labels: Labels,
    /// By [`crate::Mode`].
    pub cost: [Cost; 2],
    pub ticks: u64,
    /// The part of `ticks` spent waiting for a translation or stopped.
    pub paused_ticks: u64,
    /// The part of `ticks` spent waiting for the observer.
    pub stalled_ticks: u64,
    pub cpu_nanoseconds: u64,
    pub system_nanoseconds: u64,
    pub hook_calls: u64,
}

impl Activity {
    fn since(&self, earlier: &Self) -> Self {
        let mut cost = self.cost.clone();
        for (cost, earlier) in cost.iter_mut().zip(&earlier.cost) {
            cost.add(earlier, -1);
        }
        Self {
            cost,
            ticks: self.ticks.saturating_sub(earlier.ticks),
            paused_ticks: self.paused_ticks.saturating_sub(earlier.paused_ticks),
            stalled_ticks: self.stalled_ticks.saturating_sub(earlier.stalled_ticks),
            cpu_nanoseconds: self.cpu_nanoseconds.saturating_sub(earlier.cpu_nanoseconds),
            system_nanoseconds: self
                .system_nanoseconds
                .saturating_sub(earlier.system_nanoseconds),
            hook_calls: self.hook_calls.saturating_sub(earlier.hook_calls),
            ..*self
        }
    }
}

/// A bank belongs to a thread slot, and passes with it from one thread to the next.
#[derive(Default)]
pub struct Banks {
    numbers: FxHashMap<(usize, Labels), usize>,
    /// By number: the slot, and the totals when last read.
    read: Vec<(usize, Activity)>,
    seen: FxHashSet<Labels>,
}

impl Banks {
    /// Notes `labels`, and returns whether they are new to this address space.
    pub fn is_first_use(&mut self, labels: Labels) -> bool {
        labels != Labels::default() && self.seen.insert(labels)
    }

    /// The number of the slot's bank for `labels`, unless they have run out.
    pub fn assign(&mut self, memory: &Memory, slot: usize, labels: Labels) -> Option<usize> {
        if let Some(&number) = self.numbers.get(&(slot, labels)) {
            return Some(number);
        }
        let number = Some(self.read.len()).filter(|&number| number < memory.sizes.banks)?;
        let bank: &Bank = memory.shared.at(memory.bank_offset(number));
        bank.thread.set(memory.address(memory.thread_offset(slot)));
        self.read.push((
            slot,
            Activity {
                labels,
                ..Activity::default()
            },
        ));
        self.numbers.insert((slot, labels), number);
        Some(number)
    }

    /// What has happened since the last call.
    pub fn harvest(&mut self, memory: &Memory, catalog: &Catalog) -> Vec<Activity> {
        let mut activities = Vec::new();
        for (number, (slot, before)) in self.read.iter_mut().enumerate() {
            let (offset, thread) = (memory.bank_offset(number), memory.thread(*slot));
            let bank: &Bank = memory.shared.at(offset);
            // Leaving a bank always charges it time.
            if bank.ticks.get() == before.ticks && memory.current_bank_offset(thread) != offset {
                continue;
            }
            let mut now = Activity {
                lane: thread.lane.get(),
                labels: before.labels,
                cost: Default::default(),
                ticks: bank.ticks.get(),
                paused_ticks: bank.paused_ticks.get(),
                stalled_ticks: bank.stalled_ticks.get(),
                cpu_nanoseconds: bank.cpu_nanoseconds.get(),
                system_nanoseconds: bank.system_nanoseconds.get(),
                hook_calls: bank.hook_calls.get(),
            };
            for_each_count(memory, catalog, offset, |counter, times| {
                now.cost[counter.mode as usize].add(&counter.cost, times)
            });
            activities.push(now.since(before));
            *before = now;
        }
        activities
    }

    /// Visits every counter that is not zero, in every bank.
    pub fn counts(
        &self,
        memory: &Memory,
        catalog: &Catalog,
        mut visit: impl FnMut(Labels, &Counter, i64),
    ) {
        for (number, (_, totals)) in self.read.iter().enumerate() {
            for_each_count(
                memory,
                catalog,
                memory.bank_offset(number),
                |counter, times| visit(totals.labels, counter, times),
            );
        }
    }
}

fn for_each_count(
    memory: &Memory,
    catalog: &Catalog,
    bank: usize,
    mut visit: impl FnMut(&Counter, i64),
) {
    let first = bank + size_of::<Bank>();
    for part in memory
        .shared
        .touched(first..bank + catalog.bank_bytes().min(memory.sizes.bank_bytes))
    {
        let counts: &[U64] = memory.shared.slice(part.start, part.len() / 8);
        for (count, counter) in counts
            .iter()
            .zip(&catalog.counters[(part.start - first) / 8..])
        {
            match count.get() {
                0 => {}
                times => visit(counter, times as i64),
            }
        }
    }
}
