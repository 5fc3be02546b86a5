//! What the page knows of every row: its line in the table, and its dots.

use serde::Serialize;

use super::STYLE;
use crate::model::{Interval, precision_shares};
use crate::profile::Level;
use crate::report::cells::Cells;
use crate::report::grid::place;
use crate::report::number;
use crate::report::plot::{Edge, intensity};
use crate::report::selection::Judged;
use crate::report::text::{fit, name};

const WIDEST_NAME: usize = 400;

pub const COLUMNS: [&str; 9] = [
    "calls", "threads", "time", "GFLOP", "FLOP/B", "at", "GFLOP/s", "bound", "share",
];

/// An array, since names of fields would double the size of a large page. `page/data.js` names them.
#[derive(Serialize)]
pub struct Line<'a>(
    /// Kind, name and place.
    &'static str,
    String,
    String,
    /// The thread count whose roofs apply, and the precision of most FLOPs.
    u32,
    &'a str,
    /// The cells, and the numbers that sort them.
    [String; COLUMNS.len()],
    [Option<f32>; COLUMNS.len()],
    /// The rate, the level in the table, and the intensity at each level.
    Option<Span>,
    Option<usize>,
    [Option<Span>; Level::ALL.len()],
);

/// A value and the ends of its error bar, and -1 or 1 if it is only a limit and the truth lies
/// below or above it. An infinite value is `null`.
#[derive(Serialize)]
struct Span(f32, f32, f32, i8);

impl Span {
    fn new((figure, truth): (Interval, Option<Edge>)) -> Self {
        let side = truth.map_or(0, |edge| if edge == Edge::Left { -1 } else { 1 });
        Self(
            figure.value as f32,
            figure.low as f32,
            figure.high as f32,
            side,
        )
    }
}

impl<'a> Line<'a> {
    pub fn new(kind: &'static str, Judged { row, verdict }: &Judged<'a>, cells: &Cells) -> Self {
        let (calls, threads) = (
            row.calls.map(|calls| calls as f64),
            row.threads.map(f64::from),
        );
        let (seconds, gflop) = (
            Interval::own_seconds(row),
            Interval::flops(row).map(|it| it.divided_by(1e9)),
        );
        let value = |figure: Option<Interval>| figure.map(|figure| figure.value);
        let share = verdict
            .elsewhere
            .map(|it| it.1)
            .or(value(verdict.binding.as_ref().map(|it| it.share)));
        let columns = [
            (cells.count(calls), calls),
            (cells.count(threads), threads),
            (cells.figure(seconds, number::seconds), value(seconds)),
            (cells.figure(gflop, number::plain), value(gflop)),
            (cells.intensity(row, verdict), value(verdict.intensity)),
            (
                cells.level(verdict.level),
                verdict.level.map(|level| f64::from(level as u8)),
            ),
            (cells.rate(row, verdict), value(verdict.gflops)),
            (cells.bound(verdict), None),
            (cells.share(verdict), share),
        ];
        let numbers = columns
            .each_ref()
            .map(|column| column.1.map(|number| number as f32));
        let precision = precision_shares(row)
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let rate = verdict.gflops.filter(|rate| rate.estimate() > Some(0.0));
        Self(
            kind,
            name(row, WIDEST_NAME, STYLE),
            fit(&place(row), WIDEST_NAME, STYLE),
            verdict.threads,
            precision.map_or("f64", |it| it.0),
            columns.map(|column| column.0),
            numbers,
            rate.map(|rate| Span::new((rate, None))),
            verdict.level.map(|level| level as usize),
            Level::ALL.map(|level| rate.and_then(|_| intensity(row, level)).map(Span::new)),
        )
    }
}
