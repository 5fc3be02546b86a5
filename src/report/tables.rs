//! The columns of each table.

use super::cells::Cells;
use super::grid::{Align, Column, grid};
use super::number;
use super::selection::{Judged, Kind, Section};
use super::text::fit;
use crate::model::{Interval, Verdict};
use crate::profile::{Level, Row};

struct Table<'a> {
    rows: &'a [Judged<'a>],
    columns: Vec<Column>,
}

impl Table<'_> {
    fn add(&mut self, title: &'static str, align: Align, cell: impl Fn(&Row, &Verdict) -> String) {
        let cells = self
            .rows
            .iter()
            .map(|judged| cell(judged.row, &judged.verdict))
            .collect();
        self.columns.push(Column {
            title,
            align,
            cells,
        });
    }
}

pub fn roofline(section: &Section, cells: &Cells) -> String {
    let columns = roofline_columns(section, cells);
    grid(
        section.kind.noun(),
        &section.bare_rows(),
        columns,
        cells.style,
    )
}

pub fn traffic(section: &Section, cells: &Cells) -> String {
    let columns = traffic_columns(section, cells);
    grid("traffic", &section.bare_rows(), columns, cells.style)
}

/// Work, time, rate and bound.
pub fn roofline_columns(section: &Section, cells: &Cells) -> Vec<Column> {
    use Align::{Attached, Left, Right};
    let in_billions = |figure: Option<Interval>| {
        cells.figure(figure.map(|figure| figure.divided_by(1e9)), number::plain)
    };
    let mut table = Table {
        rows: &section.rows,
        columns: Vec::new(),
    };
    if section.kind == Kind::Loop {
        table.add("trips", Right, |row, _| cells.count(mean_trips(row)));
    } else {
        table.add("calls", Right, |row, _| {
            cells.count(row.calls.map(|calls| calls as f64))
        });
    }
    table.add("thr", Right, |row, _| {
        cells.count(row.threads.map(f64::from))
    });
    table.add("time", Right, |row, _| {
        cells.figure(Interval::own_seconds(row), number::seconds)
    });
    table.add("GFLOP", Right, |row, _| in_billions(Interval::flops(row)));
    if section.kind == Kind::Region {
        table.add("GB", Right, |row, verdict| {
            in_billions(verdict.level.and_then(|level| Interval::bytes(row, level)))
        });
    } else {
        table.add("width", Right, |row, _| dominant_width(row, cells));
    }
    table.add("FLOP/B", Right, |row, verdict| {
        cells.intensity(row, verdict)
    });
    table.add("at", Attached, |_, verdict| cells.level(verdict.level));
    table.add("GFLOP/s", Right, |row, verdict| cells.rate(row, verdict));
    table.add("bound", Left, |_, verdict| cells.bound(verdict));
    table.add("share", Right, |_, verdict| cells.share(verdict));
    table.columns
}

/// Bytes at every level and the time, with their error bars.
pub fn traffic_columns(section: &Section, cells: &Cells) -> Vec<Column> {
    let mut table = Table {
        rows: &section.rows,
        columns: Vec::new(),
    };
    let exists = |level| {
        section
            .rows
            .iter()
            .any(|judged| judged.row.levels().any(|l| l == level))
    };
    for level in Level::ALL.into_iter().filter(|&level| exists(level)) {
        let parts = [(level.name(), Align::Right), ("", Align::Attached)];
        for (part, (title, align)) in parts.into_iter().enumerate() {
            table.add(title, align, |row, verdict| {
                cells.traffic(row, verdict, level)[part].clone()
            });
        }
    }
    table.add("time", Align::Right, |row, _| {
        cells.value(Interval::own_seconds(row), number::seconds)
    });
    table.add("", Align::Attached, |row, _| {
        cells.error_bar(Interval::own_seconds(row))
    });
    table.columns
}

fn mean_trips(row: &Row) -> Option<f64> {
    Some(row.iterations? as f64 / row.calls.filter(|&calls| calls > 0)? as f64)
}

/// The vector width, in bits, at which most of the FLOPs were done.
fn dominant_width(row: &Row, cells: &Cells) -> String {
    match row.flops_by_width.iter().max_by_key(|(_, flops)| **flops) {
        Some((width, 1..)) => fit(width, "scalar".len(), cells.style),
        _ if row.flops.value() == Some(0) => "none".into(),
        _ => cells.not_measured(),
    }
}
