//! What the counters say of where the program goes.

use iced_x86::InstructionInfoFactory;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::GuestAddr;
use crate::space::cache::CodeCache;
use crate::space::counter_arrays::CounterArrays;
use crate::space::memory::Memory;
use crate::x86::block::End;
use crate::x86::unit::Source;
use crate::{BlockId, Mode};

/// After this many executions outside superblocks, a block has cost what translating one does.
const HOT: i64 = 5000;
/// It also needs this share of all executions so far. In a program with no hot spot, such as a
/// compiler, more copies would only crowd the processor's caches.
const HOT_SHARE: f64 = 1e-4;
/// A block with fewer is no usual target.
const WARM: i64 = HOT / 8;

#[derive(Default)]
pub struct Profile {
    /// By block.
    executions: Vec<i64>,
    /// By block: its executions outside superblocks when it was last found to be hot.
    handled: Vec<i64>,
    /// By the address after its instruction, which overlapping blocks share.
    branches: FxHashMap<GuestAddr, Branch>,
    /// Where each warm block jumps to, if it always does.
    jumps: FxHashMap<BlockId, Option<GuestAddr>>,
    /// The executions of those, by their target.
    jumped_to: FxHashMap<GuestAddr, f64>,
}

#[derive(Clone, Default)]
pub struct Branch {
    pub executions: f64,
    /// The blocks that were last reached from it, if it is indirect.
    pub targets: Vec<GuestAddr>,
}

impl Profile {
    pub fn executions(&self, block: BlockId) -> f64 {
        let executions = self.executions.get(block.0 as usize);
        executions.map_or(0.0, |&it| it.max(0) as f64)
    }

    pub fn jumps_to(&self, target: GuestAddr) -> f64 {
        self.jumped_to.get(&target).copied().unwrap_or(0.0)
    }

    /// The one that ends `source`.
    pub fn branch(&self, source: &Source) -> Branch {
        let mut branch = self
            .branches
            .get(&source.block.next())
            .cloned()
            .unwrap_or_default();
        branch.executions = branch.executions.max(self.executions(source.id)).max(1.0);
        branch
    }

    /// Reads the counters. Returns where the program enters code that has become hot.
    pub fn update(
        &mut self,
        memory: &Memory,
        arrays: &CounterArrays,
        cache: &CodeCache,
    ) -> Vec<GuestAddr> {
        let blocks = cache.catalog.blocks.len();
        let (mut executions, mut outside) = (vec![0_i64; blocks], vec![0_i64; blocks]);
        arrays.counts(memory, &cache.catalog, |_, _, counter, times| {
            let (block, times) = (counter.block.0 as usize, counter.executions(times));
            executions[block] = executions[block].saturating_add(times);
            if counter.mode == Mode::Count && counter.path.is_none() {
                outside[block] = outside[block].saturating_add(times);
            }
        });
        self.executions = executions;
        self.handled.resize(blocks, 0);
        let all: f64 = self.executions.iter().map(|&it| it as f64).sum();
        let (least, mut hot) = (HOT.max((HOT_SHARE * all) as i64), Vec::new());
        for ((&now, handled), block) in outside.iter().zip(&mut self.handled).zip(0..) {
            let since = now.saturating_sub(*handled);
            // Most code that can change gets no superblock, and is tried ever less often.
            let is_volatile = || cache.is_volatile(cache.catalog.blocks[block as usize].start);
            if since >= least && (since >= *handled || !is_volatile()) {
                hot.push((std::cmp::Reverse(now - *handled), BlockId(block)));
                *handled = now;
            }
        }
        hot.sort_unstable();
        let roots = roots(hot.into_iter().map(|it| it.1), cache);
        if !roots.is_empty() {
            self.update_branches(memory, cache);
        }
        roots
    }

    fn update_branches(&mut self, memory: &Memory, cache: &CodeCache) {
        self.branches
            .values_mut()
            .for_each(|it| it.executions = 0.0);
        self.jumped_to.clear();
        let (blocks, factory) = (&cache.catalog.blocks, &mut InstructionInfoFactory::new());
        let all = blocks.iter().zip(&self.executions).zip(0..);
        for ((block, &executions), id) in all.filter(|it| *it.0.1 >= WARM) {
            let jump = || match cache.source(block.start, factory)?.block.end {
                End::Jump(to) => Some(to),
                _ => None,
            };
            if let Some(to) = *self.jumps.entry(BlockId(id)).or_insert_with(jump) {
                *self.jumped_to.entry(to).or_default() += executions as f64;
            }
            self.branches.entry(block.next()).or_default().executions += executions as f64;
            if cache.has_entry(block.start)
                && let Some(from) = blocks.get(memory.last_branch_to(block.start).0 as usize)
            {
                let targets = &mut self.branches.entry(from.next()).or_default().targets;
                targets.extend((!targets.contains(&block.start)).then_some(block.start));
            }
        }
    }
}

/// Those of the `hot` blocks that head a loop, or that no other of them leads to.
fn roots(hot: impl Iterator<Item = BlockId>, cache: &CodeCache) -> Vec<GuestAddr> {
    let factory = &mut InstructionInfoFactory::new();
    let starts = hot.map(|it| cache.catalog.blocks[it.0 as usize].start);
    // An unrolled loop counts as it did before it had a superblock.
    let starts = starts.filter(|&start| !cache.has_superblock(start));
    let blocks = Vec::from_iter(starts.filter_map(|it| Some(cache.source(it, factory)?.block)));
    let (mut heads, mut reached) = (FxHashSet::default(), FxHashSet::default());
    for block in &blocks {
        reached.extend(block.successors().into_iter().flatten());
        match block.end {
            End::Jump(to) | End::Branch(to) if block.jumps_back() => heads.insert(to),
            End::Call(callee) if callee <= block.start => heads.insert(callee),
            End::Call(callee) => reached.insert(callee),
            _ => false,
        };
    }
    let starts = blocks.iter().map(|block| block.start);
    (starts.filter(|it| heads.contains(it) || !reached.contains(it))).collect()
}
