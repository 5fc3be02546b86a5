//! The tree of regions, functions and loops, as a table.

use super::cells::Cells;
use super::grid::{Align, Column, grid};
use super::{Style, number};
use crate::model::{Interval, judge};
use crate::profile::{Node, Profile, Row};

/// A node with less of the run's time is left to the JSON.
const LEAST_SHARE: f64 = 0.005;
const MOST_INDENTS: usize = 16;

pub fn tree(profile: &Profile, style: &Style) -> Result<String, String> {
    if profile.tree.is_empty() {
        return Err("this profile has no tree. `rprof run --backend counters` records one".into());
    }
    let least = LEAST_SHARE * profile.total.seconds.value().unwrap_or(0.0);
    // `None` for a node that is not shown.
    let mut depths = Vec::<Option<usize>>::new();
    for node in &profile.tree {
        let depth = node
            .parent
            .map_or(Some(0), |it| Some((*depths.get(it)?)? + 1));
        depths.push(depth.filter(|_| node.row.seconds.value().is_none_or(|it| it >= least)));
    }
    let shown = profile.tree.iter().zip(depths);
    let (nodes, rows): (Vec<_>, Vec<_>) = shown
        .filter_map(|(it, depth)| Some((it, labelled(it, depth?))))
        .unzip();

    let cells = Cells::new(style);
    let column = |title, cell: &dyn Fn(&Node) -> String| Column {
        title,
        align: Align::Right,
        cells: nodes.iter().map(|node| cell(node)).collect(),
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
    let table = grid("tree", &Vec::from_iter(&rows), columns, style);
    Ok(table
        + &cells
            .key()
            .map(|key| format!("\n{key}\n"))
            .unwrap_or_default())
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
