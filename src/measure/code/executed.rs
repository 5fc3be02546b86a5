//! Every block that ran, over all threads and processes.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rprof_translator::{Cost, Count, GuestAddr, Mode, Module as Mapped, Outline, Overhead};
use rustc_hash::FxHashMap;

use crate::measure::place::{Module, Place};
use crate::measure::traffic::{Causes, Traffic};

#[derive(Clone, Default)]
pub struct Work {
    /// By [`rprof_translator::Mode`].
    pub cost: [Cost; 2],
    pub traffic: Traffic,
}

impl Work {
    pub fn add(&mut self, other: &Self) {
        self.cost
            .iter_mut()
            .zip(&other.cost)
            .for_each(|(cost, other)| cost.add(other, 1));
        self.traffic.add(&other.traffic);
    }

    pub fn total(&self) -> Cost {
        let mut total = self.cost[0].clone();
        total.add(&self.cost[1], 1);
        total
    }

    pub fn bytes(&self) -> f64 {
        self.cost.iter().map(|cost| cost.bytes() as f64).sum()
    }
}

/// What a block did while one set of regions was open.
#[derive(Clone)]
pub struct RegionCount {
    /// Outermost first.
    pub regions: Arc<[String]>,
    pub executions: i64,
    pub traffic: Traffic,
    pub causes: Option<Arc<Causes>>,
}

impl RegionCount {
    /// The `executions` of these that were in `regions`.
    pub fn part(&self, regions: Arc<[String]>, executions: i64) -> Self {
        let share = (executions as f64 / self.executions as f64).clamp(0.0, 1.0);
        Self {
            regions,
            executions,
            traffic: match share < 1.0 {
                true => self.traffic.scaled(share),
                false => self.traffic.clone(),
            },
            causes: self.causes.clone(),
        }
    }
}

#[derive(Clone, Default)]
pub struct BlockAccount {
    pub bytes: Arc<[u8]>,
    pub by_region: Vec<RegionCount>,
    pub flops: f64,
    /// Turns an address in the process that first ran it into an offset in its module.
    pub origin: u64,
    /// By mode.
    executions: [i64; 2],
    /// Of counting it. It goes with the first instruction.
    overhead: Overhead,
    /// What does not follow from the executions, by instruction and mode.
    extras: Vec<(u16, usize, Cost)>,
}

impl BlockAccount {
    pub fn new(bytes: Arc<[u8]>) -> Self {
        Self {
            bytes,
            ..Self::default()
        }
    }

    pub fn executions(&self) -> i64 {
        self.executions[0].saturating_add(self.executions[1])
    }

    pub fn set_executions(&mut self, executions: i64) {
        self.executions = [executions, 0];
    }

    pub fn traffic(&self) -> Traffic {
        let mut traffic = Traffic::default();
        self.by_region
            .iter()
            .for_each(|count| traffic.add(&count.traffic));
        traffic
    }

    /// Of counts in the same regions, the causes of the one with most traffic stand for all.
    pub fn add_region_count(&mut self, count: RegionCount) {
        const MOST_SEARCHED: usize = 64;
        let mut latest = self.by_region.iter_mut().rev().take(MOST_SEARCHED);
        let Some(own) = latest.find(|own| own.regions == count.regions) else {
            self.by_region
                .reserve_exact(usize::from(self.by_region.is_empty()));
            return self.by_region.push(count);
        };
        if own.causes.is_none() || count.traffic.seen_bytes(0) > own.traffic.seen_bytes(0) {
            own.causes = count.causes;
        }
        own.executions = own.executions.saturating_add(count.executions);
        own.traffic.add(&count.traffic);
    }

    /// Adds all that the block's instruction `index`, of fixed cost `each`, has done.
    pub fn add_instruction(&self, index: u16, each: &Cost, work: &mut Work) {
        work.cost
            .iter_mut()
            .zip(self.executions)
            .for_each(|(cost, times)| cost.add(each, times));
        (work.cost[Mode::Count as usize].overhead).add(self.overhead, (index == 0).into());
        for (_, mode, extra) in self.extras.iter().filter(|(at, ..)| *at == index) {
            work.cost[*mode].add(extra, 1);
        }
    }

    pub fn count(&mut self, count: &Count) {
        let mode = count.mode as usize;
        self.flops += count.cost.total_flops() as f64 * count.times as f64;
        if count.mode == Mode::Count {
            let executions = count.instruction.map_or(count.times, |_| 0);
            let cycles = (count.fetch_cycles * executions as f64) as i64;
            self.overhead.add(count.cost.overhead, count.times);
            self.overhead.fetch_cycles = self.overhead.fetch_cycles.wrapping_add(cycles);
        }
        match count.instruction {
            None => self.executions[mode] = self.executions[mode].saturating_add(count.times),
            Some(index) => self.add_extra(index, mode, count.cost, count.times),
        }
    }

    fn add_extra(&mut self, index: u16, mode: usize, cost: &Cost, times: i64) {
        let known = self
            .extras
            .iter()
            .position(|extra| (extra.0, extra.1) == (index, mode));
        let position = known.unwrap_or_else(|| {
            self.extras.push((index, mode, Cost::default()));
            self.extras.len() - 1
        });
        self.extras[position].2.add(cost, times);
    }

    /// Takes in a block that ran at the same place. If the code had been rewritten, its work is
    /// charged to this block's first instruction.
    fn absorb(&mut self, other: Self) {
        other
            .by_region
            .into_iter()
            .for_each(|count| self.add_region_count(count));
        self.flops += other.flops;
        self.overhead.add(other.overhead, 1);
        let is_same = self.bytes == other.bytes;
        for (index, mode, cost) in &other.extras {
            self.add_extra(if is_same { *index } else { 0 }, *mode, cost, 1);
        }
        for (mode, times) in other.executions.into_iter().enumerate() {
            if is_same {
                self.executions[mode] = self.executions[mode].saturating_add(times);
            } else if let Some(outline) = Outline::of(0, &other.bytes) {
                outline
                    .instructions
                    .iter()
                    .for_each(|instruction| self.add_extra(0, mode, &instruction.cost, times));
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Executed {
    /// By offset. Unboxed, the tables would take several times the memory as they grow.
    pub modules: FxHashMap<Module, FxHashMap<u64, Box<BlockAccount>>>,
}

impl Executed {
    /// Adds the blocks of one process, each with its mapping and address.
    pub fn add_all(
        &mut self,
        pid: i32,
        blocks: impl Iterator<Item = (Arc<Mapped>, GuestAddr, Box<BlockAccount>)>,
    ) {
        // Paths are slow to compare, so each mapping's is looked at once.
        let mut by_mapping = FxHashMap::default();
        for (mapped, start, block) in blocks {
            by_mapping
                .entry(Arc::as_ptr(&mapped))
                .or_insert_with(|| (mapped, Vec::new()))
                .1
                .push((start, block));
        }
        for (mapped, blocks) in by_mapping.into_values() {
            let origin = Place::new(pid, &mapped.path, mapped.file_start, 0);
            let known = self.modules.entry(origin.module).or_default();
            known.reserve(blocks.len().saturating_sub(known.len()));
            for (start, mut block) in blocks {
                block.origin = origin.offset;
                match known.entry(origin.offset.wrapping_add(start.0)) {
                    Entry::Occupied(entry) => entry.into_mut().absorb(*block),
                    Entry::Vacant(entry) => _ = entry.insert(block),
                }
            }
        }
    }
}
