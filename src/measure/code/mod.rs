//! Rows for functions and loops: work from the blocks that ran, and time from samples.

mod counted;
mod dataflow;
mod details;
mod executed;
mod flow;
mod layout;
mod mix;
mod module_rows;
mod parts;
mod pieces;
mod source;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use counted::{Counted, Tally};
use details::{NOTABLE_SHARE, Scopes};
pub use executed::{BlockAccount, Executed, RegionCount};
use module_rows::{Context, ModuleRows};
use rustc_hash::FxHashMap;

use super::place::Module;
use super::sampling::{Hit, Hits};
use super::stacks::Stacks;
use super::symbols::Symbols;
use crate::profile::detail::Part;
use crate::profile::{Level, Node, Row};

/// Code that no sample hit still gets a row with this share of the FLOPs.
const NOTABLE_FLOPS: f64 = 0.001;
/// Lines are looked up in modules with this share of the time or the FLOPs, as DWARF is slow to load.
const WORTH_LINES: f64 = 0.03;
/// A run with fewer is judged as if it had this many.
const MANY_FLOPS: f64 = 1e7;
const MANY_SAMPLES: f64 = 1000.0;
const FEW_SAMPLES: f64 = 3.0;

#[derive(Clone, Default)]
pub struct Code {
    pub executed: Executed,
    pub hits: Hits,
    pub stacks: Stacks,
    /// Only counters give this, in place of `executed`.
    pub counted: Option<Counted>,
    pub levels: Vec<Level>,
}

#[derive(Default)]
pub struct CodeRows {
    pub functions: Vec<Row>,
    pub loops: Vec<Row>,
    pub places: Vec<Row>,
    pub tree: Vec<Node>,
    layouts: tree::Functions,
    /// By region, where `None` is the whole run.
    parts: HashMap<Option<String>, Vec<Part>>,
}

impl Code {
    /// The rows, slowest first. The total and the regions get their parts.
    pub fn rows(mut self, total: &mut Row, regions: &mut [Row]) -> CodeRows {
        if let Some(counted) = self.counted.take() {
            return counted.rows(self.hits, &self.stacks, total, regions);
        }
        let are_native = self.hits.are_native;
        let hits = self.hits.by_place();
        let all_flops = self
            .executed
            .modules
            .values()
            .map(flops)
            .sum::<f64>()
            .max(1.0);
        let all_samples = hits.values().map(samples).sum::<f64>().max(1.0);

        let every_block = self.executed.modules.values().flat_map(FxHashMap::values);
        let context = Context {
            are_native,
            levels: &self.levels,
            notable_flops: NOTABLE_FLOPS * all_flops,
            hot_samples: (NOTABLE_SHARE * all_samples).max(FEW_SAMPLES),
            scopes: Scopes::new(details::weights(every_block), regions),
            sources: Default::default(),
        };
        let (callers, no_blocks) = (Callers::of(&self.stacks), FxHashMap::default());
        let modules = BTreeSet::from_iter(self.executed.modules.keys().chain(callers.modules()));
        let (mut rows, no_hits) = (CodeRows::default(), BTreeMap::new());
        for module in modules {
            let blocks = self.executed.modules.get(module).unwrap_or(&no_blocks);
            let hits = hits.get(module).unwrap_or(&no_hits);
            let is_described = || {
                !context
                    .scopes
                    .of(&details::weights(blocks.values()), false)
                    .is_empty()
            };
            let is_idle = hits.is_empty() && callers.offsets(module).is_empty();
            if is_idle && flops(blocks) < context.notable_flops && !is_described() {
                continue;
            }
            let with_lines = flops(blocks) >= WORTH_LINES * all_flops.max(MANY_FLOPS)
                || samples(hits) >= WORTH_LINES * all_samples.max(MANY_SAMPLES)
                || callers.are_worth_lines(module);
            let blocks = &blocks
                .iter()
                .map(|(&offset, block)| (offset, block))
                .collect();
            let symbols = Symbols::of(module, &self.stacks);
            ModuleRows {
                module,
                symbols,
                blocks,
                hits,
                callers: callers.offsets(module),
                with_lines,
                context: &context,
            }
            .add_to(&mut rows);
        }
        rows.attach_parts(total, regions);
        rows.add_tree(&self.stacks, total, regions);
        for rows in [&mut rows.functions, &mut rows.loops] {
            rows.sort_by(|a, b| {
                (b.seconds.value(), b.flops.value(), &a.id)
                    .partial_cmp(&(a.seconds.value(), a.flops.value(), &b.id))
                    .unwrap_or(std::cmp::Ordering::Equal)
            });
            Row::make_ids_unique(rows);
        }
        rows
    }
}

/// Where in each module stacks have frames, and the module's share of the sampled stacks.
struct Callers<'a>(BTreeMap<&'a Module, (BTreeSet<u64>, f64)>);

impl<'a> Callers<'a> {
    fn of(stacks: &'a Stacks) -> Self {
        let weight = |it: &super::stacks::Weights| it.time_samples + it.work_samples;
        let all: f64 = stacks.samples.values().map(weight).sum();
        let mut modules = BTreeMap::<_, (BTreeSet<_>, f64)>::new();
        for (context, weights) in &stacks.samples {
            let own = context.stack.native.iter();
            for place in own
                .clone()
                .chain(context.served.iter().flat_map(|it| &it.native))
            {
                modules
                    .entry(&place.module)
                    .or_default()
                    .0
                    .insert(place.offset);
            }
            for module in BTreeSet::from_iter(own.map(|it| &it.module)) {
                modules.entry(module).or_default().1 += weight(weights) / all;
            }
        }
        Self(modules)
    }

    fn modules(&self) -> impl Iterator<Item = &'a Module> {
        self.0.keys().copied()
    }

    fn offsets(&self, module: &Module) -> &BTreeSet<u64> {
        static NONE: BTreeSet<u64> = BTreeSet::new();
        self.0.get(module).map_or(&NONE, |it| &it.0)
    }

    /// A program that only calls libraries still has the lines that matter.
    fn are_worth_lines(&self, module: &Module) -> bool {
        !module.is_installed() && self.0.get(module).is_some_and(|it| it.1 >= WORTH_LINES)
    }
}

impl CodeRows {
    fn add_tree(&mut self, stacks: &Stacks, total: &Row, regions: &[Row]) {
        let tree = tree::build(&self.layouts, stacks, total, regions);
        for row in self.functions.iter_mut().chain(&mut self.loops) {
            row.caller = tree.callers.get(row.function_id()).cloned().map(Box::new);
        }
        (self.tree, self.places) = (tree.nodes, tree.places);
    }

    fn attach_parts(&mut self, total: &mut Row, regions: &mut [Row]) {
        let regions = regions.iter_mut().map(|row| (Some(row.name.clone()), row));
        for (key, row) in regions.chain([(None, total)]) {
            details::attach(row, self.parts.remove(&key).unwrap_or_default());
        }
    }
}

fn flops(blocks: &FxHashMap<u64, BlockAccount>) -> f64 {
    blocks.values().map(|block| block.flops).sum()
}

fn samples(hits: &BTreeMap<u64, Hit>) -> f64 {
    hits.values().map(|hit| hit.samples).sum()
}
