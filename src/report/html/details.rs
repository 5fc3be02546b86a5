//! What the page shows of the row that is chosen.

use std::collections::BTreeMap;

use serde::Serialize;

use super::content::STYLE;
use super::instructions::{Instructions, instructions};
use super::source::{Excerpt, Sources};
use crate::compare::Quantity;
use crate::model::{Advice, Analyser, Ceiling, Wall};
use crate::profile::{Profile, Row};
use crate::report::cells::Cells;
use crate::report::selection::Judged;
use crate::report::text::fit;
use crate::report::{notes, number, printable};

const MOST_EXCERPTS: usize = 3;

#[derive(Serialize)]
pub struct Details {
    advice: Vec<Step>,
    notes: Vec<String>,
    ceilings: Vec<Limit>,
    walls: Vec<Limit>,
    /// Each figure's title, value and source.
    figures: Vec<[String; 3]>,
    mix: Vec<(&'static str, Vec<Part>)>,
    sources: Vec<Excerpt>,
    instructions: Vec<Instructions>,
}

#[derive(Serialize)]
struct Step {
    kind: &'static str,
    message: String,
}

/// A name, and its share as a number and as text.
#[derive(Serialize)]
struct Part(String, f32, String);

impl Details {
    pub fn new(
        row: &Row,
        analyser: &Analyser,
        profile: &Profile,
        cells: &Cells,
        sources: &mut Sources,
    ) -> Self {
        let analysis = analyser.analyse(row);
        let judged = &Judged::new(row, profile);
        let figure = |quantity: Quantity| {
            let figure = quantity.figure(row);
            let source = figure.source().map_or("", |it| it.name());
            let text = match quantity {
                Quantity::Bytes(level) => cells.traffic(row, &judged.verdict, level).join(" "),
                _ => cells.with_error(quantity.of(row), quantity),
            };
            [
                quantity.title().into(),
                text.trim_end().into(),
                fit(source, 20, STYLE),
            ]
        };
        let mut assumptions = notes::assumptions_of(judged, profile, STYLE);
        let warnings = notes::above_roofs(&[judged], profile, STYLE).into_iter();
        assumptions.extend(warnings.map(|it| it.text));
        let excerpts = places(row, &analysis.advice)
            .into_iter()
            .map(|(file, line)| sources.excerpt(file, line));
        Self {
            advice: analysis.advice.iter().map(step).collect(),
            notes: analysis
                .why_scalar
                .iter()
                .chain(&analysis.notes)
                .chain(&assumptions)
                .map(|it| printable(it))
                .collect(),
            ceilings: analysis.ceilings.iter().map(ceiling).collect(),
            walls: analysis.walls.iter().map(wall).collect(),
            figures: Quantity::all(row.levels())
                .map(figure)
                .chain(counts(judged, cells))
                .collect(),
            instructions: instructions(row, profile, analyser),
            mix: mix(row),
            sources: excerpts.collect(),
        }
    }
}

fn counts(Judged { row, verdict }: &Judged, cells: &Cells) -> impl Iterator<Item = [String; 3]> {
    let count = |title: &str, count: Option<u64>| {
        Some([title.into(), number::count(count? as f64), String::new()])
    };
    let bound = verdict.binding.as_ref().map(|binding| {
        let text = format!(
            "{}, {} reached",
            binding.roof.name(),
            cells.percent(Some(binding.share))
        );
        ["nearest roof".into(), text, String::new()]
    });
    [
        count("calls", row.calls),
        count("iterations", row.iterations),
        bound,
    ]
    .into_iter()
    .flatten()
}

/// The row's own place in the source, its caller's, and those that its advice names.
fn places<'a>(row: &'a Row, advice: &'a [Advice]) -> Vec<(&'a str, u32)> {
    let advised = advice.iter().map(|it| (&it.file, it.line));
    let mut places = Vec::new();
    let caller = row.caller.iter().map(|it| (&it.file, it.line));
    for (file, line) in caller.chain(advised).chain([(&row.file, row.line)]) {
        let place = file
            .as_deref()
            .zip(line)
            .filter(|place| !places.contains(place));
        places.extend(place);
    }
    places.truncate(MOST_EXCERPTS);
    places
}

fn step(advice: &Advice) -> Step {
    Step {
        kind: advice.kind,
        message: printable(&advice.message),
    }
}

fn ceiling(ceiling: &Ceiling) -> Limit {
    let unit = ceiling.roof.unit();
    Limit {
        roof: ceiling.roof.name(),
        name: printable(&ceiling.name),
        rate: Some(ceiling.rate),
        text: format!("{} {unit}", number::plain(ceiling.rate)),
        evidence: printable(&ceiling.evidence),
    }
}

fn wall(wall: &Wall) -> Limit {
    Limit {
        roof: wall.level.name(),
        name: wall.name.into(),
        rate: wall.intensity,
        text: wall
            .intensity
            .map(|it| number::plain(it) + " FLOP/B")
            .unwrap_or_default(),
        evidence: number::bytes(wall.bytes),
    }
}

fn mix(row: &Row) -> Vec<(&'static str, Vec<Part>)> {
    let accesses = row.load_bytes.zip(row.store_bytes);
    let accesses =
        accesses.map(|(loads, stores)| [("loads".into(), loads), ("stores".into(), stores)].into());
    let breakdowns = [
        ("width", &row.flops_by_width),
        ("operation", &row.flops_by_operation),
        ("precision", &row.flops_by_precision),
        ("L1 bytes", &accesses.unwrap_or_default()),
    ];
    let mix = breakdowns
        .into_iter()
        .map(|(title, counts)| (title, parts(counts)));
    mix.filter(|(_, parts)| !parts.is_empty()).collect()
}

/// The largest first.
fn parts(counts: &BTreeMap<String, u64>) -> Vec<Part> {
    let all: f64 = counts.values().map(|&count| count as f64).sum();
    let part = |(name, &count): (&String, &u64)| {
        let share = count as f64 / all;
        let unit = if name.parse::<u16>().is_ok() {
            "-bit"
        } else {
            ""
        };
        (count > 0).then(|| {
            Part(
                fit(name, 20, STYLE) + unit,
                share as f32,
                number::percent(share),
            )
        })
    };
    let mut parts: Vec<_> = counts.iter().filter_map(part).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts
}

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
