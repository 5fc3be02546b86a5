//! Adds up what is beneath each node, and keeps the nodes that matter.

use std::collections::HashMap;

use rprof_stacks::PythonLine;
use rustc_hash::FxHashMap;

use super::Own;
use super::paths::{Label, NodeId, Paths};
use super::shares::Shares;
use crate::measure::place::is_library_source;
use crate::profile::{Node, Row, Sum};

/// A node with less of the run's time and FLOPs stays a part of its parent.
pub const LEAST_SHARE: f64 = 0.001;
/// If there are more, the least are left out too.
const MOST_NODES: usize = 2000;
/// One with less has no detail.
const DETAILED_SHARE: f64 = 0.01;

/// The figures of several pieces of code.
#[derive(Clone, Default)]
pub struct Total<'a> {
    sum: Sum<'a>,
    wall_seconds: f64,
    threads: u64,
}

impl<'a> Total<'a> {
    pub fn add(&mut self, own: &'a Own, shares: &Shares) {
        self.sum.add(&own.row, shares.portion());
        self.wall_seconds += shares.time * own.wall_seconds;
        self.threads |= shares.threads;
    }

    /// Threads that are in different code at once would each add their time. It is at least the
    /// code's share of the elapsed time, and at least the mean of its threads' own.
    pub fn row(&self, named: &Row, total: &Row) -> Row {
        let mut row = self.sum.row(named);
        if let Some((seconds, cpu)) = row.seconds.value().zip(row.cpu_seconds) {
            let each = cpu / f64::from(self.threads.count_ones().max(1));
            let seconds = seconds.min(self.wall_seconds.max(each));
            row.seconds.set_value(Some(seconds).filter(|&it| it > 0.0));
            // What is wrong with the whole run's time is wrong with every part's.
            let errors = row.seconds.error().into_iter().chain(total.seconds.error());
            row.seconds.set_error(errors.reduce(f64::max));
            row.threads = row.threads.max(Some((cpu / seconds).round() as u32));
        }
        row
    }
}

/// The larger of a row's shares of the run's CPU time and FLOPs.
pub fn share_of(row: &Row, total: &Row) -> f64 {
    let flops = |row: &Row| row.flops.value().unwrap_or(0) as f64;
    let seconds = |row: &Row| row.cpu_seconds.unwrap_or(0.0);
    (flops(row) / flops(total).max(1.0)).max(seconds(row) / seconds(total))
}

pub fn python_row(line: &PythonLine) -> Row {
    Row {
        id: format!("{}:{}:{}", line.file, line.line, line.function),
        name: line.function.clone(),
        file: Some(line.file.clone()),
        line: Some(line.line),
        ..Row::default()
    }
}

#[derive(Default)]
pub struct Totals<'a>(Vec<Total<'a>>);

impl<'a> Totals<'a> {
    pub fn add(&mut self, paths: &Paths, own: &'a Own, ends: &[(NodeId, Shares)]) {
        self.0.resize_with(paths.nodes.len(), Total::default);
        // Summed first, since a node that has all of the code has no error from sampling.
        let mut by_node = FxHashMap::<_, Shares>::default();
        for (end, shares) in ends {
            (paths.ancestry(Some(*end))).for_each(|it| by_node.entry(it).or_default().add(shares));
        }
        (by_node.iter()).for_each(|(&node, shares)| self.0[node].add(own, shares));
    }

    pub fn nodes(&self, paths: &Paths, total: &Row, regions: &[Row]) -> Vec<Node> {
        let regions: HashMap<_, _> = regions.iter().map(|it| (it.name.as_str(), it)).collect();
        let mut uses = FxHashMap::<_, u32>::default();
        let used = paths
            .nodes
            .iter()
            .zip(&self.0)
            .filter(|it| !it.1.sum.is_empty());
        used.for_each(|(node, _)| *uses.entry(&node.1).or_default() += 1);

        let share = |own: &Total| share_of(&own.sum.row(&Row::default()), total);
        let shares = Vec::from_iter(self.0.iter().map(share));
        let mut ordered = shares.clone();
        ordered.sort_by(|a, b| b.total_cmp(a));
        let least = ordered
            .get(MOST_NODES)
            .map_or(LEAST_SHARE, |it| it.next_up().max(LEAST_SHARE));

        let (mut nodes, mut kept) = (Vec::new(), FxHashMap::default());
        for (id, ((parent, label), own)) in paths.nodes.iter().zip(&self.0).enumerate() {
            if shares[id] < least && !matches!(label, Label::Region(_))
                || own.sum.is_empty()
                || parent.is_some_and(|it| !kept.contains_key(&it))
            {
                continue;
            }
            let mut node = named(paths, label);
            let (counts, is_only) = ((node.row.calls, node.row.iterations), uses[label] == 1);
            node.row = match regions.get(node.row.name.as_str()) {
                Some(&region) if is_only && node.kind == "region" => region.clone(),
                _ => own.row(&node.row, total),
            };
            if is_only && node.kind != "region" {
                (node.row.calls, node.row.iterations) = counts;
            }
            node.row.detail.take_if(|_| shares[id] < DETAILED_SHARE);
            node.called_at = paths.called_at(id).cloned();
            node.parent = parent.map(|it| kept[&it]);
            kept.insert(id, nodes.len());
            nodes.push(node);
        }
        fit_into_parents(&mut nodes, total);
        let mut nodes = Node::in_order(nodes);
        Node::subtract_children(&mut nodes);
        nodes
    }
}

fn named(paths: &Paths, label: &Label) -> Node {
    let node = |kind: &str, row| Node {
        kind: kind.into(),
        row,
        ..Node::default()
    };
    let plain = |name: &str| Row {
        id: name.into(),
        name: name.into(),
        ..Row::default()
    };
    let layouts = paths.functions.all();
    match *label {
        Label::Region(ref name) => node("region", plain(name)),
        Label::Folded => node("function", plain("[folded callers]")),
        Label::Python(ref line) => Node {
            in_library: is_library_source(&line.file),
            ..node("python", python_row(line))
        },
        Label::Function(number) => Node {
            in_library: !layouts[number].is_users && layouts[number].loops.is_empty(),
            ..node("function", layouts[number].row.clone())
        },
        Label::Loop(function, number) => {
            let own = &layouts[function].loops[number];
            Node {
                inlined: own.inlined.clone(),
                compiled_loops: own.compiled.clone(),
                ..node("loop", own.row.clone())
            }
        }
    }
}

/// A region is timed by a clock and what is in it by samples, and each sum is rounded by itself.
fn fit_into_parents(nodes: &mut [Node], total: &Row) {
    let mut children = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        node.parent
            .into_iter()
            .for_each(|it| children[it].push(index));
    }
    for (parent, children) in children.iter().enumerate() {
        let limits = &nodes[parent].row;
        let (cpu, mut flops) = (limits.cpu_seconds, limits.flops.value());
        let longest = limits.seconds.value().or(total.seconds.value());
        let sum: f64 = children
            .iter()
            .filter_map(|&it| nodes[it].row.cpu_seconds)
            .sum();
        // A hair less, so that the sum stays within it in any order.
        let scale = cpu.map_or(1.0, |it| (it / sum * (1.0 - 1e-12)).min(1.0));
        for &child in children {
            let row = &mut nodes[child].row;
            row.cpu_seconds = row.cpu_seconds.map(|it| it * scale);
            row.seconds = row
                .seconds
                .map(|it| (it * scale).min(longest.unwrap_or(it)));
            if let Some(left) = &mut flops {
                row.flops = row.flops.map(|it| it.min(*left));
                *left -= row.flops.value().unwrap_or(0);
            }
        }
    }
}
