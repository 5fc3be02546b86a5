//! What the page's scripts read. `page/data.js` has the same types.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ptr::from_ref;

use serde::Serialize;

use super::details::Details;
use super::rows::{self, Item, Line};
use super::source::Sources;
use super::{Page, STYLE};
use crate::model::Analyst;
use crate::profile::{Level, Machine, Profile, Row};
use crate::report::cells::Cells;
use crate::report::label::Label;
use crate::report::parallel::in_parts;
use crate::report::places::labelled;
use crate::report::plot::Curves;
use crate::report::{Selection, inert, lookup, number};

/// The longest rows of each kind come with their analysis and source lines, which take a few kB each.
const MOST_DETAILED: usize = 300;

/// Functions and loops have the shorter ones.
const MOST_PLACES: usize = 1000;

#[derive(Serialize)]
struct Data<'a> {
    columns: &'static [&'static str],
    rows: Vec<Line>,
    /// Source files and modules.
    files: Vec<String>,
    /// By index into `rows`, as are `paths` and `first`.
    details: BTreeMap<usize, Details>,
    paths: Vec<Vec<usize>>,
    first: usize,
    view: usize,
    /// By thread count.
    roofs: BTreeMap<u32, Vec<Limit>>,
    tree: Vec<TreeNode>,
    curves: Option<&'a Curves>,
}

/// Its row, its parent's index among the nodes, its seconds and its FLOPs.
#[derive(Serialize)]
struct TreeNode(usize, Option<usize>, f32, f32);

/// A roof, a ceiling or a wall.
#[derive(Serialize)]
pub struct Limit {
    /// `compute` or a level.
    pub roof: &'static str,
    pub name: String,
    /// GFLOP/s or GB/s; of a wall, FLOPs a byte.
    pub rate: Option<f64>,
    /// The rate, with its unit.
    pub text: String,
    pub evidence: String,
}

pub fn json(
    page: &Page,
    profile: &Profile,
    places: &[Row],
    selection: &Selection,
) -> serde_json::Result<String> {
    let mut items = listed(page, profile, places, selection);
    let tree = tree(profile, selection, &mut items);
    let paths = match page.pairs.is_empty() {
        true => paths(profile, &items),
        false => add_earlier(&page.pairs, &mut items),
    };
    let mut files = HashMap::new();
    for item in &mut items {
        let (path, next) = (
            item.row.file.as_ref().or(item.row.module.as_ref()),
            files.len(),
        );
        item.file = path.map(|path| *files.entry(path).or_insert(next));
    }
    let files: BTreeMap<_, _> = files
        .into_iter()
        .map(|(path, index)| (index, inert(path)))
        .collect();

    let analyst = Analyst::new(profile);
    let first = first(page, profile, selection, &items);
    let details = details(&items, first, profile, &analyst);
    let lines = in_parts(&mut items, |part| {
        let cells = Cells::new(STYLE);
        let line = |item: &Item| Line::new(item, &analyst.analyse(item.row), profile, page, &cells);
        Vec::from_iter(part.iter().map(line))
    });
    let rows: Vec<_> = lines.into_iter().flatten().collect();
    let probed = profile.machine.compute.iter().map(|it| it.threads);
    let threads: BTreeSet<_> = rows.iter().map(Line::threads).chain(probed).collect();
    serde_json::to_string(&Data {
        columns: rows::columns(page),
        rows,
        files: files.into_values().collect(),
        details,
        paths,
        first,
        view: selection.view.unwrap_or_default() as usize,
        roofs: (threads.into_iter())
            .map(|it| (it, roofs(&profile.machine, it)))
            .collect(),
        tree,
        curves: page.curves.as_ref(),
    })
}

/// The rows of the table, kind by kind.
fn listed<'a>(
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
fn tree<'a>(
    profile: &'a Profile,
    selection: &Selection,
    items: &mut Vec<Item<'a>>,
) -> Vec<TreeNode> {
    let nodes = profile.tree.iter().filter(|_| selection.filter.is_none());
    let add = |(index, node): (usize, &'a crate::profile::Node)| {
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

fn paths(profile: &Profile, items: &[Item]) -> Vec<Vec<usize>> {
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
fn add_earlier<'a>(pairs: &[(&'a Row, &Row)], items: &mut Vec<Item<'a>>) -> Vec<Vec<usize>> {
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
fn first(page: &Page, profile: &Profile, selection: &Selection, items: &[Item]) -> usize {
    let find = |test: &dyn Fn(&Item) -> bool| items.iter().position(|it| !it.is_node && test(it));
    let explained = || {
        let row = lookup::find(profile, selection.explain.as_ref()?).ok()?;
        find(&|it| *it.row == *row)
    };
    let named = |id: &String| find(&|it| it.kind == "region" && it.row.id == *id);
    explained()
        .or_else(|| named(page.first.as_ref()?))
        .or_else(|| named(profile.paths.first()?.last()?))
        .or_else(|| {
            ["region", "place", "function"]
                .iter()
                .find_map(|kind| find(&|it| it.kind == *kind))
        })
        .unwrap_or(0)
}

fn details(
    items: &[Item],
    first: usize,
    profile: &Profile,
    analyst: &Analyst,
) -> BTreeMap<usize, Details> {
    let mut kinds = BTreeMap::<_, Vec<usize>>::new();
    for (index, item) in items.iter().enumerate().filter(|it| it.1.kind != "earlier") {
        let kind = if item.is_node { "node" } else { item.kind };
        kinds.entry(kind).or_default().push(index);
    }
    let mut indices = BTreeSet::from([first]);
    for mut rows in kinds.into_values() {
        rows.sort_by(|&a, &b| items[a].row.longest_first(items[b].row));
        indices.extend(rows.into_iter().take(MOST_DETAILED));
    }
    let (cells, mut sources) = (Cells::new(STYLE), Sources::new(profile.started_at));
    let of_row = |index: usize| {
        let row = items[index].row;
        (
            index,
            Details::new(row, analyst.analyse(row), profile, &cells, &mut sources),
        )
    };
    indices.into_iter().map(of_row).collect()
}

fn roofs(machine: &Machine, threads: u32) -> Vec<Limit> {
    let roof = |roof, name: &str, rate: Option<f64>, unit| {
        let text = format!("{} {unit}", number::plain(rate?));
        Some(Limit {
            roof,
            name: name.into(),
            rate,
            text,
            evidence: String::new(),
        })
    };
    let flats = ["f64", "f32", "f16", "bf16"].map(|name| {
        roof(
            "compute",
            name,
            machine.compute_roof(name, threads),
            "GFLOP/s",
        )
    });
    let slopes = Level::ALL
        .map(Level::name)
        .map(|name| roof(name, name, machine.bandwidth_roof(name, threads), "GB/s"));
    flats.into_iter().chain(slopes).flatten().collect()
}
