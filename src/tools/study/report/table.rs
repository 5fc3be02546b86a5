//! One region's table.

use super::part::{Part, named};
use crate::model::{Verdict, judge};
use crate::profile::Row;
use crate::report::blocks::Table;
use crate::report::cells::Cells;
use crate::report::grid::{Align, Column};
use crate::report::number;
use crate::report::text::fit;
use crate::tools::study::{Kind, Study, Timed};

pub fn column(title: &'static str, cells: impl IntoIterator<Item = String>) -> Column {
    Column {
        title,
        align: Align::Right,
        cells: cells.into_iter().collect(),
    }
}

pub fn table(part: &Part, study: &Study, cells: &Cells) -> Table {
    let all = || part.lines.iter().map(|line| line.1);
    let time = |timed: &Timed| timed.seconds().map(number::seconds).unwrap_or_default();
    let mut columns = vec![
        column("time", all().map(time)),
        column("quartiles", all().map(quartiles)),
    ];
    columns.extend((part.columns.iter()).map(|own| column(own.title, own.cells.clone())));

    let verdicts: Vec<_> = all().map(|it| judge(&it.row, &study.machine)).collect();
    let mut add = |title, align, cell: &dyn Fn(&Row, &Verdict) -> String| {
        let pairs = all().zip(&verdicts);
        let cells = pairs
            .map(|(timed, verdict)| cell(&timed.row, verdict))
            .collect();
        columns.push(Column {
            title,
            align,
            cells,
        });
    };
    if all().any(|timed| timed.row.flops.value().is_some()) {
        add("GFLOP/s", Align::Right, &|row, it| cells.rate(row, it));
        if study.kind == Kind::Sweep {
            add("FLOP/B", Align::Right, &|row, it| cells.intensity(row, it));
            add("", Align::Attached, &|_, it| cells.level(it.level));
        }
        add("bound", Align::Left, &|_, it| cells.bound(it));
        add("roof", Align::Right, &|_, it| cells.share(it));
    }

    let labels = part.lines.iter();
    let labels: Vec<_> = labels
        .map(|it| named(&Row::default(), it.0.clone()))
        .collect();
    let title = fit(part.region, cells.style.columns(), cells.style);
    let mut table = Table::new(&title, &Vec::from_iter(&labels), columns, cells.style);
    table
        .marks
        .extend((study.kind == Kind::Tune).then_some((0, "best")));
    table
}

/// As distances from the median. One run has none.
fn quartiles(timed: &Timed) -> String {
    let Some(found) = timed.quartiles().filter(|_| timed.runs.len() > 1) else {
        return String::new();
    };
    let distance = |time: f64| match (time / found.median - 1.0).abs() * 100.0 {
        percent @ ..0.95 => format!("{percent:.1}"),
        percent => format!("{percent:.0}"),
    };
    format!("-{}/+{}%", distance(found.lower), distance(found.upper))
}
