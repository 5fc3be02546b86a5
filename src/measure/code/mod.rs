//! Rows for functions and loops: work from the blocks that ran, and time from samples.

mod callers;
mod chains;
mod counted;
mod dataflow;
mod details;
mod executed;
mod finish;
mod flow;
mod hazards;
mod layout;
mod listing;
mod mix;
mod module_rows;
mod parts;
mod pieces;
mod rows;
mod shape;
mod sites;
mod source;
mod symbolic;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use callers::{Callers, WORTH_LINES};
pub use counted::{Counted, Tally};
use details::{NOTABLE_SHARE, Scopes};
pub use executed::{BlockAccount, Executed, RegionCount};
use module_rows::{Context, ModuleRows};
pub use rows::CodeRows;
use rustc_hash::FxHashMap;

use super::sampling::{Hit, Hits};
use super::stacks::Stacks;
use super::symbols::Symbols;
use crate::parallel;
use crate::profile::{Level, Row};

/// Code that no sample hit still gets a row with this share of the FLOPs.
const NOTABLE_FLOPS: f64 = 0.001;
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
            scopes: Scopes::new(details::weights(every_block.map(Box::as_ref)), regions),
            sources: Default::default(),
        };
        let (callers, no_blocks) = (Callers::of(&self.stacks), FxHashMap::default());
        let modules = BTreeSet::from_iter(self.executed.modules.keys().chain(callers.modules()));
        let no_hits = BTreeMap::new();
        let of_modules = parallel::map(modules.into_iter(), |module| {
            let blocks = self.executed.modules.get(module).unwrap_or(&no_blocks);
            let hits = hits.get(module).unwrap_or(&no_hits);
            let is_described = || {
                !context
                    .scopes
                    .of(&details::weights(blocks.values().map(Box::as_ref)), false)
                    .is_empty()
            };
            let is_idle = hits.is_empty() && callers.offsets(module).is_empty();
            if is_idle && flops(blocks) < context.notable_flops && !is_described() {
                return None;
            }
            let with_lines = flops(blocks) >= WORTH_LINES * all_flops.max(MANY_FLOPS)
                || samples(hits) >= WORTH_LINES * all_samples.max(MANY_SAMPLES)
                || callers.are_worth_lines(module);
            let blocks = &blocks
                .iter()
                .map(|(&offset, block)| (offset, &**block))
                .collect();
            let symbols = Symbols::of(module, &self.stacks);
            let module_rows = ModuleRows {
                module,
                symbols,
                blocks,
                hits,
                callers: callers.offsets(module),
                is_installed: callers.is_installed(module),
                with_lines,
                context: &context,
            };
            Some((module, module_rows.rows()))
        });
        let mut rows = CodeRows::default();
        (of_modules.into_iter().flatten()).for_each(|(module, own)| rows.append(module, own));
        rows.finish(&self.stacks, total, regions)
    }
}

fn flops(blocks: &FxHashMap<u64, Box<BlockAccount>>) -> f64 {
    blocks.values().map(|block| block.flops).sum()
}

fn samples(hits: &BTreeMap<u64, Hit>) -> f64 {
    hits.values().map(|hit| hit.samples).sum()
}
