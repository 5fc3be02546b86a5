//! Makes the rows of one module's functions and loops.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rprof_translator::Cost;

use super::details::{self, Scopes};
use super::executed::{BlockAccount, Work};
use super::flow::Loop;
use super::parts::{FunctionCode, Scope};
use super::pieces::{self, Piece};
use super::rows::CodeRows;
use super::source::{SourceLoops, Sources};
use crate::measure::overhead::{OVERHEAD_ERROR, counting_seconds, unpriced_error};
use crate::measure::place::Module;
use crate::measure::sampling::Hit;
use crate::measure::symbols::{Function, Symbols, readable};
use crate::measure::work::work_row;
use crate::profile::detail::Part;
use crate::profile::{Figure, Level, Row, Source};

/// With less of its work untraced, a row's samples say too little.
const LEAST_SAMPLED_SHARE: f64 = 0.005;

/// What holds for every module of a run.
#[derive(Default)]
pub struct Context<'a> {
    pub are_native: bool,
    pub levels: &'a [Level],
    /// Code that no sample hit needs this many FLOPs for a row.
    pub notable_flops: f64,
    /// Code with this many samples is described in detail.
    pub hot_samples: f64,
    pub scopes: Scopes<'a>,
    pub sources: Sources,
}

pub struct ModuleRows<'a> {
    pub module: &'a Module,
    pub symbols: Symbols,
    pub blocks: &'a BTreeMap<u64, &'a BlockAccount>,
    pub hits: &'a BTreeMap<u64, Hit>,
    /// The offsets at which stacks have frames.
    pub callers: &'a BTreeSet<u64>,
    pub is_installed: bool,
    pub with_lines: bool,
    pub context: &'a Context<'a>,
}

impl ModuleRows<'_> {
    pub fn rows(&self) -> CodeRows {
        let (mut rows, mut from) = (CodeRows::default(), 0);
        let next_from = |from: u64| {
            let block = self.blocks.range(from..).next().map(|it| it.0);
            block
                .into_iter()
                .chain(self.callers.range(from..).next())
                .min()
        };
        while let Some(&offset) = next_from(from) {
            let function = self.symbols.function_at(offset);
            let blocks = || self.blocks.range(function.range.clone()).map(|it| *it.1);
            let samples = self.hit(&function.range).samples;
            let scopes = self.context.scopes.of(
                &details::weights(blocks()),
                samples >= self.context.hot_samples,
            );
            let flops: f64 = blocks().map(|block| block.flops).sum();
            let has_rows =
                flops >= self.context.notable_flops || samples > 0.0 || !scopes.is_empty();
            if has_rows || self.callers.range(function.range.clone()).next().is_some() {
                self.add_function(&function, &scopes, has_rows, &mut rows);
            }
            let Some(next) = offset.checked_add(1) else {
                break;
            };
            from = function.range.end.max(next);
        }
        rows
    }

    pub fn hit(&self, range: &Range<u64>) -> Hit {
        let mut sum = Hit::default();
        self.hits
            .range(range.clone())
            .for_each(|(_, hit)| sum += *hit);
        sum
    }

    /// The function is described in detail for the rows in `scopes`.
    fn add_function(
        &self,
        function: &Function,
        scopes: &[Scope],
        has_rows: bool,
        rows: &mut CodeRows,
    ) {
        let (pieces, flow) = pieces::cut(&function.range, self.blocks);
        let loops = flow.loops();
        let has_entry = pieces
            .first()
            .is_some_and(|piece| piece.range.start == function.range.start);
        let calls = flow.calls(0).filter(|_| has_entry);
        let mut whole = self.figures(pieces.iter(), self.hit(&function.range), calls);
        self.name_function(&mut whole, function);
        let cut = CodePieces {
            function,
            pieces: &pieces,
            loops: &loops,
            source: &self.source_loops(&pieces, &loops),
        };
        let loop_row = |index| self.loop_row(&cut, index, &whole);
        let mut loop_rows: Vec<_> = (0..loops.len()).map(loop_row).collect();

        if !scopes.is_empty() {
            let mut function_code =
                FunctionCode::new(&pieces, &flow, &loops, self.blocks, self.context.levels);
            function_code.module = Some(self.module);
            let parts = |scope| {
                let codes = loops
                    .iter()
                    .map(Some)
                    .zip(&loop_rows)
                    .chain([(None, &whole)]);
                let part = |(found, row)| {
                    let part = function_code.part(found, scope, |it| self.cpu_seconds(it));
                    named(self.with_source(part), row)
                };
                codes.map(part).collect::<Vec<_>>()
            };
            let in_whole_run = parts(Scope::WHOLE_RUN);
            for &scope in scopes {
                let own = scope
                    .region
                    .map_or_else(|| in_whole_run.clone(), |_| parts(scope));
                rows.parts
                    .entry(scope.region.map(str::to_owned))
                    .or_default()
                    .extend(own);
            }
            for (row, part) in loop_rows.iter_mut().zip(&in_whole_run) {
                details::attach(row, vec![part.clone()]);
            }
            details::attach(&mut whole, in_whole_run);
            self.add_listings(&mut whole, &function_code);
        }
        let mut layout = self.layout(&cut, &whole, &loop_rows);
        self.add_own_figures(&mut layout, &cut, &whole, &loop_rows);
        rows.layouts.add(self.module, layout);
        if !has_rows {
            return;
        }
        let is_notable = |row: &Row| {
            row.seconds.value().is_some()
                || row.flops.value().unwrap_or(0) as f64 >= self.context.notable_flops
        };
        rows.loops.extend(loop_rows.into_iter().filter(is_notable));
        rows.functions.push(whole);
    }

    pub fn name_function(&self, row: &mut Row, function: &Function) {
        let start = function.range.start;
        (row.id, row.name) = match &function.symbol {
            Some(symbol) => (format!("{}:{symbol}", self.short_name()), readable(symbol)),
            None => (self.place(start), self.place(start)),
        };
        row.module = Some(match self.module {
            Module::File(path) => path.to_string_lossy().into(),
            Module::Generated(_) => self.short_name(),
        });
        let sites = self.with_lines.then(|| self.symbols.sites_at(start));
        let site = sites.into_iter().flatten().next().unwrap_or_default();
        (row.file, row.line) = (site.file, site.line);
    }

    pub fn loop_row(&self, cut: &CodePieces, index: usize, whole: &Row) -> Row {
        let (found, pieces, function) = (&cut.loops[index], cut.pieces, cut.function);
        let (own, head) = (
            found.own_nodes.iter().map(|&node| &pieces[node]),
            &pieces[found.head],
        );
        let mut hit = Hit::default();
        own.clone().for_each(|piece| hit += self.hit(&piece.range));
        let source_loop = &cut.source.loops[cut.source.of_compiled[index]];
        let sites = &source_loop.sites;
        let source = sites.last().filter(|it| it.file.is_some());
        let name = match source {
            Some(inlined) if sites.len() > 1 => format!("{} in {}", inlined.name, whole.name),
            Some(_) => whole.name.clone(),
            None if function.symbol.is_none() => self.place(head.range.start),
            None => format!(
                "{}+{:#x}",
                whole.name,
                head.range.start - function.range.start
            ),
        };
        // A loop with several ways in can be entered without reaching its head.
        let calls = found.entries.filter(|&entries| entries <= head.executions);
        Row {
            id: format!("{}#{}", whole.id, index + 1),
            name,
            module: whole.module.clone(),
            line: source.and_then(|it| it.line),
            file: source.and_then(|it| it.file.clone()),
            source_hash: source_loop.hash(&self.context.sources),
            iterations: u64::try_from(head.executions).ok(),
            ..self.figures(own, hit, calls)
        }
    }

    pub fn short_name(&self) -> String {
        match self.module {
            Module::File(path) => path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            Module::Generated(_) => "[generated]".into(),
        }
    }

    fn place(&self, offset: u64) -> String {
        format!(
            "{}+{:#x}",
            self.short_name(),
            self.symbols.address_of(offset)
        )
    }

    /// The share of `work` that samples can have fallen in, unless it is too small to go by.
    fn sampled_share(&self, work: &Work) -> Option<f64> {
        let [counted, traced] = work.cost.each_ref().map(|cost| cost.instructions as f64);
        let share = if self.context.are_native {
            1.0
        } else {
            counted / (counted + traced)
        };
        (share >= LEAST_SAMPLED_SHARE).then_some(share)
    }

    fn cpu_seconds(&self, piece: &Piece) -> Option<f64> {
        let seconds = self.hit(&piece.range).seconds / self.sampled_share(&piece.work)?;
        (seconds > 0.0).then(|| seconds * self.native_share(&piece.work.total(), seconds))
    }

    /// The share of some code's `seconds` that it would take without counting.
    fn native_share(&self, cost: &Cost, seconds: f64) -> f64 {
        match self.context.are_native {
            true => 1.0,
            false => 1.0 - counting_seconds(cost, seconds) / seconds,
        }
    }

    pub fn figures<'a>(
        &self,
        pieces: impl Iterator<Item = &'a Piece>,
        hit: Hit,
        calls: Option<i64>,
    ) -> Row {
        let mut work = Work::default();
        pieces.for_each(|piece| work.add(&piece.work));
        let (total, context) = (work.total(), self.context);
        let mut row = work_row(
            &total,
            &work.traffic,
            calls.map(|calls| calls as u64),
            context.levels,
        );
        let Some(sampled_share) = self.sampled_share(&work).filter(|_| hit.samples > 0.0) else {
            return row;
        };
        let native_share = self.native_share(&total, hit.seconds / sampled_share);
        let (scale, cpu_seconds) = (
            native_share / sampled_share,
            hit.seconds * native_share / sampled_share,
        );
        let error = match context.are_native {
            true => 0.0,
            false => unpriced_error(&total).hypot(OVERHEAD_ERROR * (1.0 / native_share - 1.0)),
        };
        // A thread that was only now and then alone there was not working alone.
        row.threads = Some((hit.threads / hit.samples - 0.25).ceil().max(1.0) as u32);
        row.seconds = Figure::new(hit.elapsed * scale, Source::Sampled)
            .with_error(error.hypot(2.0 / hit.samples.sqrt()));
        row.cpu_seconds = Some(cpu_seconds);
        row
    }
}

pub fn named(part: Part, row: &Row) -> Part {
    Part {
        name: row.name.clone(),
        file: row.file.clone(),
        line: row.line,
        module: row.module.clone(),
        ..part
    }
}

/// A function's code, as its back end has cut it up.
pub struct CodePieces<'a> {
    pub function: &'a Function,
    pub pieces: &'a [Piece],
    pub loops: &'a [Loop],
    pub source: &'a SourceLoops,
}
