//! Which rows a page has, and how they are joined.

use std::collections::HashMap;
use std::ptr::from_ref;

use serde::Serialize;

use super::content::Page;
use super::rows::Item;
use crate::profile::{Node, Profile, Row};
use crate::report::label::Label;
use crate::report::places::labelled;
use crate::report::{Selection, lookup};

/// Functions and loops have the shorter ones.
const MOST_PLACES: usize = 1000;

/// Its row, its parent's index among the nodes, its seconds and its FLOPs.
#[derive(Serialize)]
pub struct TreeNode(usize, Option<usize>, f32, f32);

/// The rows of the table, kind by kind.
pub fn listed<'a>(
    page: &Page,
    profile: &'a Profile,
    places: &'a [Row],
    selection: &Selection,
) -> Vec<Item<'a>> {
    let top = selection.top.unwrap_or(usize::MAX);
    let chosen = |rows: &'a [Row]| {
        let mut rows = Vec::from_iter(rows.iter().filter(|row| selection.admits(row)));
        if !page.is_study {
            rows.sort_by(|a, b| a.longest_first(b));
            rows.truncate(top);
        }
        rows
    };
    let mut items = Vec::new();
    let mut add = |kind, rows: Vec<&'a Row>, label: fn(&[&Row]) -> Vec<Label>| {
        let labels = label(&rows);
        items.extend(rows.into_iter().zip(labels).map(|it| Item::new(kind, it)));
    };
    let regions = chosen(&profile.regions);
    if !page.is_study || regions.is_empty() {
        add("total", vec![&profile.total], Label::of_regions);
    }
    add("region", regions, Label::of_regions);
    add("function", chosen(&profile.functions), Label::of_code);
    add("loop", chosen(&profile.loops), Label::of_code);
    let places = labelled(places)
        .into_iter()
        .filter(|it| selection.admits(it.0));
    items.extend(
        places
            .take(top.min(MOST_PLACES))
            .map(|it| Item::new("place", it)),
    );
    items
}

/// Adds a row for each node. A filter would tear the tree apart, so a filtered page has none.
pub fn tree<'a>(
    profile: &'a Profile,
    selection: &Selection,
    items: &mut Vec<Item<'a>>,
) -> Vec<TreeNode> {
    let nodes = profile.tree.iter().filter(|_| selection.filter.is_none());
    let add = |(index, node): (usize, &'a Node)| {
        let row = &node.row;
        let label = match node.kind.as_str() {
            "region" => Label::of_regions(&[row]),
            _ => Label::of_code(&[row]),
        };
        let kinds = ["region", "function", "loop", "python"];
        let kind = kinds
            .into_iter()
            .find(|it| *it == node.kind)
            .unwrap_or("node");
        items.extend(label.into_iter().map(|label| Item {
            is_node: true,
            ..Item::new(kind, (row, label))
        }));
        TreeNode(
            items.len() - 1,
            node.parent.filter(|&parent| parent < index),
            row.seconds.value().unwrap_or(0.0).max(0.0) as f32,
            row.flops.value().unwrap_or(0) as f32,
        )
    };
    nodes.enumerate().map(add).collect()
}

fn indices(items: &[Item]) -> HashMap<*const Row, usize> {
    items
        .iter()
        .map(|item| from_ref(item.row))
        .zip(0..)
        .collect()
}

pub fn paths(profile: &Profile, items: &[Item]) -> Vec<Vec<usize>> {
    if profile.paths.is_empty() {
        return Vec::new();
    }
    let indices = indices(items);
    let of_path = |path: Vec<&Row>| {
        path.into_iter()
            .filter_map(|row| indices.get(&from_ref(row)).copied())
            .collect()
    };
    profile.rows_on_paths().into_iter().map(of_path).collect()
}

/// Adds the old run's state of each row, and returns the paths from those to the new.
pub fn add_earlier<'a>(pairs: &[(&'a Row, &Row)], items: &mut Vec<Item<'a>>) -> Vec<Vec<usize>> {
    let indices = indices(items);
    let mut paths = Vec::new();
    for &(old, new) in pairs {
        if let Some(&index) = indices.get(&from_ref(new)) {
            items[index].earlier = Some(old);
            paths.push(vec![items.len(), index]);
            items.push(Item::new("earlier", (old, items[index].label.clone())));
        }
    }
    paths
}

/// The row that is chosen when the page opens.
pub fn first(page: &Page, profile: &Profile, selection: &Selection, items: &[Item]) -> usize {
    let find = |test: &dyn Fn(&Item) -> bool| items.iter().position(|it| !it.is_node && test(it));
    let explained = || {
        let row = lookup::find(profile, selection.explain.as_ref()?).ok()?;
        find(&|it| *it.row == *row)
    };
    let named = |id: &String| find(&|it| it.kind == "region" && it.row.id == *id);
    let kinds = ["region", "place", "function"];
    let has_dot = |item: &Item| item.row.flops.value() > Some(0);
    explained()
        .or_else(|| named(page.first.as_ref()?))
        .or_else(|| named(profile.paths.first()?.last()?))
        .or_else(|| {
            let longest = |kind: &&str| {
                find(&|it| it.kind == *kind && has_dot(it)).or_else(|| find(&|it| it.kind == *kind))
            };
            kinds.iter().find_map(longest)
        })
        .unwrap_or(0)
}
