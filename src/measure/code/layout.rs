//! Describes a function for the tree: whose code it is, and which source loop each part is in.

use std::collections::BTreeMap;
use std::path::Path;

use super::flow::Loop;
use super::module_rows::{CodePieces, ModuleRows};
use super::pieces::Piece;
use super::source::{Lines, SourceLoop, SourceLoops, flops_per_trip};
use super::tree::{Layout, LoopName, Own, RegionShare};
use crate::measure::place::{Module, is_library_source};
use crate::measure::sampling::Hit;
use crate::measure::stacks::OUTER_LEVELS;
use crate::profile::detail::Part;
use crate::profile::{Row, Site};

fn is_users(site: &Site) -> bool {
    site.file
        .as_deref()
        .is_some_and(|it| !is_library_source(it))
}

impl ModuleRows<'_> {
    pub fn source_loops(&self, pieces: &[Piece], loops: &[Loop]) -> SourceLoops {
        let lines = Lines {
            symbols: self.with_lines.then_some(&self.symbols),
            sources: &self.context.sources,
        };
        SourceLoops::of(pieces, loops, &lines)
    }

    /// It has no figures yet. `row` and `loop_rows` are the flat rows.
    pub fn layout(&self, cut: &CodePieces, row: &Row, loop_rows: &[Row]) -> Layout {
        let is_generated =
            matches!(self.module, Module::Generated(_)) && cut.function.symbol.is_some();
        let may_be_users = !self.is_installed;
        let is_users_function = may_be_users
            && match &row.file {
                Some(file) => !is_library_source(file),
                None => !self.module.is_library() && !self.has_lines(),
            };
        let call_site = |&offset: &u64| {
            let sites = self.symbols.sites_at(offset);
            Some((offset, sites.into_iter().rfind(is_users)?))
        };
        let calls = self.callers.range(cut.function.range.clone());
        let calls = calls.filter(|_| may_be_users && self.with_lines);
        let loops = cut
            .source
            .loops
            .iter()
            .map(|it| self.loop_name(it, row, loop_rows));
        let mut loops = Vec::from_iter(loops);
        // A library's own loops would only split up what it calls.
        if !(is_users_function
            || is_generated
            || may_be_users && loops.iter().any(|it| it.is_users))
        {
            loops.clear();
        }
        let pieces = cut
            .pieces
            .iter()
            .zip(&cut.source.of_piece)
            .filter(|_| !loops.is_empty());
        Layout {
            range: cut.function.range.clone(),
            row: Row {
                calls: row.calls,
                ..row.name_alone()
            },
            is_users: is_users_function,
            is_start_up: self.is_start_up(row),
            is_generated,
            loop_from: pieces
                .map(|(piece, own)| (piece.range.start, *own))
                .collect(),
            loops,
            call_sites: calls.filter_map(call_site).collect(),
            own: BTreeMap::new(),
        }
    }

    /// In a static program only their names tell the C library's functions.
    fn is_start_up(&self, function: &Row) -> bool {
        const MODULES: [&str; 4] = ["libc.so", "libc-", "libpthread", "ld-"];
        const FUNCTIONS: [&str; 5] = ["_start", "__libc_start", "start_thread", "__clone", "clone"];
        MODULES.iter().any(|it| self.short_name().starts_with(it))
            || function.file.is_none() && FUNCTIONS.iter().any(|it| function.name.starts_with(it))
    }

    fn has_lines(&self) -> bool {
        self.with_lines && self.symbols.has_debug_information()
    }

    fn loop_name(&self, own: &SourceLoop, function: &Row, loop_rows: &[Row]) -> LoopName {
        let compiled = || own.compiled.iter().map(|&it| &loop_rows[it]);
        let mut row = loop_rows[own.compiled[0]].name_alone();
        if let Some((file, line)) = row.file.as_ref().zip(row.line) {
            let file = Path::new(file).file_name().unwrap_or_default().display();
            row.id = format!("{}@{file}:{line}", function.id);
        }
        let is_inlined = own.sites.len() + own.in_library.len() > 1;
        let sites = own.sites.iter().chain(&own.in_library);
        LoopName {
            parent: own.parent,
            row,
            inlined: sites.filter(|_| is_inlined).cloned().collect(),
            compiled: compiled().map(|it| it.id.clone()).collect(),
            is_users: own.sites.last().is_some_and(is_users),
        }
    }

    /// Gives each source loop, and the rest of the function, what its pieces did.
    pub fn add_own_figures(
        &self,
        layout: &mut Layout,
        cut: &CodePieces,
        whole: &Row,
        loop_rows: &[Row],
    ) {
        let mut by_loop = BTreeMap::<_, Vec<&Piece>>::new();
        for piece in cut.pieces {
            by_loop
                .entry(layout.loop_at(piece.range.start))
                .or_default()
                .push(piece);
        }
        let parts = |row: &Row| row.detail.clone().unwrap_or_default().parts;
        for (own, pieces) in by_loop {
            let mut hit = Hit::default();
            pieces.iter().for_each(|it| hit += self.hit(&it.range));
            let mut row = self.figures(pieces.iter().copied(), hit, None);
            let parts: Vec<Part> = match own {
                Some(own) => {
                    let compiled = &cut.source.loops[own].compiled;
                    let counts = &mut layout.loops[own].row;
                    (counts.calls, counts.iterations) =
                        self.entries_and_trips(cut, compiled, loop_rows, &row);
                    compiled
                        .iter()
                        .flat_map(|&it| parts(&loop_rows[it]))
                        .collect()
                }
                None if layout.loops.is_empty() => parts(whole),
                None => {
                    let of_loops = Vec::from_iter(loop_rows.iter().flat_map(parts));
                    let mut rest = parts(whole);
                    rest.iter_mut().for_each(|it| it.listing.clear());
                    rest.retain(|it| !of_loops.contains(it));
                    rest
                }
            };
            super::details::attach(&mut row, parts);
            let figures = Own {
                wall_seconds: hit.wall_share() * row.cpu_seconds.unwrap_or(0.0),
                by_region: self.by_region(&pieces),
                row,
            };
            layout.own.insert(own, figures);
        }
    }

    /// The source's, where they can be worked out.
    fn entries_and_trips(
        &self,
        cut: &CodePieces,
        compiled: &[usize],
        loop_rows: &[Row],
        joined: &Row,
    ) -> (Option<u64>, Option<u64>) {
        let Some(&main) = compiled
            .iter()
            .max_by_key(|&&it| loop_rows[it].instructions.value())
        else {
            return (None, None);
        };
        let (body, row) = (&cut.loops[main].body, &loop_rows[main]);
        let is_scalar = row.flops_by_width.keys().all(|it| it == "scalar");
        let trips = match body.len() {
            1 if self.with_lines => {
                flops_per_trip(&cut.pieces[cut.loops[main].head], &self.symbols)
                    .zip(joined.flops.value())
                    .map(|(each, flops)| (flops as f64 / each).round() as u64)
            }
            1 => None,
            _ => row.iterations.filter(|_| compiled.len() == 1 && is_scalar),
        };
        // Copies for different cases are entered in turn, and a remainder after its vector loop.
        let is_whole = |&it: &usize| {
            it == main
                || loop_rows[it].calls <= row.calls
                    && loop_rows[it].iterations
                        <= loop_rows[it].calls.map(|it| it.saturating_mul(64))
        };
        (row.calls.filter(|_| compiled.iter().all(is_whole)), trips)
    }

    fn by_region(&self, pieces: &[&Piece]) -> Vec<RegionShare> {
        let has_flops = pieces.iter().any(|it| it.work.total().total_flops() > 0);
        let mut sums = BTreeMap::<_, [f64; 1 + OUTER_LEVELS]>::new();
        for piece in pieces {
            let cost = piece.work.total();
            let work = if has_flops {
                cost.total_flops()
            } else {
                cost.instructions
            };
            let each = work as f64 / piece.executions.max(1) as f64;
            for (start, share) in &piece.blocks {
                for count in &self.blocks[start].by_region {
                    let [work, traffic @ ..] = sums.entry(&count.regions).or_default();
                    *work += each * count.executions as f64;
                    (0..)
                        .zip(traffic)
                        .for_each(|(level, it)| *it += share * count.traffic.seen_bytes(level));
                }
            }
        }
        let all: [f64; 1 + OUTER_LEVELS] =
            std::array::from_fn(|it| sums.values().map(|own| own[it]).sum());
        let share = |own: [f64; 1 + OUTER_LEVELS], index: usize| match all[index] > 0.0 {
            true => own[index] / all[index],
            false => own[0] / all[0].max(1.0),
        };
        let region = |(&regions, &own): (&&std::sync::Arc<[String]>, _)| RegionShare {
            regions: regions.clone(),
            work: share(own, 0),
            time: None,
            traffic: std::array::from_fn(|level| share(own, 1 + level)),
        };
        sums.iter().map(region).collect()
    }
}
