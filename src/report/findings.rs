//! The few pieces of advice that matter most to the whole run.

use super::Style;
use super::selection::Section;
use super::style::{BOLD, PLAIN};
use super::text::{name, paragraph};
use crate::model::{Advice, Analyser, Analysis, Stage};
use crate::profile::{Profile, Row};

const MOST_ADVICE: usize = 4;
const MOST_NOTES: usize = 3;
/// Without markers, a row with less of the run's time is not worth a finding.
const LEAST_SHARE: f64 = 0.05;

pub fn findings(
    profile: &Profile,
    [regions, functions, _]: &[Section; 3],
    style: &Style,
) -> String {
    let whole = profile.total.seconds.value().unwrap_or(0.0);
    // A function's advice names the loop that it is for, and can also be about several.
    let functions = functions
        .rows
        .iter()
        .filter(|it| it.row.seconds.value() >= Some(LEAST_SHARE * whole));
    let (total, regions) = (&profile.total, regions.rows.iter().skip(1));
    let mut rows: Vec<&Row> = regions.map(|it| it.row).collect();
    if rows.is_empty() {
        rows.extend(functions.map(|it| it.row));
    }
    let analyser = Analyser::new(profile);
    let mut analyses: Vec<_> = rows
        .iter()
        .map(|&row| (row, analyser.analyse(row)))
        .collect();
    if profile.regions.is_empty() {
        let mut analysis = analyser.analyse(total);
        // The advice on its code is that of its functions again.
        analysis.advice.retain(|it| rows.is_empty() || !it.is_local);
        analyses.push((total, analysis));
    }

    let mut text = String::new();
    let lead = |row, what: &str| format!("{}{what}:", name(row, 32, style));
    for (row, advice) in best(&analyses) {
        text += &paragraph(
            (BOLD, &lead(row, &format!(" ({})", advice.kind))),
            &advice.message,
            style,
        );
    }
    for (row, note) in notes(&analyses) {
        text += &paragraph((BOLD, &lead(row, "")), note, style);
    }
    if !text.is_empty() {
        text += &paragraph(
            (PLAIN, ""),
            "`rprof report FILE --explain NAME` shows a row's ceilings and all its advice.",
            style,
        );
    }
    text
}

/// Each row's first advice of each stage, by its gain for the run. That on more threads comes once.
fn best<'a>(analyses: &'a [(&'a Row, Analysis)]) -> Vec<(&'a Row, &'a Advice)> {
    let firsts = analyses.iter().flat_map(|(row, analysis)| {
        let stages = analysis.advice.chunk_by(|a, b| a.stage == b.stage);
        stages.map(|stage| (*row, &stage[0], rank(&stage[0], analysis)))
    });
    let mut firsts: Vec<_> = firsts.collect();
    firsts.sort_by(|(.., a), (.., b)| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));

    let mut best: Vec<(&Row, &Advice)> = Vec::new();
    for (row, advice, _) in firsts {
        if advice.stage == Stage::MoreThreads {
            best.push((row, advice));
            break;
        }
        // Nested regions hold the same loop.
        let is_said = |(_, said): &(&Row, &Advice)| {
            advice.line.is_some()
                && (said.kind, &said.file, said.line) == (advice.kind, &advice.file, advice.line)
        };
        if best.len() < MOST_ADVICE && !best.iter().any(is_said) {
            best.push((row, advice));
        }
    }
    best
}

/// Imbalance comes before its own row's other advice, but not before rows that have more to gain.
fn rank(advice: &Advice, analysis: &Analysis) -> (Stage, f64) {
    let gain = Advice::gain_for_the_run;
    if advice.stage != Stage::Imbalance {
        return (advice.stage, gain(advice));
    }
    let steps = analysis.advice.iter().filter(|it| it.stage <= Stage::Code);
    (Stage::Code, steps.map(gain).fold(1.0, f64::max))
}

/// Those of the longest rows, each said once.
fn notes<'a>(analyses: &'a [(&'a Row, Analysis)]) -> Vec<(&'a Row, &'a String)> {
    let mut said: Vec<(&Row, &String)> = Vec::new();
    for (row, analysis) in analyses {
        for note in &analysis.notes {
            if said.len() < MOST_NOTES && said.iter().all(|it| it.1 != note) {
                said.push((row, note));
            }
        }
    }
    said
}
