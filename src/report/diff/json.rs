//! A diff for scripts, with every row.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Diff;
use crate::compare::{Change, Direction, Pair, Quantity};
use crate::model::judge;
use crate::profile::{FORMAT, Profile, Row, Warning};
use crate::report::Style;

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    total: RowDiff<'a>,
    regions: Vec<RowDiff<'a>>,
    functions: Vec<RowDiff<'a>>,
    loops: Vec<RowDiff<'a>>,
    warnings: Vec<Warning>,
}

#[derive(Serialize)]
struct RowDiff<'a> {
    id: &'a str,
    name: &'a str,
    line: Both<u32>,
    only_in: Option<&'static str>,
    seconds: FigureDiff<f64>,
    flops: FigureDiff<u64>,
    bytes: BTreeMap<&'static str, FigureDiff<u64>>,
    bound: Both<&'static str>,
}

#[derive(Serialize)]
struct Both<T> {
    old: Option<T>,
    new: Option<T>,
}

#[derive(Serialize)]
struct FigureDiff<T> {
    old: Option<T>,
    new: Option<T>,
    ratio: Option<f64>,
    change: Option<Direction>,
}

impl<'a> Diff<'a> {
    pub fn json(&self) -> serde_json::Result<String> {
        let [regions, functions, loops] = self
            .pairs
            .each_ref()
            .map(|pairs| pairs.iter().map(|&pair| self.row(pair)).collect());
        let document = Document {
            format: FORMAT,
            total: self.row(self.total),
            regions,
            functions,
            loops,
            warnings: self.warnings(&Style::DOCUMENT),
        };
        Ok(serde_json::to_string_pretty(&document)? + "\n")
    }

    fn row(&self, pair: Pair<'a>) -> RowDiff<'a> {
        let bound =
            |row: Option<&Row>, run: &Profile| Some(judge(row?, &run.machine).bound()?.name());
        let bytes = pair.levels().map(|level| {
            (
                level.name(),
                figure(pair, Quantity::Bytes(level), |row| row.bytes_at(level)),
            )
        });
        RowDiff {
            id: &pair.latest().id,
            name: &pair.latest().name,
            line: Both {
                old: pair.old.and_then(|it| it.line),
                new: pair.new.and_then(|it| it.line),
            },
            only_in: pair.both().is_none().then_some(if pair.old.is_some() {
                "old"
            } else {
                "new"
            }),
            seconds: figure(pair, Quantity::Seconds, |row| row.seconds.value()),
            flops: figure(pair, Quantity::Flops, |row| row.flops.value()),
            bytes: bytes.collect(),
            bound: Both {
                old: bound(pair.old, self.old),
                new: bound(pair.new, self.new),
            },
        }
    }
}

fn figure<T>(pair: Pair, quantity: Quantity, value: impl Fn(&Row) -> Option<T>) -> FigureDiff<T> {
    let change = pair
        .both()
        .and_then(|(old, new)| Change::of(quantity, old, new));
    FigureDiff {
        old: pair.old.and_then(&value),
        new: pair.new.and_then(&value),
        ratio: change.and_then(Change::ratio),
        change: change.map(Change::direction),
    }
}
