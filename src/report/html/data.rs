//! What the page's scripts read. `page/data.js` has the same types.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::content::{Page, STYLE};
use super::details::{Details, Limit};
use super::items::{TreeNode, add_earlier, first, listed, paths, tree};
use super::rows::{self, Item, Line};
use super::source::Sources;
use crate::model::Analyser;
use crate::parallel::in_parts;
use crate::profile::{Level, Machine, Profile, Row};
use crate::report::cells::Cells;
use crate::report::plot::Curves;
use crate::report::{Selection, number, printable};

/// The longest rows of each kind come with their analysis and source lines, which take a few kB each.
const MOST_DETAILED: usize = 300;

/// All but the `rows`, which are written in parallel.
#[derive(Serialize)]
struct Data<'a> {
    columns: &'static [&'static str],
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
        .map(|(path, index)| (index, printable(path)))
        .collect();

    let analyser = Analyser::new(profile);
    let first = first(page, profile, selection, &items);
    let details = details(&items, first, profile, &analyser);
    let parts = in_parts(&mut items, |part| lines(part, page, profile, &analyser));
    let (rows, threads): (Vec<_>, Vec<_>) = parts.into_iter().collect::<serde_json::Result<_>>()?;
    let probed = profile.machine.compute.iter().map(|it| it.threads);
    let threads: BTreeSet<_> = threads.into_iter().flatten().chain(probed).collect();
    let rest = serde_json::to_string(&Data {
        columns: rows::columns(page),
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
    })?;
    Ok(format!(
        "{{\"rows\":[{}],{}",
        rows.join(","),
        &in_script(&rest)[1..]
    ))
}

/// Without a `<`, nothing can end the script element.
fn in_script(json: &str) -> String {
    json.replace('<', "\\u003c")
}

/// The rows' JSON with commas between, and their thread counts.
fn lines(
    items: &[Item],
    page: &Page,
    profile: &Profile,
    analyser: &Analyser,
) -> serde_json::Result<(String, BTreeSet<u32>)> {
    let (cells, mut threads, mut lines) = (Cells::new(STYLE), BTreeSet::new(), Vec::new());
    for item in items {
        let analysis = analyser.analyse(item.row);
        threads.insert(analysis.verdict.threads);
        lines.push(serde_json::to_string(&Line::new(
            item, &analysis, profile, page, &cells,
        ))?);
    }
    Ok((in_script(&lines.join(",")), threads))
}

fn details(
    items: &[Item],
    first: usize,
    profile: &Profile,
    analyser: &Analyser,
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
            Details::new(row, analyser, profile, &cells, &mut sources),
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
