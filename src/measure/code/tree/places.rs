//! Shares the run out among the places that a user would look at.
//!
//! A place is a loop of the user's source, the rest of a function, or a line of the user's Python with
//! all the library code beneath it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Own;
use super::nodes::{LEAST_SHARE, Total, python_row, share_of};
use super::paths::{Label, NodeId, Paths};
use super::shares::Shares;
use crate::measure::place::is_library_source;
use crate::profile::{Row, Site};

#[derive(Default)]
pub struct Places<'a> {
    /// By id, which copies of a function share.
    totals: BTreeMap<String, (Row, Total<'a>)>,
    /// By a library's function: the CPU seconds that each of the user's lines had it spend.
    callers: FxHashMap<usize, FxHashMap<Option<Site>, f64>>,
}

impl<'a> Places<'a> {
    pub fn add(
        &mut self,
        paths: &Paths,
        function: usize,
        source_loop: Option<usize>,
        own: &'a Own,
        ends: &[(NodeId, Shares)],
    ) {
        let layout = &paths.functions.all()[function];
        let users_loop = source_loop
            .map(|it| &layout.loops[it])
            .filter(|it| it.is_users);
        let native = users_loop.map_or(&layout.row, |it| &it.row);
        let stands_alone = layout.is_generated || layout.is_users && layout.row.file.is_some();
        let mut by_place = BTreeMap::<_, (Row, Shares)>::new();
        for (end, shares) in ends {
            let line = users_python_line(paths, *end).filter(|_| !stands_alone);
            let row = line.unwrap_or_else(|| native.clone());
            let new = (row, Shares::default());
            by_place
                .entry(new.0.id.clone())
                .or_insert(new)
                .1
                .add(shares);
            if !layout.is_users {
                let callers = self.callers.entry(function).or_default();
                let seconds = shares.time * own.row.cpu_seconds.unwrap_or(1e-9);
                *callers.entry(users_call(paths, *end)).or_default() += seconds;
            }
        }
        for (id, (row, shares)) in by_place {
            let new = (row, Total::default());
            self.totals.entry(id).or_insert(new).1.add(own, &shares);
        }
    }

    /// The places, longest first, and the main caller of each function of a library.
    pub fn finish(self, paths: &Paths, total: &Row) -> (Vec<Row>, BTreeMap<String, Site>) {
        let main_caller = |(function, sites): (usize, FxHashMap<Option<Site>, f64>)| {
            let (site, _) = sites.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some((paths.functions.all()[function].row.id.clone(), site?))
        };
        let callers: BTreeMap<_, _> = self.callers.into_iter().filter_map(main_caller).collect();
        let row = |(named, sum): &(Row, Total)| Row {
            calls: named.calls,
            iterations: named.iterations,
            caller: callers.get(&named.id).cloned().map(Box::new),
            ..sum.row(named, total)
        };
        let rows = self.totals.values().map(row);
        let mut rows = Vec::from_iter(rows.filter(|it| share_of(it, total) >= LEAST_SHARE));
        rows.sort_by(Row::longest_first);
        (rows, callers)
    }
}

fn users_python_line(paths: &Paths, node: NodeId) -> Option<Row> {
    paths
        .ancestry(Some(node))
        .find_map(|it| match &paths.nodes[it].1 {
            Label::Python(line) if !is_library_source(&line.file) => Some(python_row(line)),
            _ => None,
        })
}

/// The innermost place in the user's code that led to a node.
fn users_call(paths: &Paths, node: NodeId) -> Option<Site> {
    let site = |row: &Row| Site {
        name: row.name.clone(),
        file: row.file.clone(),
        line: row.line,
    };
    paths.ancestry(Some(node)).find_map(|it| {
        (paths.called_at(it).cloned()).or_else(|| match paths.nodes[it].1 {
            Label::Python(ref line) if !is_library_source(&line.file) => {
                Some(site(&python_row(line)))
            }
            Label::Function(number) => {
                let layout = &paths.functions.all()[number];
                layout.is_users.then(|| site(&layout.row))
            }
            _ => None,
        })
    })
}
