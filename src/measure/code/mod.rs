//! Rows for functions and loops: work from the blocks that ran, and time from samples.

mod counted;
mod executed;
mod flow;
mod pieces;

use std::collections::BTreeMap;
use std::ops::Range;

pub use counted::SampledFlops;
use executed::Work;
pub use executed::{BlockAccount, Executed};
use rustc_hash::FxHashMap;

use super::instrument::{Modelled, TIME_NOISE, counting_overhead, work_row};
use super::place::Module;
use super::sampling::{Hit, Hits};
use super::symbols::{Function, Symbols, readable};
use crate::profile::{Row, Source};

/// Code that no sample hit still gets a row with this share of the FLOPs.
const NOTABLE_FLOPS: f64 = 0.001;
/// Lines are looked up in modules with this share of the time or the FLOPs, as DWARF is slow to load.
const WORTH_LINES: f64 = 0.03;
/// A run with fewer is judged as if it had this many.
const MANY_FLOPS: f64 = 1e7;
const MANY_SAMPLES: f64 = 1000.0;
/// With less of its work untraced, a row's samples say too little.
const LEAST_SAMPLED_SHARE: f64 = 0.005;

#[derive(Clone, Default)]
pub struct Code {
    pub executed: Executed,
    pub hits: Hits,

    /// Only counters give this, in place of `executed`.
    pub sampled_flops: Option<SampledFlops>,
    pub levels: Vec<Modelled>,
    /// The seconds in which a burst may have gone unseen, for each byte of L1 traffic.
    pub unexplained_per_byte: f64,
}

#[derive(Default)]
pub struct CodeRows {
    pub functions: Vec<Row>,
    pub loops: Vec<Row>,
}

impl Code {
    /// The rows, slowest first.
    pub fn rows(mut self) -> CodeRows {
        if let Some(flops) = self.sampled_flops.take() {
            return flops.rows(self.hits);
        }
        let are_native = self.hits.are_native;
        let hits = self.hits.by_place();
        let flops = |blocks: &FxHashMap<u64, BlockAccount>| {
            blocks.values().map(|block| block.flops).sum::<f64>()
        };
        let samples = |hits: &BTreeMap<u64, Hit>| hits.values().map(|hit| hit.samples).sum::<f64>();
        let all_flops = self
            .executed
            .modules
            .values()
            .map(flops)
            .sum::<f64>()
            .max(1.0);
        let all_samples = hits.values().map(samples).sum::<f64>().max(1.0);

        let (mut rows, no_hits) = (CodeRows::default(), BTreeMap::new());
        for (module, blocks) in &self.executed.modules {
            let hits = hits.get(module).unwrap_or(&no_hits);
            let notable_flops = NOTABLE_FLOPS * all_flops;
            if hits.is_empty() && flops(blocks) < notable_flops {
                continue;
            }
            let with_lines = flops(blocks) >= WORTH_LINES * all_flops.max(MANY_FLOPS)
                || samples(hits) >= WORTH_LINES * all_samples.max(MANY_SAMPLES);
            let blocks = &blocks
                .iter()
                .map(|(&offset, block)| (offset, block))
                .collect();
            let symbols = Symbols::of(module);
            ModuleRows {
                module,
                symbols,
                blocks,
                hits,
                are_native,
                levels: &self.levels,
                unexplained_per_byte: self.unexplained_per_byte,
                notable_flops,
                with_lines,
            }
            .add_to(&mut rows);
        }
        for rows in [&mut rows.functions, &mut rows.loops] {
            rows.sort_by(|a, b| {
                (b.seconds, b.flops, &a.id)
                    .partial_cmp(&(a.seconds, a.flops, &b.id))
                    .unwrap_or(std::cmp::Ordering::Equal)
            });
            Row::make_ids_unique(rows);
        }
        rows
    }
}

struct ModuleRows<'a> {
    module: &'a Module,
    symbols: Symbols,
    blocks: &'a BTreeMap<u64, &'a BlockAccount>,
    hits: &'a BTreeMap<u64, Hit>,
    are_native: bool,
    levels: &'a [Modelled],
    unexplained_per_byte: f64,
    notable_flops: f64,
    with_lines: bool,
}

impl ModuleRows<'_> {
    fn add_to(&self, rows: &mut CodeRows) {
        let mut from = 0;
        while let Some((&offset, _)) = self.blocks.range(from..).next() {
            let function = self.symbols.function_at(offset);
            let flops: f64 = self
                .blocks
                .range(function.range.clone())
                .map(|(_, block)| block.flops)
                .sum();
            if flops >= self.notable_flops || self.hit(&function.range).samples > 0.0 {
                self.add_function(&function, rows);
            }
            let Some(next) = offset.checked_add(1) else {
                break;
            };
            from = function.range.end.max(next);
        }
    }

    fn hit(&self, range: &Range<u64>) -> Hit {
        let mut sum = Hit::default();
        self.hits
            .range(range.clone())
            .for_each(|(_, hit)| sum += *hit);
        sum
    }

    fn add_function(&self, function: &Function, rows: &mut CodeRows) {
        let (path, short) = match self.module {
            Module::File(path) => (
                path.to_string_lossy(),
                path.file_name().unwrap_or_default().to_string_lossy(),
            ),
            Module::Generated(_) => ("[generated]".into(), "[generated]".into()),
        };
        let at = |offset| format!("{short}+{:#x}", self.symbols.address_of(offset));
        let (id, name) = match &function.symbol {
            Some(symbol) => (format!("{short}:{symbol}"), readable(symbol)),
            None => (at(function.range.start), at(function.range.start)),
        };
        let line_at = |offset, inlined| {
            self.with_lines
                .then(|| self.symbols.line_at(offset, inlined))
                .flatten()
        };
        let (pieces, flow) = pieces::cut(&function.range, self.blocks);
        let work_of = |nodes: &mut dyn Iterator<Item = usize>| {
            let mut work = Work::default();
            nodes.for_each(|node| work.add(&pieces[node].work));
            work
        };

        for (number, found) in (1..).zip(flow.loops()) {
            let (work, mut hit) = (
                work_of(&mut found.own_nodes.iter().copied()),
                Hit::default(),
            );
            found
                .own_nodes
                .iter()
                .for_each(|&node| hit += self.hit(&pieces[node].range));
            if hit.samples == 0.0 && (work.total().total_flops() as f64) < self.notable_flops {
                continue;
            }
            let source = line_at(pieces[found.latch].last_instruction, true);
            let name = match (
                &source,
                source.as_ref().and_then(|source| source.inlined.as_ref()),
            ) {
                (_, Some(inlined)) => format!("{inlined} in {name}"),
                (None, _) if function.symbol.is_none() => at(pieces[found.head].range.start),
                (None, _) => format!(
                    "{name}+{:#x}",
                    pieces[found.head].range.start - function.range.start
                ),
                (Some(_), None) => name.clone(),
            };
            rows.loops.push(Row {
                id: format!("{id}#{number}"),
                name,
                module: Some(path.to_string()),
                line: source.as_ref().and_then(|source| source.line),
                file: source.map(|source| source.file),
                // A loop with several ways in can be entered without reaching its head.
                calls: found
                    .entries
                    .filter(|&entries| entries <= pieces[found.head].executions)
                    .map(|entries| entries as u64),
                iterations: u64::try_from(pieces[found.head].executions).ok(),
                ..self.figures(&work, hit)
            });
        }
        let source = line_at(function.range.start, false);
        let has_entry = pieces
            .first()
            .is_some_and(|piece| piece.range.start == function.range.start);
        rows.functions.push(Row {
            id,
            name,
            module: Some(path.to_string()),
            line: source.as_ref().and_then(|source| source.line),
            file: source.map(|source| source.file),
            calls: has_entry
                .then(|| flow.calls(0))
                .flatten()
                .map(|calls| calls as u64),
            ..self.figures(&work_of(&mut (0..pieces.len())), self.hit(&function.range))
        });
    }

    fn figures(&self, work: &Work, hit: Hit) -> Row {
        let total = work.total();
        let mut row = work_row(
            &total,
            &work.traffic,
            self.levels,
            self.unexplained_per_byte * work.bytes(),
        );
        let sampled_share = if self.are_native {
            1.0
        } else {
            work.cost[0].instructions as f64 / total.instructions as f64
        };
        if hit.samples > 0.0 && sampled_share >= LEAST_SAMPLED_SHARE {
            // A thread that was only now and then alone there was not working alone.
            let threads = (hit.threads / hit.samples - 0.25).ceil().max(1.0);
            let cpu_seconds = hit.seconds / sampled_share;
            let overhead = if self.are_native {
                0.0
            } else {
                TIME_NOISE + (counting_overhead(&total) / cpu_seconds).min(0.9)
            };
            (row.threads, row.seconds, row.cpu_seconds) = (
                Some(threads as u32),
                Some(hit.elapsed / sampled_share),
                Some(cpu_seconds),
            );
            row.source.insert("seconds".into(), Source::Sampled);
            row.error
                .insert("seconds".into(), 2.0 / hit.samples.sqrt() + overhead);
        }
        row
    }
}
