//! What the page knows of every row: its line in the table, and its dots.

use serde::Serialize;

use super::content::{Page, STYLE};
use crate::compare::{Change, Quantity};
use crate::model::{Analysis, Interval, Knowledge, precision_shares};
use crate::profile::{Level, Profile, Row};
use crate::report::cells::Cells;
use crate::report::label::Label;
use crate::report::plot::{Edge, intensity};
use crate::report::text::{fit, fit_words};
use crate::report::{change, limit, number};

const WIDEST_LABEL: usize = 160;
const WIDEST_NAME: usize = 1000;

/// The last is only for a comparison.
const COLUMNS: [&str; 10] = [
    "time",
    "of run",
    "threads",
    "GFLOP",
    "FLOP/B",
    "GFLOP/s",
    "GB/s",
    "limit",
    "reached",
    "time vs old",
];

pub fn columns(page: &Page) -> &'static [&'static str] {
    &COLUMNS[..COLUMNS.len() - usize::from(page.pairs.is_empty())]
}

pub struct Item<'a> {
    pub kind: &'static str,
    pub row: &'a Row,
    pub label: Label,
    /// It is in the tree, and not in the table.
    pub is_node: bool,
    /// An index into the page's files.
    pub file: Option<usize>,
    pub earlier: Option<&'a Row>,
}

impl<'a> Item<'a> {
    pub fn new(kind: &'static str, (row, label): (&'a Row, Label)) -> Self {
        Self {
            kind,
            row,
            label,
            is_node: false,
            file: None,
            earlier: None,
        }
    }
}

/// An array, since names of fields would double the size of a large page. `page/data.js` names them.
#[derive(Serialize)]
pub struct Line(
    /// The kind, the short name, the place, and the whole name if that is another.
    &'static str,
    String,
    String,
    String,
    /// The file and the line.
    Option<usize>,
    Option<u32>,
    /// The thread count whose roofs apply, and the precision of most FLOPs.
    u32,
    String,
    /// The cells with tabs between them, and the numbers that they show.
    String,
    Vec<Option<f32>>,
    /// The rate, the level in the table, and the intensity at each level. Few rows are ever
    /// plotted, so the last is JSON that the page parses when it needs it.
    Option<Span>,
    Option<usize>,
    String,
);

/// A value and the ends of its error bar, and -1 or 1 if it is only a limit and the truth lies
/// below or above it. An infinite value is `null`.
#[derive(Serialize)]
struct Span(f32, f32, f32, i8);

impl Span {
    fn of_intensity((figure, truth): (Interval, Option<Edge>)) -> Self {
        let side = truth.map_or(0, |edge| if edge == Edge::Left { -1 } else { 1 });
        Self(
            short(figure.value),
            short(figure.low),
            short(figure.high),
            side,
        )
    }

    fn of_rate(rate: Interval) -> Option<Self> {
        let limit = |value: f64, side| Self(short(value), short(value), short(value), side);
        let span = match rate.knowledge() {
            Knowledge::About(_) => Self::of_intensity((rate, None)),
            Knowledge::Below(high) => limit(high, -1),
            Knowledge::Above(low) => limit(low, 1),
            Knowledge::Nothing => return None,
        };
        span.0.is_normal().then_some(span)
    }
}

/// Four digits are finer than a pixel, and halve the size of a large page.
fn short(value: f64) -> f32 {
    let scale = 10_f64.powi(3 - value.log10().floor().clamp(-30.0, 30.0) as i32);
    ((value * scale).round() / scale) as f32
}

/// The number that a figure's cell shows, which for a bound is the bound.
fn shown(figure: Option<Interval>) -> Option<f32> {
    match figure?.knowledge() {
        Knowledge::About(value) | Knowledge::Below(value) | Knowledge::Above(value) => {
            Some(short(value))
        }
        Knowledge::Nothing => None,
    }
}

impl Line {
    pub fn new(
        item: &Item,
        analysis: &Analysis,
        profile: &Profile,
        page: &Page,
        cells: &Cells,
    ) -> Self {
        let (row, verdict) = (item.row, &analysis.verdict);
        let (texts, numbers): (Vec<_>, Vec<_>) = figures(item, analysis, profile, cells)
            .into_iter()
            .take(columns(page).len())
            .unzip();
        let precision = precision_shares(row)
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let rate = verdict.gflops.and_then(Span::of_rate);
        let intensity = |level| rate.as_ref().and_then(|_| intensity(row, level));
        let intensities = Level::ALL.map(|level| intensity(level).map(Span::of_intensity));
        let name = fit_words(&item.label.name, WIDEST_LABEL, STYLE);
        let whole = Some(fit(&row.name, WIDEST_NAME, STYLE)).filter(|it| *it != name);
        Self(
            item.kind,
            name,
            fit(&item.label.place(true), WIDEST_LABEL, STYLE),
            whole.unwrap_or_default(),
            item.file,
            row.line,
            verdict.threads,
            precision.map_or("f64", |it| it.0).into(),
            texts.join("\t"),
            numbers,
            rate,
            verdict.level.map(|level| level as usize),
            serde_json::to_string(&intensities).expect("numbers can be written"),
        )
    }
}

fn figures(
    item: &Item,
    analysis: &Analysis,
    profile: &Profile,
    cells: &Cells,
) -> [(String, Option<f32>); COLUMNS.len()] {
    let (row, verdict) = (item.row, &analysis.verdict);
    let figure = |figure, format| (cells.figure(figure, format), shown(figure));
    let percent = |share| (cells.percent(share), shown(share));
    let threads = row.threads.map(f64::from);
    let intensity = format!(
        "{} {}",
        cells.intensity(row, verdict),
        cells.level(verdict.level)
    );
    let change = item
        .earlier
        .map(|old| Change::of(Quantity::Seconds, old, row));
    [
        figure(
            Interval::own_seconds(row),
            number::seconds as fn(f64) -> String,
        ),
        percent(limit::share_of_run(row, &profile.total)),
        (cells.count(threads), threads.map(|it| it as f32)),
        figure(
            Interval::flops(row).map(|it| it.divided_by(1e9)),
            number::plain,
        ),
        (intensity.trim_end().into(), shown(verdict.intensity)),
        figure(verdict.gflops, number::plain),
        figure(verdict.gbytes_per_s, number::plain),
        (limit::words(analysis).unwrap_or("unknown".into()), None),
        percent(limit::reached(row, analysis)),
        (
            change.map_or("new".into(), |it| change::change(it, cells)),
            change.flatten().and_then(Change::ratio).map(short),
        ),
    ]
}
