//! Makes the rows and the parts of one function under counters.

use std::collections::{BTreeMap, BTreeSet};

use rprof_translator::Cost;

use super::decode::Text;
use super::structure::{Code, Structure};
use super::tree::Nest;
use super::{Counted, Tally, Whole, Wholes, fill_in_kinds, timed};
use crate::measure::code::details::{self, NOTABLE_SHARE};
use crate::measure::code::flow::Loop;
use crate::measure::code::module_rows::named;
use crate::measure::code::{CodeRows, ModuleRows};
use crate::measure::symbols::Function;
use crate::profile::detail::Part;
use crate::profile::{Figure, Level, Row, Source};

/// With this share of the program's FLOPs in one precision, code that was not decoded has it too.
const SOLE_PRECISION: f64 = 0.99;

pub struct FunctionRows<'a> {
    names: &'a ModuleRows<'a>,
    function: &'a Function,
    structure: Structure,
    by_path: BTreeMap<usize, Samples>,
}

#[derive(Default)]
struct Samples {
    all: Tally,
    by_node: BTreeMap<usize, Tally>,
}

impl Samples {
    fn add(&mut self, other: &Self) {
        self.all += other.all;
        for (&node, &tally) in &other.by_node {
            *self.by_node.entry(node).or_default() += tally;
        }
    }

    fn in_body(&self, found: &Loop) -> Tally {
        let inside = self.by_node.iter().filter(|it| found.body.contains(it.0));
        inside.map(|it| *it.1).sum()
    }
}

/// What one loop, or the rest of the function, did in one scope.
struct Done {
    samples: Tally,
    /// Known from its FLOPs.
    cost: Option<Cost>,
    /// If it is worth describing.
    part: Option<Part>,
}

impl<'a> FunctionRows<'a> {
    /// Without `bytes` it has no loops. Each of `samples` has its offset and its path.
    pub fn new(
        names: &'a ModuleRows<'a>,
        function: &'a Function,
        bytes: &[u8],
        samples: impl Iterator<Item = (u64, usize, Tally)> + Clone,
    ) -> Self {
        let sampled: &BTreeSet<_> = &samples.clone().map(|(offset, ..)| offset).collect();
        let start = function.range.start;
        let structure = Structure::of(&Text {
            start,
            bytes,
            sampled,
        });
        let mut by_path = BTreeMap::<_, Samples>::new();
        for (offset, path, tally) in samples {
            let own = by_path.entry(path).or_default();
            own.all += tally;
            if let Some(node) = structure.piece_at(offset) {
                *own.by_node.entry(node).or_default() += tally;
            }
        }
        Self {
            names,
            function,
            structure,
            by_path,
        }
    }

    /// Returns the function with its loops, as it ran under each path.
    pub fn add_to<'s>(
        &self,
        counted: &'s Counted,
        rows: &mut CodeRows,
        wholes: &mut Wholes<'s>,
        total: &Row,
    ) -> Vec<(usize, Nest)> {
        let mut by_scope = BTreeMap::<_, Samples>::new();
        for (&path, samples) in &self.by_path {
            (counted.scopes(path))
                .for_each(|scope| by_scope.entry(scope).or_default().add(samples));
        }
        let (mut loop_rows, mut row, mut nests) = (Vec::new(), Row::default(), Vec::new());
        // The whole run comes first, and gives the names.
        for (scope, samples) in &by_scope {
            let Some(whole) = wholes.get_mut(scope) else {
                continue;
            };
            let done = self.done(samples, whole);
            (done.iter().flat_map(|it| &it.cost)).for_each(|cost| whole.decoded.add(cost, 1));
            if scope.is_none() {
                row = self.function_row(samples.all, &done, whole, total);
                loop_rows = self.loop_rows(&row, samples, &done, whole);
                let nest = |(&path, samples)| (path, self.nest(&row, &loop_rows, samples));
                nests = self.by_path.iter().map(nest).collect();
            }
            let names = loop_rows.iter().map(Option::as_ref).chain([Some(&row)]);
            let parts = done
                .into_iter()
                .zip(names)
                .map(|(it, row)| Some(named(it.part?, row?)));
            let parts: Vec<_> = parts.collect();
            if scope.is_none() {
                for (row, part) in loop_rows.iter_mut().zip(&parts) {
                    row.iter_mut()
                        .for_each(|row| details::attach(row, Vec::from_iter(part.clone())));
                }
                details::attach(&mut row, parts.iter().flatten().cloned().collect());
            }
            let of_scope = rows.parts.entry(scope.map(String::from)).or_default();
            of_scope.extend(parts.into_iter().flatten());
        }
        let has_own_samples =
            |row: &Row| row.seconds.value().is_some() || row.flops.value() > Some(0);
        rows.loops
            .extend(loop_rows.into_iter().flatten().filter(has_own_samples));
        rows.functions.push(row);
        nests
    }

    fn nest(&self, row: &Row, loop_rows: &[Option<Row>], samples: &Samples) -> Nest {
        let loops = self.structure.loops.iter().zip(loop_rows);
        let mut loops =
            Vec::from_iter(loops.filter_map(|(found, row)| Some((found, row.as_ref()?))));
        loops.sort_by_key(|(found, _)| found.body.len());
        // Those whose outer loop has yet to come, by their heads.
        let mut nests = Vec::<(usize, Nest)>::new();
        for (found, own) in loops {
            let inner = nests.extract_if(.., |(head, _)| found.body.contains(head));
            let mut nest = Nest {
                kind: "loop",
                row: own.clone(),
                samples: samples.in_body(found),
                inner: inner.map(|it| it.1).collect(),
            };
            if !nest.inner.is_empty() {
                // Its own few samples would say little of how many threads run the nest.
                (nest.row.seconds, nest.row.cpu_seconds) = (row.seconds.clone(), row.cpu_seconds);
                nest.row.threads = row.threads;
            }
            nests.push((found.head, nest));
        }
        Nest {
            kind: "function",
            row: row.clone(),
            samples: samples.all,
            inner: nests.into_iter().map(|it| it.1).collect(),
        }
    }

    /// In the order of [`Structure::codes`].
    fn done(&self, samples: &Samples, whole: &Whole) -> Vec<Done> {
        let nodes = 0..self.structure.pieces.len();
        let tallies = nodes.map(|node| samples.by_node.get(&node).copied().unwrap_or_default());
        let tallies: Vec<_> = tallies.collect();
        let done = |code: Code| {
            let own: Tally = self
                .structure
                .nodes(code)
                .into_iter()
                .map(|it| tallies[it])
                .sum();
            let each = whole.flops_per_sample().filter(|_| own.flop_samples > 0.0);
            let executions = each.and_then(|each| self.structure.executions(code, &tallies, each));
            let part = || Part {
                cpu_seconds: Some(own.seconds).filter(|&it| it > 0.0),
                error: whole.flops_of(own).error().filter(|_| executions.is_some()),
                ..self.structure.part(code, &tallies, executions.as_deref())
            };
            Done {
                samples: own,
                part: (own.share_of(whole.samples) >= 0.2 * NOTABLE_SHARE).then(part),
                cost: executions.as_ref().map(|it| self.structure.cost(it)),
            }
        };
        self.structure.codes().map(done).collect()
    }

    fn function_row(&self, samples: Tally, done: &[Done], whole: &Whole, total: &Row) -> Row {
        let hit = self.names.hit(&self.function.range);
        let mut row = timed(self.names.figures([].iter(), hit, None));
        self.names.name_function(&mut row, self.function);
        row.flops = whole.flops_of(samples);
        let mut cost = Cost::default();
        done.iter()
            .flat_map(|it| &it.cost)
            .for_each(|it| cost.add(it, 1));
        fill_in_kinds(&mut row, &cost);
        if let (true, Some(flops)) = (row.flops_by_precision.is_empty(), row.flops.value()) {
            let least = SOLE_PRECISION * total.flops.value().unwrap_or(0) as f64;
            let sole = total
                .flops_by_precision
                .iter()
                .filter(|it| *it.1 as f64 >= least);
            row.flops_by_precision = sole.map(|it| (it.0.clone(), flops)).collect();
        }
        row
    }

    /// A loop has none unless a sample fell in it, or in one of its inner loops.
    fn loop_rows(
        &self,
        function_row: &Row,
        samples: &Samples,
        done: &[Done],
        whole: &Whole,
    ) -> Vec<Option<Row>> {
        let Structure { pieces, loops, .. } = &self.structure;
        let row = |(number, (found, done)): (u32, (_, &Done))| {
            let inside = samples.in_body(found);
            if inside.seconds == 0.0 && inside.flop_samples == 0.0 {
                return None;
            }
            let mut row =
                timed(
                    self.names
                        .loop_row(found, number, pieces, self.function, function_row),
                );
            // The translator numbers only the loops that ran, so its numbers mean other loops.
            row.id = format!("{}#d{number}", function_row.id);
            row.flops = whole.flops_of(done.samples);
            if row.flops.value().is_none()
                && whole.flops.value().is_some()
                && !self.structure.has_flops(Some(found))
            {
                row.flops = Figure::new(0, Source::Sampled);
            }
            if let Some(cost) = &done.cost {
                fill_in_kinds(&mut row, cost);
                if self.structure.is_straight(found) {
                    set_l1_bytes(&mut row, cost);
                }
            }
            Some(row)
        };
        (1..).zip(loops.iter().zip(done)).map(row).collect()
    }
}

/// They have the source and the error of the FLOPs that they follow from.
fn set_l1_bytes(row: &mut Row, cost: &Cost) {
    let [loaded, stored] = [cost.load_bytes, cost.store_bytes].map(|it| it.max(0) as u64);
    (row.load_bytes, row.store_bytes) = (Some(loaded), Some(stored));
    row.bytes
        .insert(Level::L1, row.flops.map(|_| loaded.saturating_add(stored)));
}
