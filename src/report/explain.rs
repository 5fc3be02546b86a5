//! One row's ladder of ceilings, its walls and all its advice.

use super::cells::Cells;
use super::style::{BOLD, DIM, Ink, PLAIN};
use super::text::{name, paragraph, spaced};
use super::{Style, note, notes, number};
use crate::model::{Analyser, Analysis, Interval, Limit, Roof, limits};
use crate::profile::{Level, Profile, Row};

/// Fails with a sentence if no row is called `wanted`.
pub fn explain(profile: &Profile, wanted: &str, style: &Style) -> Result<String, String> {
    let row = &*super::lookup::find(profile, wanted)?;
    let analysis = Analyser::new(profile).analyse(row);
    let advice = analysis
        .advice
        .iter()
        .map(|it| paragraph((BOLD, &format!("{}:", it.kind)), &it.message, style));
    let is_said = analysis.advice.iter().any(|it| it.kind == "vectorize");
    let notes = (analysis.why_scalar.iter().filter(|_| !is_said))
        .chain(&analysis.notes)
        .map(|it| paragraph((BOLD, "note:"), it, style));
    Ok(spaced([
        summary(row, &analysis, style),
        ladder(row, profile, &analysis, style),
        walls(&analysis, style),
        advice.chain(notes).collect(),
        note::paragraphs(notes::rows_above_roofs(&[row], profile, style), style),
    ]))
}

fn shown(figure: Option<Interval>, format: fn(f64) -> String) -> String {
    Cells::new(&Style::DOCUMENT).value(figure, format)
}

fn summary(row: &Row, analysis: &Analysis, style: &Style) -> String {
    let verdict = &analysis.verdict;
    let source = row.seconds.source().map_or("unstated", |it| it.name());
    let mut text = match Interval::seconds(row) {
        Some(seconds) if seconds.error() == 0.0 => {
            format!("{} ({source})", number::seconds(seconds.value))
        }
        Some(seconds) => format!(
            "{} ({source}, within {})",
            number::seconds(seconds.value),
            number::percent(seconds.error())
        ),
        None => "not timed".into(),
    };
    text += &format!(" on {}.", number::counted(verdict.threads.into(), "thread"));
    if let Some(bound) = verdict.bound() {
        text += &format!(" Bound: {}.", bound.name());
    }
    if let Some(limit) = analysis.limit {
        text += &format!(" Limit: {limit}.");
    }
    if let Some(seconds) = analysis.predicted_seconds {
        text += &format!(" The model predicts {}.", number::seconds(seconds));
    }
    if let Some(lowest) = analysis
        .ceilings
        .iter()
        .max_by(|a, b| a.seconds.total_cmp(&b.seconds))
    {
        text += &format!(" Its lowest ceiling: {}.", lowest.name);
    }
    if row.detail.as_ref().is_none_or(|it| it.parts.is_empty()) && analysis.ceilings.is_empty() {
        text += " The profile has no instruction mix for it, so it has no ceilings of its own.";
    }
    paragraph((BOLD, &format!("{}:", name(row, 40, style))), &text, style)
}

/// Each roof with the ceilings under it, and the share of each that the row reaches.
fn ladder(row: &Row, profile: &Profile, analysis: &Analysis, style: &Style) -> String {
    let Some(taken) = Interval::seconds(row).filter(|_| !row.distorted) else {
        return String::new();
    };
    let mut text = step(BOLD, ["limit", "rate", "reached", "why"], style);
    for Limit { roof, seconds } in limits(row, &profile.machine, analysis.verdict.threads) {
        let (amount, why) = match roof {
            Roof::Compute => (
                Interval::flops(row),
                shown(Interval::flops(row), number::count) + " FLOPs",
            ),
            Roof::Bandwidth(level) if analysis.verdict.is_only_negligible(row, level) => {
                (Interval::bytes(row, level), "negligible traffic".into())
            }
            Roof::Bandwidth(level) => (Interval::bytes(row, level), traffic(row, level)),
        };
        let Some(amount) = amount.filter(|_| seconds.value > 0.0 && seconds.value.is_finite())
        else {
            continue;
        };
        let mut add = |name: String, rate: f64, reached: String, why: &str| {
            let rate = format!("{} {:<7}", number::plain(rate), roof.unit());
            text += &step(PLAIN, [&name, &rate, &reached, why], style);
        };
        let rate = amount.value / seconds.value / 1e9;
        let reached = shown(seconds.over(taken), number::percent);
        add(format!("{} roof", roof.name()), rate, reached, &why);
        for it in analysis.ceilings.iter().filter(|it| it.roof == roof) {
            let reached = number::percent(it.seconds / taken.value);
            add(format!("  {}", it.name), it.rate, reached, &it.evidence);
        }
    }
    text
}

fn step(ink: Ink, [limit, rate, reached, why]: [&str; 4], style: &Style) -> String {
    const INDENT: usize = 43;
    let figures = style.paint(ink, &format!("{limit:<18}{rate:>14}{reached:>9}"));
    let room = style.columns().saturating_sub(INDENT).max(20);
    let why = textwrap::fill(why, room).replace('\n', &format!("\n{:INDENT$}", ""));
    let why = style.paint(if ink == BOLD { BOLD } else { DIM }, &why);
    format!("{figures}  {why}\n")
}

fn traffic(row: &Row, level: Level) -> String {
    let bytes = Interval::bytes(row, level);
    let intensity = Interval::flops(row)
        .zip(bytes)
        .and_then(|(flops, bytes)| flops.over(bytes));
    format!(
        "{}, {} FLOP/B",
        shown(bytes, number::bytes),
        shown(intensity, number::plain)
    )
}

fn walls(analysis: &Analysis, style: &Style) -> String {
    let Some(first) = analysis.walls.first() else {
        return String::new();
    };
    let title = format!(
        "{:<18}{:>10}{:>10}",
        format!("{} walls", first.level.name()),
        "traffic",
        "FLOP/B"
    );
    let mut text = style.paint(BOLD, &title) + "\n";
    for wall in &analysis.walls {
        let name = format!("{}{}", if wall == first { "" } else { "+ " }, wall.name);
        let intensity = wall.intensity.map_or("-".into(), number::plain);
        text += &format!(
            "{name:<18}{:>10}{intensity:>10}\n",
            number::bytes(wall.bytes)
        );
    }
    text
}
