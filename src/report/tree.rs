//! The tree of regions, functions, loops and lines of Python, and the ways into one of them, as tables.

use super::cells::Cells;
use super::grid::{Align, Column, grid};
use super::{Style, number};
use crate::model::{Interval, judge};
use crate::profile::{Node, Profile, Row};

/// A node with less of the run's time and FLOPs is left to the JSON.
const LEAST_SHARE: f64 = 0.01;
const MOST_INDENTS: usize = 16;

pub fn nodes(profile: &Profile) -> Result<&[Node], String> {
    let why = "this profile has no tree. `rprof run` and `rprof attach` record one";
    (Some(&profile.tree[..]).filter(|it| !it.is_empty())).ok_or_else(|| why.into())
}

/// A file may name any parent, but only an earlier node is one.
pub fn parent(nodes: &[Node], index: usize) -> Option<usize> {
    nodes[index].parent.filter(|&it| it < index)
}

fn seconds(row: &Row) -> f64 {
    row.seconds.value().unwrap_or(0.0)
}

pub fn tree(profile: &Profile, style: &Style) -> Result<String, String> {
    let (nodes, total) = (nodes(profile)?, &profile.total);
    let flops = |row: &Row| row.flops.value().unwrap_or(0) as f64;
    let matters = |row: &Row| {
        seconds(row) >= LEAST_SHARE * seconds(total) || flops(row) > LEAST_SHARE * flops(total)
    };
    // The depth of each node's children, or `None` if they are not shown.
    let (mut depths, mut shown) = (Vec::<Option<usize>>::new(), Vec::new());
    for (index, node) in nodes.iter().enumerate() {
        let depth = parent(nodes, index).map_or(Some(0), |it| depths[it]);
        let depth = depth.filter(|_| matters(&node.row));
        // Of a library, only the way in and what works itself are shown.
        let is_way_in = parent(nodes, index).is_none_or(|it| {
            let (caller, is_named) = (&nodes[it], !node.row.name.contains("+0x"));
            !caller.in_library || is_named && caller.row.module != node.row.module
        });
        let works = node.self_seconds.unwrap_or(0.0) >= LEAST_SHARE * seconds(total);
        let is_shown = !node.in_library || is_way_in || works;
        shown.extend(
            depth
                .filter(|_| is_shown)
                .map(|it| (node, labelled(node, it))),
        );
        depths.push(depth.map(|it| it + usize::from(is_shown)));
    }
    Ok(table("tree", &shown, profile, style))
}

/// Each node called `name`, and beneath it the functions and lines that led there.
pub fn callers(profile: &Profile, name: &str, style: &Style) -> Result<String, String> {
    let nodes = nodes(profile)?;
    let place = |row: &Row| {
        let file = row.file.as_deref()?.rsplit('/').next()?;
        Some(format!("{file}:{}", row.line?))
    };
    let is_exactly = |it: &Node| {
        it.row.name == name && it.kind != "loop"
            || it.row.id == name
            || place(&it.row).as_deref() == Some(name)
    };
    let has_exact = nodes.iter().any(is_exactly);
    let is_wanted = |it: &Node| match has_exact {
        true => is_exactly(it),
        false => it.kind != "loop" && it.row.name.contains(name),
    };
    let mut wanted = Vec::from_iter((0..nodes.len()).filter(|&it| is_wanted(&nodes[it])));
    wanted.sort_by(|&a, &b| nodes[a].row.longest_first(&nodes[b].row));
    let (mut shown, blank) = (Vec::new(), Node::default());
    for index in wanted {
        shown.push((&nodes[index], labelled(&nodes[index], 0)));
        let (mut site, mut depth) = (nodes[index].called_at.as_ref(), 1);
        for caller in std::iter::successors(parent(nodes, index), |&it| parent(nodes, it)) {
            let caller = &nodes[caller];
            if caller.kind != "loop" && !(caller.in_library && caller.row.name.contains("+0x")) {
                let mut row = labelled(caller, depth).name_alone();
                if let Some(site) = site {
                    (row.file, row.line) = (site.file.clone(), site.line);
                }
                shown.push((&blank, row));
                (site, depth) = (caller.called_at.as_ref(), depth + 1);
            }
        }
    }
    match shown.is_empty() {
        true => Err(format!(
            "nothing in the tree is called {name:?}. `--tree` lists it"
        )),
        false => Ok(table("row, and its callers", &shown, profile, style)),
    }
}

fn table(title: &'static str, shown: &[(&Node, Row)], profile: &Profile, style: &Style) -> String {
    let cells = Cells::new(style);
    let column = |title, cell: &dyn Fn(&Node) -> String| {
        let cell = |it: &(&Node, Row)| match it.0.kind.is_empty() {
            true => String::new(),
            false => cell(it.0),
        };
        Column {
            title,
            align: Align::Right,
            cells: shown.iter().map(cell).collect(),
        }
    };
    let columns = vec![
        column("time", &|it| {
            cells.figure(Interval::seconds(&it.row), number::seconds)
        }),
        column("self", &|it| {
            it.self_seconds.map(number::seconds).unwrap_or_default()
        }),
        column("FLOPs", &|it| {
            cells.figure(Interval::flops(&it.row), number::count)
        }),
        column("GFLOP/s", &|it| {
            cells.rate(&it.row, &judge(&it.row, &profile.machine))
        }),
    ];
    let table = grid(
        title,
        &Vec::from_iter(shown.iter().map(|it| &it.1)),
        columns,
        style,
    );
    table
        + &cells
            .key()
            .map(|key| format!("\n{key}\n"))
            .unwrap_or_default()
}

fn labelled(node: &Node, depth: usize) -> Row {
    let name = match (node.kind.as_str(), node.row.line) {
        ("loop", Some(_)) => "loop",
        _ => &node.row.name,
    };
    Row {
        name: ". ".repeat(depth.min(MOST_INDENTS)) + name,
        ..node.row.clone()
    }
}
