//! Ranks the fixes that a row could gain from, and puts them into words.

use super::fixes::finding::place;
use super::fixes::{self, Finding, row};
use super::rates::Rates;
use super::results::{Advice, Stage};
use super::split::Split;
use crate::model::Verdict;
use crate::profile::Row;
use crate::words::number::{counted, rough};

/// A smaller share of a row's time is within the noise of measuring it.
const LEAST_SAVING: f64 = 0.09;
/// The whole run is long enough to show less.
const LEAST_SAVING_OF_A_RUN: f64 = 0.05;
/// A step with no promised gain is worth trying only if it could save this much.
const LEAST_UNPROMISED: f64 = 0.25;
const MOST_NAMED: usize = 3;

/// `all` are the rates with every thread of the machine busy.
pub fn advice(split: &Split, verdict: &Verdict, all: Option<&Rates>, total: &Row) -> Vec<Advice> {
    let mut findings = one_of_each_kind(fixes::findings(split));
    findings.extend(all.and_then(|all| row::use_more_threads(split, all)));
    findings.retain(|it| match it.is_promised {
        true if std::ptr::eq(split.row, total) => it.saved >= LEAST_SAVING_OF_A_RUN,
        true => it.saved >= LEAST_SAVING,
        false => it.saved >= LEAST_UNPROMISED,
    });
    if findings.iter().all(|it| it.stage == Stage::MoreThreads) {
        findings.extend(row::at_roof(split, verdict));
    }
    findings.sort_by(|a, b| a.stage.cmp(&b.stage).then(by_gain(a, b)));
    findings
        .iter()
        .map(|it| in_words(it, split, total))
        .collect()
}

/// A promised gain comes before any other.
fn by_gain(a: &Finding, b: &Finding) -> std::cmp::Ordering {
    let is_sure = |it: &Finding| it.is_promised && it.saved >= LEAST_SAVING_OF_A_RUN;
    is_sure(b)
        .cmp(&is_sure(a))
        .then(b.saved.total_cmp(&a.saved))
}

/// The best of each kind, with the savings of all the code that takes the same step.
fn one_of_each_kind(mut each: Vec<Finding>) -> Vec<Finding> {
    each.sort_by(|a, b| b.saved.total_cmp(&a.saved));
    let mut joined: Vec<Finding> = Vec::new();
    for finding in each {
        let key = (finding.kind, &finding.step, finding.is_promised);
        match (joined.iter_mut()).find(|it| (it.kind, &it.step, it.is_promised) == key) {
            Some(best) => {
                best.saved += finding.saved;
                best.most_saved += finding.most_saved;
                best.also.extend(finding.place);
            }
            None => joined.push(finding),
        }
    }
    joined.sort_by(|a, b| a.kind.cmp(b.kind).then(by_gain(a, b)));
    joined.dedup_by_key(|it| it.kind);
    joined
}

fn times(speedup: f64) -> String {
    match speedup {
        ..1.095 => format!("{speedup:.2}x"),
        _ => rough(speedup) + "x",
    }
}

fn other_places(finding: &Finding, own: &str) -> String {
    let mut places = Vec::new();
    for part in &finding.also {
        let place = place(&part.name, part.file.as_deref(), part.line);
        if place != own && !places.contains(&place) {
            places.push(place);
        }
    }
    match places.len() {
        0 => String::new(),
        1..=MOST_NAMED => format!(" The same goes for {}.", places.join(", ")),
        more => format!(" The same goes for {}.", counted(more as u64, "other loop")),
    }
}

fn in_words(finding: &Finding, split: &Split, total: &Row) -> Advice {
    let amdahl = |share: f64| 1.0 / (1.0 - share.min(0.99));
    let (row, whole) = (split.row, total.seconds.value());
    let whole = whole.filter(|&it| it > 0.0 && !total.distorted);
    let overall = |saved: f64| whole.map(|whole| amdahl(saved * (split.seconds / whole).min(1.0)));
    let (name, file, line) = match (finding.place, finding.site) {
        (Some(part), Some(site)) => (&part.name, &site.file, site.line),
        (Some(part), None) => (&part.name, &part.file, part.line),
        (None, _) => (&row.name, &row.file, row.line),
    };
    let place = place(name, file.as_deref(), line);
    let others = other_places(finding, &place);
    let mut message = format!("{place} {}.{others} {}", finding.evidence, finding.step);
    let expected = Some(finding.saved).filter(|_| finding.is_promised);
    if let Some(saved) = expected {
        message += &format!(": about {}", times(amdahl(saved)));
        if let Some(overall) = overall(saved).filter(|_| !std::ptr::eq(row, total)) {
            message += &format!(" here, {} overall", times(overall));
        }
    }
    let next = finding.next_limit.filter(|_| finding.is_promised);
    message += &next.map_or(".".into(), |next| {
        format!(". Then {} is the limit.", next.name())
    });
    let most = finding.most_saved.max(finding.saved);
    Advice {
        kind: finding.kind,
        stage: finding.stage,
        is_local: finding.is_local,
        speedup: amdahl(most),
        overall_speedup: overall(most),
        expected_speedup: expected.map(amdahl),
        expected_overall_speedup: expected.and_then(overall),
        message,
        file: file.clone(),
        line,
    }
}
