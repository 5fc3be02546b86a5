//! A line for each row, for spreadsheets and data frames. What was not measured is empty.

use super::{Selection, printable};
use crate::compare::Quantity;
use crate::model::{Analyser, Analysis, Bound, Cause, Interval};
use crate::parallel::in_parts;
use crate::profile::{Level, Profile, Row};

pub fn csv(profile: &Profile, selection: &Selection) -> anyhow::Result<Vec<u8>> {
    let analyser = Analyser::new(profile);
    let fields = |&(kind, row): &(&str, &Row)| fields(kind, row, &analyser.analyse(row), profile);
    let titles = fields(&("", &profile.total))
        .into_iter()
        .map(|(title, _)| title.concat());
    let mut table = (titles.collect::<Vec<_>>().join(",") + "\n").into_bytes();
    let parts = in_parts(&mut selection.listed(profile), |rows| {
        let mut writer = ::csv::Writer::from_writer(Vec::new());
        for row in &*rows {
            writer.write_record(fields(row).iter().map(|(_, cell)| cell))?;
        }
        anyhow::Ok(writer.into_inner()?)
    });
    for part in parts {
        table.extend(part?);
    }
    Ok(table)
}

/// Each cell, with the parts of its column's title.
fn fields(
    kind: &str,
    row: &Row,
    analysis: &Analysis,
    profile: &Profile,
) -> Vec<([&'static str; 2], String)> {
    let verdict = &analysis.verdict;
    let (binding, advice) = (verdict.binding.as_ref(), analysis.advice.first());
    let estimate = |figure: Option<Interval>| shown(figure.and_then(Interval::estimate));
    let plain = [
        ("kind", kind.into()),
        ("id", text(&row.id)),
        ("name", text(&row.name)),
        ("file", shown(row.file.as_deref().map(text))),
        ("line", shown(row.line)),
        ("module", shown(row.module.as_deref().map(text))),
        ("calls", shown(row.calls)),
        ("iterations", shown(row.iterations)),
        ("threads", shown(row.threads)),
        ("seconds", shown(row.seconds.value())),
        ("cpu_seconds", shown(row.cpu_seconds)),
        ("system_seconds", shown(row.system_seconds)),
        ("flops", shown(row.flops.value())),
    ];
    let judged = [
        ("gflops", estimate(verdict.gflops)),
        ("intensity", estimate(verdict.intensity)),
        ("intensity_level", shown(verdict.level.map(Level::name))),
        ("bound", shown(verdict.bound().map(Bound::name))),
        ("roof", shown(binding.map(|it| it.roof.name()))),
        ("roof_share", estimate(binding.map(|it| it.share))),
        (
            "above_roof",
            shown(analysis.above_roof.map(Cause::explanation)),
        ),
        ("advice", shown(advice.map(|it| it.kind))),
        ("speedup", shown(advice.map(|it| it.speedup))),
        ("distorted", row.distorted.to_string()),
        ("partial", profile.partial.to_string()),
    ];
    let titled = |(title, cell)| ([title, ""], cell);
    let mut fields = Vec::with_capacity(48);
    fields.extend(plain.map(titled));
    fields.extend(Level::ALL.map(|level| ([level.name(), "_bytes"], shown(row.bytes_at(level)))));
    fields.extend(judged.map(titled));
    for quantity in Quantity::all(Level::ALL) {
        let (key, figure) = (quantity.key(), quantity.figure(row));
        let error = quantity
            .of(row)
            .map(|_| figure.error().map_or(0.0, |error| error.min(1e9)));
        fields.push(([key, "_error"], shown(error)));
        fields.push((
            [key, "_source"],
            shown(figure.source().map(|it| text(it.name()))),
        ));
    }
    fields
}

fn shown(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A spreadsheet would run what starts like a formula, unless an apostrophe marks it as text.
fn text(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}
