//! What the numbers in one address space's counters and trace records stand for.

use std::collections::BTreeMap;
use std::sync::Arc;

use iced_x86::InstructionInfoFactory;
use rprof_process::maps::Module;
use rustc_hash::{FxHashMap, FxHashSet};

use super::block::Block;
use crate::address::GuestAddr;
use crate::cost::Cost;
use crate::ids::{BlockId, CounterId};
use crate::layout::CounterArray;
use crate::mode::Mode;
use crate::trace::site::Site;

pub struct KnownBlock {
    pub start: GuestAddr,
    pub bytes: Arc<[u8]>,
    pub module: Arc<Module>,
    /// Other code has run from its address.
    pub(crate) is_rewritten: bool,
}

impl KnownBlock {
    /// The address after its last instruction.
    pub fn next(&self) -> GuestAddr {
        GuestAddr(self.start.0 + self.bytes.len() as u64)
    }
}

#[derive(Clone)]
pub struct Counter {
    pub block: BlockId,
    pub mode: Mode,
    /// As in [`crate::Count`].
    pub instruction: Option<u16>,
    pub cost: Arc<Cost>,
    /// Present in a superblock.
    pub path: Option<Step>,
}

impl Counter {
    /// How many whole executions of its block a count of `times` stands for.
    pub fn executions(&self, times: i64) -> i64 {
        self.instruction.map_or(times, |_| 0)
    }
}

/// A block's place on a path through a superblock.
#[derive(Clone, Copy)]
pub struct Step {
    /// Whatever is counted here is counted there too. It is always an earlier counter.
    pub before: Option<CounterId>,
    pub leaves: Transfer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    Jump,
    Call,
    Return,
}

#[derive(Default)]
pub struct Catalog {
    pub blocks: Vec<KnownBlock>,
    pub counters: Vec<Counter>,
    /// Site n is at n - 1, since 0 tags a record of context.
    pub sites: Vec<Arc<Site>>,
    latest_at: FxHashMap<GuestAddr, BlockId>,
    accesses: FxHashMap<(BlockId, usize), u32>,
    /// By block and mode, and by instruction as well. With these, code that is translated again and
    /// again does not fill the counter arrays.
    of_executions: Vec<[Option<CounterId>; 2]>,
    of_instructions: FxHashMap<(BlockId, Mode, u16), Option<CounterId>>,
    /// Most counters have the same cost as many others.
    costs: FxHashSet<Arc<Cost>>,
    remainders: FxHashMap<(CounterId, u16), Option<CounterId>>,
}

impl Catalog {
    pub fn identify(&mut self, block: &Block, module: &Arc<Module>) -> BlockId {
        if let Some(&id) = self.latest_at.get(&block.start) {
            let known = &self.blocks[id.0 as usize];
            if *known.bytes == *block.bytes && known.module == *module {
                return id;
            }
        }
        let id = BlockId(self.blocks.len() as u32);
        self.blocks.push(KnownBlock {
            is_rewritten: self.latest_at.insert(block.start, id).is_some(),
            start: block.start,
            bytes: block.bytes.clone().into(),
            module: module.clone(),
        });
        self.of_executions.push([None; 2]);
        id
    }

    pub fn add_counter(
        &mut self,
        block: BlockId,
        mode: Mode,
        instruction: Option<u16>,
        cost: Cost,
    ) -> CounterId {
        let (fresh, cost) = (CounterId(self.counters.len() as u32), self.shared(cost));
        let first = match instruction {
            None => &mut self.of_executions[block.0 as usize][mode as usize],
            Some(index) => self
                .of_instructions
                .entry((block, mode, index))
                .or_default(),
        };
        let first = *first.get_or_insert(fresh);
        if (self.counters.get(first.0 as usize)).is_some_and(|known| known.cost == cost) {
            return first;
        }
        self.counters.push(Counter {
            block,
            mode,
            instruction,
            cost,
            path: None,
        });
        fresh
    }

    pub fn add_path_counter(&mut self, block: BlockId, step: Step, cost: Cost) -> CounterId {
        let cost = self.shared(cost);
        self.counters.push(Counter {
            block,
            mode: Mode::Count,
            instruction: None,
            cost,
            path: Some(step),
        });
        CounterId(self.counters.len() as u32 - 1)
    }

    fn shared(&mut self, cost: Cost) -> Arc<Cost> {
        self.costs.get(&cost).cloned().unwrap_or_else(|| {
            let cost = Arc::new(cost);
            self.costs.insert(cost.clone());
            cost
        })
    }

    pub fn before(&self, counter: CounterId) -> Option<CounterId> {
        self.counters[counter.0 as usize].path?.before
    }

    /// `last`, and then the counters of the blocks before it on its path.
    pub fn path<'a>(&'a self, last: &'a Counter) -> impl Iterator<Item = &'a Counter> {
        std::iter::successors(Some(last), |it| {
            self.counters.get(it.path?.before?.0 as usize)
        })
    }

    /// Visits each counter once, with its own count and those of the paths through it. `counts` are
    /// by the counters' indices, in order.
    pub fn for_each_total(
        &self,
        mut counts: Vec<(usize, i64)>,
        mut visit: impl FnMut(&Counter, i64),
    ) {
        let mut carried = BTreeMap::<usize, i64>::new();
        while let Some(index) = counts
            .last()
            .map(|it| it.0)
            .max(carried.keys().next_back().copied())
        {
            let own = counts.pop_if(|it| it.0 == index).map_or(0, |it| it.1);
            let times = own.wrapping_add(carried.remove(&index).unwrap_or(0));
            let counter = &self.counters[index];
            if let Some(before) = counter.path.and_then(|it| it.before) {
                let sum = carried.entry(before.0 as usize).or_default();
                *sum = sum.wrapping_add(times);
            }
            visit(counter, times);
        }
    }

    /// Has a counter of the same cost follow `counter`, which has just been added or has one already.
    /// What is moved from one to the other changes no sum.
    pub fn with_second_counter(&mut self, counter: CounterId) -> CounterId {
        if let [only] = &self.counters[counter.0 as usize..] {
            self.counters.push(only.clone());
        }
        counter
    }

    pub fn counter_at(&self, offset: u32) -> Option<&Counter> {
        (self.counters).get((offset as usize).checked_sub(size_of::<CounterArray>())? / 8)
    }

    /// Returns the tag of the site's records.
    pub fn add_site(&mut self, site: Site) -> u32 {
        self.sites.push(Arc::new(site));
        self.sites.len() as u32
    }

    /// As [`Self::add_site`], but every copy of an access has the same tag. `access` tells it from
    /// the others in its block.
    pub fn site_of_access(&mut self, access: usize, site: Site) -> u32 {
        let next = self.sites.len() as u32 + 1;
        let tag = *self.accesses.entry((site.block, access)).or_insert(next);
        if tag == next {
            self.add_site(site)
        } else {
            tag
        }
    }

    /// The size of a counter array that holds every counter.
    pub fn array_bytes(&self) -> usize {
        CounterId(self.counters.len() as u32).offset()
    }

    pub fn block_of(&self, counter: CounterId) -> Option<Block> {
        let known = &self.blocks[self.counters[counter.0 as usize].block.0 as usize];
        let factory = &mut InstructionInfoFactory::new();
        Block::decode(known.start, &known.bytes, factory).ok()
    }

    /// A counter for what is left of `whole`'s block after `done` instructions, if anything is.
    pub fn remainder(&mut self, whole: CounterId, done: u16) -> Option<CounterId> {
        if let Some(&known) = self.remainders.get(&(whole, done)) {
            return known;
        }
        let Counter {
            block: id, mode, ..
        } = self.counters[whole.0 as usize];
        let block = self.block_of(whole)?;
        let remainder = (usize::from(done) < block.len())
            .then(|| self.add_counter(id, mode, Some(done), block.cost_from(done.into())));
        self.remainders.insert((whole, done), remainder);
        remainder
    }
}
