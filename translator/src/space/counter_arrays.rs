//! Hands out counter arrays, and reads them.

use rprof_resident::U64;
use rustc_hash::{FxHashMap, FxHashSet};

use super::footprint::{FetchCycles, Footprint};
use super::memory::Memory;
use crate::layout::CounterArray;
use crate::mode::Mode;
use crate::x86::catalog::{Catalog, Counter};
use crate::{BlockId, Cost, Labels};

/// What one thread did under one pair of labels.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// Tells threads apart, across processes. A thread takes the lowest index that is free, so there
    /// are only as many indices as there have been threads at once.
    pub thread_index: u32,
    pub tid: u32,
    /// The thread has ended, and this is the last that it did under a label.
    pub is_last: bool,
    pub labels: Labels,
    /// By [`crate::Mode`].
    pub cost: [Cost; 2],
    /// The [`Cost::operand_bytes`] that blocks executed. A block may be listed more than once.
    pub blocks: Vec<(BlockId, Mode, i64)>,
    pub ticks: u64,
    /// The part of `ticks` spent waiting for a translation or stopped.
    pub paused_ticks: u64,
    /// The part of `ticks` spent waiting for the observer.
    pub stalled_ticks: u64,
    /// The part of `ticks` spent off the CPU, or in those waits.
    pub idle_ticks: i64,
    /// The part of that spent waiting for a CPU.
    pub starved_ticks: u64,
    pub system_nanoseconds: u64,
    /// They are read only when the kernel has charged some time, so a few may be a neighbour's.
    pub page_faults: u64,
    pub sleeps: u64,
    /// Those of them that ptrace caused.
    pub stops: u64,
    pub hook_calls: u64,
    /// The part of `ticks` spent sampling the stack.
    pub sampling_ticks: u64,
}

impl Activity {
    /// Leaves out the cost.
    fn since(&self, earlier: &Self) -> Self {
        Self {
            cost: Default::default(),
            blocks: Vec::new(),
            ticks: self.ticks.saturating_sub(earlier.ticks),
            paused_ticks: self.paused_ticks.saturating_sub(earlier.paused_ticks),
            stalled_ticks: self.stalled_ticks.saturating_sub(earlier.stalled_ticks),
            idle_ticks: self.idle_ticks.wrapping_sub(earlier.idle_ticks),
            starved_ticks: self.starved_ticks.saturating_sub(earlier.starved_ticks),
            system_nanoseconds: self
                .system_nanoseconds
                .saturating_sub(earlier.system_nanoseconds),
            page_faults: self.page_faults.saturating_sub(earlier.page_faults),
            sleeps: self.sleeps.saturating_sub(earlier.sleeps),
            stops: self.stops.saturating_sub(earlier.stops),
            hook_calls: self.hook_calls.saturating_sub(earlier.hook_calls),
            sampling_ticks: self.sampling_ticks.saturating_sub(earlier.sampling_ticks),
            ..*self
        }
    }
}

const PAGE_COUNTERS: usize = 512;

/// A counter array as it was when it was last read.
struct Read {
    slot: usize,
    totals: Activity,
    waits: u64,
    /// As sparse as the counter array is.
    counts: Vec<Option<Box<[i64; PAGE_COUNTERS]>>>,
}

impl Read {
    /// Adds to `grown` how much each counter from the `first` on has, if at all.
    fn update(&mut self, mut first: usize, mut counts: &[U64], grown: &mut Vec<(usize, i64)>) {
        while !counts.is_empty() {
            let (page, start) = (first / PAGE_COUNTERS, first % PAGE_COUNTERS);
            self.counts.resize(self.counts.len().max(page + 1), None);
            let known = self.counts[page].get_or_insert_with(|| Box::new([0; PAGE_COUNTERS]));
            let (on_page, rest) = counts.split_at(counts.len().min(PAGE_COUNTERS - start));
            for ((count, known), index) in on_page.iter().zip(&mut known[start..]).zip(first..) {
                let count = count.get() as i64;
                if count != *known {
                    grown.push((index, count.wrapping_sub(std::mem::replace(known, count))));
                }
            }
            (first, counts) = (first + on_page.len(), rest);
        }
    }
}

/// A counter array belongs to a thread slot, and passes with it from one thread to the next.
#[derive(Default)]
pub struct CounterArrays {
    numbers: FxHashMap<(usize, Labels), usize>,
    /// By number.
    read: Vec<Read>,
    seen: FxHashSet<Labels>,
    /// Of threads that have ended since the last harvest.
    ended: Vec<Activity>,
    pub fetch_cycles: FetchCycles,
}

impl CounterArrays {
    /// Notes `labels`, and returns whether they are new to this address space.
    pub fn is_first_use(&mut self, labels: Labels) -> bool {
        labels != Labels::default() && self.seen.insert(labels)
    }

    /// The number of the slot's counter array for `labels`, unless they have run out.
    pub fn assign(&mut self, memory: &Memory, slot: usize, labels: Labels) -> Option<usize> {
        if let Some(&number) = self.numbers.get(&(slot, labels)) {
            return Some(number);
        }
        let number =
            Some(self.read.len()).filter(|&number| number < memory.sizes.counter_arrays)?;
        let array: &CounterArray = memory.shared.at(memory.array_offset(number));
        array.thread.set(memory.address(memory.thread_offset(slot)));
        self.read.push(Read {
            slot,
            totals: Activity {
                labels,
                ..Activity::default()
            },
            waits: 0,
            counts: Vec::new(),
        });
        self.numbers.insert((slot, labels), number);
        Some(number)
    }

    /// What has happened since the last call.
    pub fn collect_activity(&mut self, memory: &Memory, catalog: &Catalog) -> Vec<Activity> {
        let mut activities = std::mem::take(&mut self.ended);
        activities.extend(self.collect_where(memory, catalog, |_| true));
        activities
    }

    /// Keeps what the slot's thread did under labels apart from what its successor will do.
    pub fn end_thread(&mut self, memory: &Memory, catalog: &Catalog, slot: usize) {
        let is_its = |read: &Read| read.slot == slot && read.totals.labels != Labels::default();
        let mut activities = self.collect_where(memory, catalog, is_its);
        activities
            .last_mut()
            .into_iter()
            .for_each(|it| it.is_last = true);
        self.ended.append(&mut activities);
    }

    fn collect_where(
        &mut self,
        memory: &Memory,
        catalog: &Catalog,
        is_wanted: impl Fn(&Read) -> bool,
    ) -> Vec<Activity> {
        let mut activities = Vec::new();
        for (number, read) in self
            .read
            .iter_mut()
            .enumerate()
            .filter(|it| is_wanted(it.1))
        {
            let (offset, thread) = (memory.array_offset(number), memory.thread(read.slot));
            let array: &CounterArray = memory.shared.at(offset);
            // Leaving a counter array always charges it time.
            if array.ticks.get() == read.totals.ticks
                && memory.current_array_offset(thread) != offset
            {
                continue;
            }
            let now = Activity {
                thread_index: thread.thread_index.get(),
                tid: thread.tid.get(),
                is_last: false,
                labels: read.totals.labels,
                cost: Default::default(),
                blocks: Vec::new(),
                ticks: array.ticks.get(),
                paused_ticks: array.paused_ticks.get(),
                stalled_ticks: array.stalled_ticks.get(),
                idle_ticks: array.idle_ticks.get() as i64,
                starved_ticks: array.starved_ticks.get(),
                system_nanoseconds: array.system_nanoseconds.get(),
                page_faults: array.page_faults.get(),
                sleeps: array.sleeps.get(),
                stops: array.stops.get(),
                hook_calls: array.hook_calls.get(),
                sampling_ticks: array.sampling_ticks.get(),
            };
            let mut activity = now.since(&read.totals);
            read.totals = now;
            let mut grown = Vec::new();
            counters(memory, catalog, offset)
                .for_each(|(first, now)| read.update(first, now, &mut grown));
            let mut footprint = Footprint::default();
            catalog.for_each_total(grown, |counter, times| {
                activity.cost[counter.mode as usize].add(&counter.cost, times);
                let bytes = counter.cost.operand_bytes.wrapping_mul(times);
                let executed = (bytes != 0).then_some((counter.block, counter.mode, bytes));
                activity.blocks.extend(executed);
                footprint.add(counter, times);
            });
            let (overhead, waits) = (
                &mut activity.cost[Mode::Count as usize].overhead,
                array.waits.get(),
            );
            overhead.waits = waits.saturating_sub(std::mem::replace(&mut read.waits, waits)) as i64;
            let cycles = footprint.settle(&mut self.fetch_cycles);
            overhead.fetch_cycles = overhead.fetch_cycles.wrapping_add(cycles);
            activities.push(activity);
        }
        activities
    }

    /// Visits every counter that is not zero, in every array, with the array's last thread.
    pub fn counts(
        &self,
        memory: &Memory,
        catalog: &Catalog,
        mut visit: impl FnMut(u32, Labels, &Counter, i64),
    ) {
        for (number, read) in self.read.iter().enumerate() {
            let tid = memory.thread(read.slot).tid.get();
            let mut counts = Vec::new();
            for (first, now) in counters(memory, catalog, memory.array_offset(number)) {
                let now = (first..).zip(now.iter().map(|it| it.get() as i64));
                counts.extend(now.filter(|it| it.1 != 0));
            }
            catalog.for_each_total(counts, |counter, times| {
                visit(tid, read.totals.labels, counter, times)
            });
        }
    }

    pub fn has_labels(&self) -> bool {
        !self.seen.is_empty()
    }
}

/// The counters on those pages of a counter array that have been touched, in runs, each with its first index.
fn counters<'a>(
    memory: &'a Memory,
    catalog: &Catalog,
    array: usize,
) -> impl Iterator<Item = (usize, &'a [U64])> + use<'a> {
    let first = array + size_of::<CounterArray>();
    let end = array + catalog.array_bytes().min(memory.sizes.array_bytes);
    memory.shared.touched(first..end).map(move |part| {
        (
            (part.start - first) / 8,
            memory.shared.slice(part.start, part.len() / 8),
        )
    })
}
