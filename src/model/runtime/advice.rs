//! Ranks the fixes that a row could gain from, and puts them into words.

use super::fixes::{self, Finding, row};
use super::rates::Rates;
use super::split::Split;
use crate::model::{Advice, Stage, Verdict};
use crate::profile::Row;
use crate::words::file_name;
use crate::words::number::rough;

/// A smaller share of a row's time is within the noise of measuring it.
const LEAST_SAVING: f64 = 0.09;

/// `all` are the rates with every thread of the machine busy.
pub fn advice(split: &Split, verdict: &Verdict, all: Option<&Rates>, total: &Row) -> Vec<Advice> {
    let mut findings = one_of_each_kind(fixes::findings(split));
    findings.extend(all.and_then(|all| row::use_more_threads(split, all)));
    findings.retain(|it| it.saved >= LEAST_SAVING);
    if findings.iter().all(|it| it.stage == Stage::MoreThreads) {
        findings.extend(row::at_roof(split, verdict));
    }
    findings.sort_by(|a, b| a.stage.cmp(&b.stage).then(b.saved.total_cmp(&a.saved)));
    findings
        .iter()
        .map(|it| in_words(it, split, total))
        .collect()
}

/// The best of each kind, with the savings of all.
fn one_of_each_kind(mut each: Vec<Finding>) -> Vec<Finding> {
    each.sort_by(|a, b| a.kind.cmp(b.kind).then(b.saved.total_cmp(&a.saved)));
    each.dedup_by(|lesser, best| {
        let is_same = lesser.kind == best.kind;
        best.saved += if is_same { lesser.saved } else { 0.0 };
        is_same
    });
    each
}

fn times(speedup: f64) -> String {
    match speedup {
        ..1.095 => format!("{speedup:.2}x"),
        _ => rough(speedup) + "x",
    }
}

fn in_words(finding: &Finding, split: &Split, total: &Row) -> Advice {
    let amdahl = |share: f64| 1.0 / (1.0 - share.min(0.99));
    let (row, speedup) = (split.row, amdahl(finding.saved));
    let whole = total
        .seconds
        .value()
        .filter(|&it| it > 0.0 && !total.distorted);
    let overall_speedup =
        whole.map(|whole| amdahl(finding.saved * (split.seconds / whole).min(1.0)));
    let (name, file, line) = match finding.place {
        Some(part) => (&part.name, &part.file, part.line),
        None => (&row.name, &row.file, row.line),
    };
    let place = match file.as_deref().zip(line) {
        Some((file, line)) => format!("{}:{line}", file_name(file)),
        None => name.clone(),
    };
    let mut message = format!("{place} {}. {}", finding.evidence, finding.step);
    if finding.stage != Stage::AtRoof {
        message += &format!(": up to {}", times(speedup));
        if let Some(overall) = overall_speedup.filter(|_| !std::ptr::eq(row, total)) {
            message += &format!(" here, {} overall", times(overall));
        }
    }
    message += &finding
        .next_limit
        .map_or(".".into(), |next| format!(". Then {} binds.", next.name()));
    Advice {
        kind: finding.kind,
        stage: finding.stage,
        is_local: finding.is_local,
        speedup,
        overall_speedup,
        message,
        file: file.clone(),
        line,
    }
}
