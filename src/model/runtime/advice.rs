//! Ranks the fixes that a row could gain from, and puts them into words.

use super::file_name;
use super::fix::{Fix, Gain, gain};
use super::split::{Slice, Split};
use super::times::{Rates, Resource};
use super::{core_fixes, math_library, memory_fixes, rounded, row_fixes};
use crate::model::{Advice, Verdict};
use crate::profile::Row;
use crate::profile::detail::Part;

/// A smaller share of a row's time is within the noise of measuring it.
const LEAST_SAVING: f64 = 0.09;

/// Steps that are easy, each with harder ones that cure the same thing.
const EASIER: [(&str, &[&str]); 3] = [
    ("pad-arrays", &["unit-stride", "block-for-cache"]),
    ("prefetch", &["unit-stride"]),
    ("unit-stride", &["break-dependency"]),
];

pub struct Finding<'a> {
    pub kind: &'static str,
    /// The share of the row's time.
    pub saved: f64,
    /// The code that gains most. Without one, it is the row's own.
    pub place: Option<&'a Part>,
    pub evidence: String,
    pub step: &'static str,
    pub next_limit: Option<Resource>,
}

/// `all` are the rates with every thread of the machine busy.
pub fn advice(split: &Split, verdict: &Verdict, all: Option<&Rates>, total: &Row) -> Vec<Advice> {
    let of_row = [
        math_library::vectorize,
        math_library::avoid_pow,
        row_fixes::fuse_loops,
        row_fixes::avoid_page_faults,
        row_fixes::balance_threads,
    ];
    let mut findings = one_of_each_kind(
        fixes(split)
            .chain(of_row.iter().filter_map(|find| find(split)))
            .collect(),
    );
    findings.retain(|finding| finding.saved >= LEAST_SAVING);
    findings.sort_by(|a, b| b.saved.total_cmp(&a.saved));
    if findings.is_empty() {
        findings.extend(row_fixes::at_roof(split, verdict));
    }
    let threads = all.and_then(|all| row_fixes::use_more_threads(split, all));
    findings.extend(threads.filter(|finding| finding.saved >= LEAST_SAVING));
    findings
        .iter()
        .map(|finding| in_words(finding, split, total))
        .collect()
}

fn fixes<'a>(split: &'a Split) -> impl Iterator<Item = Finding<'a>> {
    let own_code = split
        .slices
        .iter()
        .filter(|it| !math_library::is_in_library(it));
    own_code.flat_map(|slice| {
        fixes_of(slice, split)
            .into_iter()
            .map(|(fix, gain)| Finding {
                kind: fix.kind,
                saved: slice.share * (1.0 - 1.0 / gain.speedup),
                place: slice.part,
                evidence: fix.evidence,
                step: fix.step,
                next_limit: slice.work.has_all_traffic.then_some(gain.next_limit),
            })
    })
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

fn fixes_of(slice: &Slice, split: &Split) -> Vec<(Fix, Gain)> {
    let proposals = core_fixes::PROPOSALS.iter().chain(&memory_fixes::PROPOSALS);
    let mut fixes: Vec<_> = proposals
        .filter_map(|propose| propose(slice, split))
        .filter_map(|fix| gain(slice, &fix, split.rates).map(|gain| (fix, gain)))
        .collect();
    for (easy, harder) in EASIER {
        if let Some(easy) = fixes
            .iter()
            .find(|it| it.0.kind == easy)
            .map(|it| it.1.speedup)
        {
            fixes.retain(|(fix, gain)| !harder.contains(&fix.kind) || gain.speedup > 1.5 * easy);
        }
    }
    // The last doubling of width gains less than it promises, as clocks drop and ports are shared.
    let is_wide = slice
        .work
        .usual_arithmetic()
        .is_some_and(|it| it.bytes >= 32);
    if is_wide
        && fixes
            .iter()
            .any(|(fix, gain)| fix.kind != "vectorize" && gain.speedup >= 1.3)
    {
        fixes.retain(|it| it.0.kind != "vectorize");
    }
    fixes
}

fn times(speedup: f64) -> String {
    match speedup {
        ..1.095 => format!("{speedup:.2}x"),
        _ => rounded(speedup) + "x",
    }
}

fn in_words(finding: &Finding, split: &Split, total: &Row) -> Advice {
    let amdahl = |share: f64| 1.0 / (1.0 - share.min(0.99));
    let (row, speedup) = (split.row, amdahl(finding.saved));
    let whole = total.seconds.filter(|&it| it > 0.0 && !total.distorted);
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
    if finding.kind != "at-roof" {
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
        speedup,
        overall_speedup,
        message,
        file: file.clone(),
        line,
    }
}
