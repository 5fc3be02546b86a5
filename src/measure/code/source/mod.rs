//! Finds the loops of the source that a function's compiled loops stand for.
//!
//! A compiler makes several loops of one, and may give the branch that closes each any line of the body.

mod text;
mod trips;

use rprof_translator::{Class, Effect, Outline};
use text::Extent;
pub use text::Sources;
pub use trips::flops_per_trip;

use super::flow::Loop;
use super::pieces::Piece;
use crate::measure::place::is_library_source;
use crate::measure::symbols::Symbols;
use crate::profile::Site;

/// The lines of this many instructions say which statement a loop is.
const MOST_LOOKED_UP: usize = 32;

pub struct SourceLoop {
    pub parent: Option<usize>,
    /// The functions that it is in, outermost first, as far as the user's own source goes. The last
    /// has the line of its `for` or `DO`. Empty without debug information.
    pub sites: Vec<Site>,
    /// The library's functions that it is in beyond those.
    pub in_library: Vec<Site>,
    last_line: u32,
    /// The numbers of its compiled loops.
    pub compiled: Vec<usize>,
}

impl SourceLoop {
    pub fn hash(&self, sources: &Sources) -> Option<u32> {
        let site = self.sites.last()?;
        sources
            .text_of(site.file.as_ref()?)
            .hash(site.line?..=self.last_line)
    }
}

#[derive(Default)]
pub struct SourceLoops {
    /// Each comes after its parent.
    pub loops: Vec<SourceLoop>,
    pub of_compiled: Vec<usize>,
    /// The innermost that each piece is in.
    pub of_piece: Vec<Option<usize>>,
}

/// What is needed to look up a function's lines.
pub struct Lines<'a> {
    pub symbols: Option<&'a Symbols>,
    pub sources: &'a Sources,
}

impl Lines<'_> {
    fn sites(&self, offset: u64) -> Vec<Site> {
        self.symbols
            .map(|it| it.sites_at(offset))
            .unwrap_or_default()
    }

    /// The offsets of the instructions that compute, store or call, which a compiler seldom moves to
    /// another statement.
    fn work_in(&self, piece: &Piece) -> impl Iterator<Item = u64> {
        let is_work = |it: &Effect| {
            matches!(it.class, Class::Arithmetic(_) | Class::Call)
                || it.access.is_some_and(|it| it.stores && !it.on_stack)
        };
        let decoded = self.symbols.into_iter().flat_map(|_| instructions(piece));
        decoded
            .filter(move |it| is_work(&it.1))
            .map(|it| it.0.range.start)
    }
}

fn instructions(
    piece: &Piece,
) -> impl Iterator<Item = (rprof_translator::Instruction, Effect)> + use<> {
    let outline = Outline::of(piece.range.start, &piece.bytes).map(|it| it.instructions);
    let effects = Effect::of_block(piece.range.start, &piece.bytes);
    outline.into_iter().flatten().zip(effects)
}

/// The line of `sites` in the same call of the same function as the last of `within`.
fn line_within(sites: &[Site], within: &[Site]) -> Option<u32> {
    let (last, callers) = within.split_last()?;
    let own = sites.strip_prefix(callers)?.first()?;
    own.line.filter(|_| own.file == last.file)
}

impl SourceLoops {
    pub fn of(pieces: &[Piece], compiled: &[Loop], lines: &Lines) -> Self {
        let mut found = Self {
            loops: Vec::new(),
            of_compiled: vec![0; compiled.len()],
            of_piece: vec![None; pieces.len()],
        };
        let mut outer_first = Vec::from_iter(compiled.iter().enumerate());
        outer_first.sort_by_key(|it| std::cmp::Reverse(it.1.body.len()));
        for (number, own) in outer_first {
            let new = found.identify(own, pieces, lines);
            let index = found.find(&new).unwrap_or_else(|| {
                found.loops.push(new);
                found.loops.len() - 1
            });
            found.loops[index].compiled.push(number);
            found.of_compiled[number] = index;
            (own.body.iter()).for_each(|&node| found.of_piece[node] = Some(index));
        }
        found.add_peeled_iterations(pieces, lines);
        found
    }

    pub fn ancestry(&self, innermost: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(innermost, |&it| self.loops[it].parent)
    }

    fn find(&self, new: &SourceLoop) -> Option<usize> {
        new.sites.last()?.line?;
        let siblings = (0..self.loops.len()).filter(|&it| self.loops[it].parent == new.parent);
        (self.ancestry(new.parent).chain(siblings)).find(|&it| self.loops[it].sites == new.sites)
    }

    fn identify(&self, compiled: &Loop, pieces: &[Piece], lines: &Lines) -> SourceLoop {
        let parent = self.of_piece[compiled.head];
        let mut sites = lines.sites(pieces[compiled.latch].last_instruction);
        let is_users = |it: &Site| it.file.as_deref().is_some_and(|it| !is_library_source(it));
        let depth = sites.iter().rposition(is_users).map_or(1, |it| it + 1);
        let mut in_library = sites.split_off(depth.min(sites.len()));
        let work = (compiled.own_nodes.iter()).flat_map(|&it| lines.work_in(&pieces[it]));
        let work = Vec::from_iter(work);
        let work = work.iter().step_by(work.len() / MOST_LOOKED_UP + 1);
        let work = Vec::from_iter(work.map(|&it| lines.sites(it)));
        let mut last_line = sites.last().and_then(|it| it.line).unwrap_or(0);

        // A loop that a library made of one statement, as Eigen does, is named by that statement.
        let is_one_statement = !in_library.is_empty()
            && !work.is_empty()
            && work
                .iter()
                .all(|it| it.len() > depth && it.starts_with(&sites));
        // The innermost statement may be a short loop that was unrolled into the real one.
        let held = |(depth, extent): &(usize, Extent)| {
            let lines = work
                .iter()
                .filter_map(|it| line_within(it, &sites[..*depth]));
            (lines.filter(|it| extent.contains(it)).count()).min(work.len() - work.len() / 8)
        };
        let statements = (1..=sites.len())
            .filter(|_| !is_one_statement)
            .flat_map(|depth| {
                let around = self.statements_around(&sites[..depth], parent, lines);
                around.into_iter().flatten().map(move |it| (depth, it))
            });
        if let Some((depth, extent)) = statements.max_by_key(|it| (held(it), it.0, *it.1.start())) {
            sites.truncate(depth);
            (sites[depth - 1].line, last_line) = (Some(*extent.start()), *extent.end());
            in_library.clear();
        }
        SourceLoop {
            parent,
            sites,
            in_library,
            last_line,
            compiled: Vec::new(),
        }
    }

    /// The loop statements that hold the last of `sites`, and that no outer loop stands for. An array
    /// assignment is a loop that has none.
    fn statements_around(
        &self,
        sites: &[Site],
        parent: Option<usize>,
        lines: &Lines,
    ) -> Option<Vec<Extent>> {
        let own = sites.last()?;
        let (text, line) = (lines.sources.text_of(own.file.as_ref()?), own.line?);
        let outer = self.ancestry(parent).map(|it| &self.loops[it].sites);
        let taken = outer.filter_map(|it| line_within(it, sites)).max();
        let around = text
            .loops
            .iter()
            .filter(|it| it.contains(&line) && Some(*it.start()) > taken);
        Some(around.cloned().collect())
    }

    /// The first or last few iterations of a vectorised loop are often straight code around it.
    fn add_peeled_iterations(&mut self, pieces: &[Piece], lines: &Lines) {
        for (piece, own) in pieces.iter().zip(&mut self.of_piece) {
            let mut inner = (0..)
                .zip(&self.loops)
                .filter(|it| it.1.parent == *own)
                .peekable();
            let Some(sites) = inner
                .peek()
                .and_then(|_| Some(lines.sites(lines.work_in(piece).next()?)))
            else {
                continue;
            };
            let holds = |it: &SourceLoop| {
                let extent = it.sites.last()?.line?..=it.last_line;
                Some(extent.contains(&line_within(&sites, &it.sites)?))
            };
            if let Some((index, _)) = inner.find(|it| holds(it.1) == Some(true)) {
                *own = Some(index);
            }
        }
    }
}
