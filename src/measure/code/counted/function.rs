//! Makes the rows and the parts of one function under counters.

use std::collections::{BTreeMap, BTreeSet};

use rprof_translator::Cost;

use super::decode::Text;
use super::structure::{Code, Structure};
use super::tally::{Counted, ScopeTotal, ScopeTotals, Tally};
use crate::measure::code::ModuleRows;
use crate::measure::code::details::{self, NOTABLE_SHARE};
use crate::measure::code::module_rows::{CodePieces, named};
use crate::measure::code::rows::CodeRows;
use crate::measure::code::tree::{Own, RegionShare};
use crate::measure::sampling::Hit;
use crate::measure::symbols::Function;
use crate::measure::work::{time_alone, work};
use crate::profile::detail::Part;
use crate::profile::{Figure, Level, Portion, Row, Source, Sum};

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
    undecoded: Tally,
}

impl Samples {
    fn add(&mut self, other: &Self) {
        self.all += other.all;
        self.undecoded += other.undecoded;
        for (&node, &tally) in &other.by_node {
            *self.by_node.entry(node).or_default() += tally;
        }
    }

    fn in_nodes(&self, nodes: &[usize]) -> Tally {
        nodes
            .iter()
            .filter_map(|it| self.by_node.get(it))
            .copied()
            .sum()
    }
}

/// What one loop, or the rest of the function, did in one scope.
struct PartWork {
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
        let calls = names.callers.range(function.range.clone()).copied();
        let sampled = BTreeSet::from_iter(samples.clone().map(|(offset, ..)| offset));
        let start = function.range.start;
        let structure = Structure::of(&Text {
            start,
            bytes,
            sampled: &sampled,
            calls: &calls.collect(),
        });
        let mut by_path = BTreeMap::<_, Samples>::new();
        for (offset, path, tally) in samples {
            let own = by_path.entry(path).or_default();
            own.all += tally;
            match structure.piece_at(offset) {
                Some(node) => *own.by_node.entry(node).or_default() += tally,
                None => own.undecoded += tally,
            }
        }
        Self {
            names,
            function,
            structure,
            by_path,
        }
    }

    pub fn add_to<'s>(
        &self,
        counted: &'s Counted,
        rows: &mut CodeRows,
        wholes: &mut ScopeTotals<'s>,
        total: &Row,
    ) {
        let mut by_scope = BTreeMap::<_, Samples>::new();
        for (&path, samples) in &self.by_path {
            (counted.scopes(path))
                .for_each(|scope| by_scope.entry(scope).or_default().add(samples));
        }
        let Structure { pieces, loops, .. } = &self.structure;
        let cut = CodePieces {
            function: self.function,
            pieces,
            loops,
            source: &self.names.source_loops(pieces, loops),
        };
        let mut row = timed(self.names.figures(
            [].iter(),
            self.names.hit(&self.function.range),
            None,
        ));
        self.names.name_function(&mut row, self.function);
        let loop_row = |index: usize| Row {
            // The translator numbers only the loops that ran, so its numbers mean other loops.
            id: format!("{}#d{}", row.id, index + 1),
            ..timed(self.names.loop_row(&cut, index, &row))
        };
        let (mut loop_rows, mut rest) = (
            Vec::from_iter((0..loops.len()).map(loop_row)),
            Row::default(),
        );
        for (scope, samples) in &by_scope {
            let Some(whole) = wholes.get_mut(scope) else {
                continue;
            };
            let done = self.done(samples, whole);
            (done.iter().flat_map(|it| &it.cost)).for_each(|cost| whole.decoded.add(cost, 1));
            let names = loop_rows.iter().chain([&row]);
            let parts = done
                .iter()
                .zip(names)
                .map(|(it, row)| Some(named(self.names.with_source(it.part.clone()?), row)));
            let parts: Vec<_> = parts.collect();
            if scope.is_none() {
                add_flops(&mut row, samples.all, &done, whole, total);
                details::attach(&mut row, parts.iter().flatten().cloned().collect());
                rest = self.outside_loops(samples, &done, whole, total);
                self.add_loops_flops(&mut loop_rows, &done, whole);
                for (row, part) in loop_rows.iter_mut().chain([&mut rest]).zip(&parts) {
                    details::attach(row, Vec::from_iter(part.clone()));
                }
            }
            let of_scope = rows.parts.entry(scope.map(String::from)).or_default();
            of_scope.extend(parts.into_iter().flatten());
        }
        let mut layout = self.names.layout(&cut, &row, &loop_rows);
        let of_loops = (0..).zip(&cut.source.loops).take(layout.loops.len());
        let of_loops = of_loops.map(|(index, it)| (Some(index), it.compiled.clone()));
        let unnamed = Vec::from_iter((0..loops.len()).filter(|_| layout.loops.is_empty()));
        for (source_loop, compiled) in of_loops.chain([(None, unnamed)]) {
            let own = self.own(
                counted,
                &compiled,
                &loop_rows,
                source_loop.is_none().then_some(&rest),
            );
            layout
                .own
                .extend((!own.by_region.is_empty()).then_some((source_loop, own)));
        }
        rows.layouts.add(self.names.module, layout);
        let has_own_samples =
            |row: &Row| row.seconds.value().is_some() || row.flops.value() > Some(0);
        rows.loops
            .extend(loop_rows.into_iter().filter(has_own_samples));
        rows.functions
            .extend((!self.by_path.is_empty()).then_some(row));
    }

    /// What some `compiled` loops did, and perhaps the `rest` of the function.
    fn own(
        &self,
        counted: &Counted,
        compiled: &[usize],
        loop_rows: &[Row],
        rest: Option<&Row>,
    ) -> Own {
        let mut sum = Sum::default();
        let rows = compiled.iter().map(|&it| &loop_rows[it]);
        rows.chain(rest).for_each(|it| sum.add(it, Portion::ALL));
        let row = sum.row(&Row::default());
        let tally = |samples: &Samples| {
            let in_loops = compiled
                .iter()
                .map(|&it| samples.in_nodes(&self.structure.loops[it].own_nodes));
            in_loops
                .chain(rest.map(|_| self.tally_outside_loops(samples)))
                .sum()
        };
        let all: Tally = self.by_path.values().map(tally).sum();
        let share = |(&path, samples): (&usize, _)| {
            let own: Tally = tally(samples);
            let (time, work) = (
                own.seconds / all.seconds,
                own.flop_samples / all.flop_samples,
            );
            let work = if work.is_nan() { time } else { work };
            (own.share_of(all) > 0.0).then(|| RegionShare {
                regions: counted.paths[path].clone(),
                work,
                time: Some(time.max(0.0)),
                traffic: [work; 3],
            })
        };
        Own {
            wall_seconds: self.names.hit(&self.function.range).wall_share()
                * row.cpu_seconds.unwrap_or(0.0),
            by_region: self.by_path.iter().filter_map(share).collect(),
            row,
        }
    }

    /// It includes what could not be decoded.
    fn tally_outside_loops(&self, samples: &Samples) -> Tally {
        let mut tally = samples.in_nodes(&self.structure.nodes(None));
        tally += samples.undecoded;
        tally
    }

    fn outside_loops(
        &self,
        samples: &Samples,
        done: &[PartWork],
        whole: &ScopeTotal,
        total: &Row,
    ) -> Row {
        let inside = self.structure.loops.iter().flat_map(|it| &it.own_nodes);
        let inside = BTreeSet::from_iter(inside.copied());
        let is_outside = |offset| {
            self.structure
                .piece_at(offset)
                .is_none_or(|it| !inside.contains(&it))
        };
        let mut hit = Hit::default();
        let hits = self.names.hits.range(self.function.range.clone());
        hits.filter(|it| is_outside(*it.0))
            .for_each(|it| hit += *it.1);
        let mut row = timed(self.names.figures([].iter(), hit, None));
        add_flops(
            &mut row,
            self.tally_outside_loops(samples),
            &done[done.len() - 1..],
            whole,
            total,
        );
        row
    }

    /// In the order of [`Structure::codes`].
    fn done(&self, samples: &Samples, whole: &ScopeTotal) -> Vec<PartWork> {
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
            PartWork {
                samples: own,
                part: (own.share_of(whole.samples) >= 0.2 * NOTABLE_SHARE).then(part),
                cost: executions.as_ref().map(|it| self.structure.cost(it)),
            }
        };
        self.structure.codes().map(done).collect()
    }

    fn add_loops_flops(&self, rows: &mut [Row], done: &[PartWork], whole: &ScopeTotal) {
        for ((row, done), found) in rows.iter_mut().zip(done).zip(&self.structure.loops) {
            row.flops = whole.flops_of(done.samples);
            if row.flops.value().is_none()
                && whole.flops.value().is_some()
                && !self.structure.has_flops(Some(found))
            {
                row.flops = Figure::new(0, Source::Sampled);
            }
            if let Some(cost) = &done.cost {
                fill_in_kinds(row, cost);
                if self.structure.is_straight(found) {
                    set_l1_bytes(row, cost);
                }
            }
        }
    }
}

fn add_flops(row: &mut Row, samples: Tally, done: &[PartWork], whole: &ScopeTotal, total: &Row) {
    row.flops = whole.flops_of(samples);
    let mut cost = Cost::default();
    (done.iter().flat_map(|it| &it.cost)).for_each(|it| cost.add(it, 1));
    fill_in_kinds(row, &cost);
    if let (true, Some(flops)) = (row.flops_by_precision.is_empty(), row.flops.value()) {
        let least = SOLE_PRECISION * total.flops.value().unwrap_or(0) as f64;
        let sole = (total.flops_by_precision.iter()).filter(|it| *it.1 as f64 >= least);
        row.flops_by_precision = sole.map(|it| (it.0.clone(), flops)).collect();
    }
}

/// They have the source and the error of the FLOPs that they follow from.
fn set_l1_bytes(row: &mut Row, cost: &Cost) {
    let [loaded, stored] = [cost.load_bytes, cost.store_bytes].map(|it| it.max(0) as u64);
    (row.load_bytes, row.store_bytes) = (Some(loaded), Some(stored));
    row.bytes
        .insert(Level::L1, row.flops.map(|_| loaded.saturating_add(stored)));
}

/// Code tells what kind a row's FLOPs were if it accounts for this share of them.
const LEAST_DECODED_SHARE: f64 = 0.9;

/// Keeps what samples of the clock tell.
fn timed(row: Row) -> Row {
    Row {
        threads: row.threads,
        cpu_seconds: row.cpu_seconds,
        calls: None,
        ..time_alone(row)
    }
}

/// Gives a row the precisions, widths and operations of its `decoded` code, where events did not
/// tell them all.
pub(super) fn fill_in_kinds(row: &mut Row, decoded: &Cost) {
    let (flops, known) = (
        row.flops.value().unwrap_or(0) as f64,
        decoded.total_flops() as f64,
    );
    if known <= 0.0 || known < LEAST_DECODED_SHARE * flops {
        return;
    }
    let kinds = work(decoded);
    for (own, decoded) in [
        (&mut row.flops_by_precision, kinds.flops_by_precision),
        (&mut row.flops_by_width, kinds.flops_by_width),
        (&mut row.flops_by_operation, kinds.flops_by_operation),
    ] {
        if own.values().map(|&it| it as f64).sum::<f64>() < 0.99 * flops {
            let scaled = |(kind, part)| (kind, (part as f64 * flops / known).round() as u64);
            *own = decoded.into_iter().map(scaled).collect();
        }
    }
}
