//! Rows for functions and loops under counters.
//!
//! Time comes from samples of the clock, and FLOPs from samples of the events that count them. The
//! code itself tells where its loops are, and what they do for each FLOP.

mod decode;
mod function;
mod structure;
mod tally;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use function::{FunctionRows, fill_in_kinds};
use rprof_translator::Cost;
pub use tally::{Counted, Tally};
use tally::{ScopeTotal, ScopeTotals, Tallies};

use super::callers::WORTH_LINES;
use super::rows::CodeRows;
use super::{Callers, Context, ModuleRows};
use crate::measure::place::{Module, Place};
use crate::measure::sampling::Hits;
use crate::measure::stacks::Stacks;
use crate::measure::symbols::Symbols;
use crate::profile::Row;

/// A longer function is not searched for loops.
const MOST_FUNCTION_BYTES: u64 = 256 << 10;

impl Counted {
    /// Returns its number.
    pub fn add_path(&mut self, regions: Arc<[String]>) -> usize {
        self.paths.push(regions);
        self.paths.len() - 1
    }

    pub fn add(&mut self, place: Place, path: usize, tally: Tally) {
        let module = self.modules.entry(place.module).or_default();
        *module.entry((place.offset, path)).or_default() += tally;
    }

    fn scopes(&self, path: usize) -> impl Iterator<Item = Option<&str>> {
        self.paths[path]
            .iter()
            .map(|it| Some(it.as_str()))
            .chain([None])
    }

    fn wholes(&self, total: &Row, regions: &[Row]) -> ScopeTotals<'_> {
        let rows: HashMap<_, _> = regions.iter().map(|row| (row.name.as_str(), row)).collect();
        let mut wholes = ScopeTotals::new();
        for (&(_, path), &tally) in self.modules.values().flatten() {
            for scope in self.scopes(path) {
                let new = || {
                    let row = scope.map_or(Some(total), |name| rows.get(name).copied());
                    let row = row.filter(|_| self.unsampled_flops.is_some());
                    let mut flops = row.map(|it| it.flops.clone()).unwrap_or_default();
                    flops.widen(self.unsampled_flops.unwrap_or(0.0));
                    ScopeTotal {
                        samples: Tally::default(),
                        flops,
                        decoded: Cost::default(),
                    }
                };
                wholes.entry(scope).or_insert_with(new).samples += tally;
            }
        }
        wholes
    }

    /// The rows, slowest first. The total and the regions get their parts.
    pub(super) fn rows(
        &self,
        mut times: Hits,
        stacks: &Stacks,
        total: &mut Row,
        regions: &mut [Row],
    ) -> CodeRows {
        let (times, mut wholes) = (times.by_place(), self.wholes(total, regions));
        let (mut rows, no_hits, no_blocks) =
            (CodeRows::default(), BTreeMap::new(), BTreeMap::new());
        let context = Context {
            are_native: true,
            ..Context::default()
        };
        let (callers, no_tallies) = (Callers::of(stacks), Tallies::new());
        for module in BTreeSet::from_iter(self.modules.keys().chain(callers.modules())) {
            let tallies = self.modules.get(module).unwrap_or(&no_tallies);
            let share = tallies
                .values()
                .copied()
                .sum::<Tally>()
                .share_of(wholes.get(&None).map(|it| it.samples).unwrap_or_default());
            let names = ModuleRows {
                module,
                symbols: Symbols::of(module, stacks),
                callers: callers.offsets(module),
                is_installed: callers.is_installed(module),
                blocks: &no_blocks,
                hits: times.get(module).unwrap_or(&no_hits),
                context: &context,
                with_lines: share >= WORTH_LINES || callers.are_worth_lines(module),
            };
            let file = match module {
                // Opening anything else could block.
                Module::File(path) if path.is_file() => File::open(path).ok(),
                _ => None,
            };
            let offsets = tallies.keys().map(|it| &it.0).chain(names.callers);
            let functions = offsets.map(|&offset| names.symbols.function_at(offset));
            let functions: BTreeMap<_, _> = functions.map(|it| (it.range.start, it)).collect();
            for function in functions.values() {
                let file = file.as_ref().filter(|_| names.symbols.has(function));
                let bytes = file
                    .and_then(|it| read(it, &function.range))
                    .unwrap_or_default();
                let own = tallies.range((function.range.start, 0)..(function.range.end, 0));
                let own = own.map(|(&(offset, path), &tally)| (offset, path, tally));
                let function = FunctionRows::new(&names, function, &bytes, own);
                function.add_to(self, &mut rows, &mut wholes, total);
            }
        }
        let decoded = wholes
            .into_iter()
            .map(|(scope, it)| (scope.map(String::from), it.decoded));
        let decoded: HashMap<_, _> = decoded.collect();
        let scopes = regions.iter_mut().map(|row| (Some(row.name.clone()), row));
        for (scope, row) in scopes.chain([(None, &mut *total)]) {
            if let Some(decoded) = decoded.get(&scope) {
                fill_in_kinds(row, decoded);
            }
        }
        rows.finish(stacks, total, regions)
    }
}

fn read(file: &File, range: &Range<u64>) -> Option<Vec<u8>> {
    let length = Some(range.end - range.start).filter(|&it| it <= MOST_FUNCTION_BYTES)?;
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, range.start).ok()?;
    Some(bytes)
}
