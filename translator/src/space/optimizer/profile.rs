//! What the counters say of where the program goes.

use iced_x86::InstructionInfoFactory;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address::GuestAddr;
use crate::space::cache::CodeCache;
use crate::space::counter_arrays::CounterArrays;
use crate::space::memory::Memory;
use crate::x86::block::End;
use crate::{BlockId, Mode};

/// After this many executions outside superblocks, a block has cost what translating one does.
const HOT: i64 = 5000;

#[derive(Default)]
pub struct Profile {
    /// By block.
    executions: Vec<i64>,
    /// By block: its executions outside superblocks when it was last found to be hot.
    handled: Vec<i64>,
    /// By block that ends in an indirect branch.
    targets: FxHashMap<BlockId, Vec<BlockId>>,
}

impl Profile {
    pub fn executions(&self, block: BlockId) -> f64 {
        let executions = self.executions.get(block.0 as usize);
        executions.map_or(0.0, |&it| it.max(0) as f64)
    }

    /// The blocks that were last reached from this one's indirect branch.
    pub fn targets(&self, block: BlockId) -> &[BlockId] {
        self.targets.get(&block).map_or(&[], Vec::as_slice)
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
        let mut hot = Vec::new();
        for ((&now, handled), block) in outside.iter().zip(&mut self.handled).zip(0..) {
            if now.saturating_sub(*handled) >= HOT {
                hot.push((std::cmp::Reverse(now - *handled), BlockId(block)));
                *handled = now;
            }
        }
        hot.sort_unstable();
        let roots = roots(hot.into_iter().map(|it| it.1), cache);
        if !roots.is_empty() {
            self.find_targets(memory, cache);
        }
        roots
    }

    fn find_targets(&mut self, memory: &Memory, cache: &CodeCache) {
        for (&executions, block) in self.executions.iter().zip((0..).map(BlockId)) {
            let start = cache.catalog.blocks[block.0 as usize].start;
            if executions >= HOT / 8 && cache.has_entry(start) {
                let targets = self.targets.entry(memory.last_branch_to(start));
                let targets = targets.or_default();
                targets.extend((!targets.contains(&block)).then_some(block));
            }
        }
    }
}

/// Those of the `hot` blocks that head a loop, or that no other of them leads to.
fn roots(hot: impl Iterator<Item = BlockId>, cache: &CodeCache) -> Vec<GuestAddr> {
    let factory = &mut InstructionInfoFactory::new();
    let starts = hot.map(|it| cache.catalog.blocks[it.0 as usize].start);
    let sources = starts.filter_map(|start| cache.source(start, factory));
    // A tight loop is unrolled as it is.
    let blocks = Vec::from_iter(sources.map(|it| it.block).filter(|it| !it.is_tight_loop()));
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
