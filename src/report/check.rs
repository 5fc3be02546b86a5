//! What `rprof check` prints: a line for each finding, and the verdict.

use super::cells::Cells;
use super::heading::exit_status;
use super::style::{ALERT, BOLD, DIM};
use super::text::{fit, paragraph, short_name};
use super::{Style, number};
use crate::compare::{Change, Extent, Finding, Growth, Outcome, Quantity, Share, Subject};
use crate::profile::{Profile, Row};

const MOST_OF_AN_OUTCOME: usize = 40;
const WIDEST_NAME: usize = 60;

/// The findings that decide come last, where a log ends.
pub fn check(findings: &[Finding], profile: &Profile, style: &Style) -> String {
    let outcomes = [
        (Outcome::Passed, (DIM, "ok:"), "passed"),
        (Outcome::Unknown, (ALERT, "unknown:"), "could not be judged"),
        (Outcome::Failed, (ALERT, "FAILED:"), "failed"),
    ];
    let (mut text, mut counts) = (String::new(), Vec::new());
    for (outcome, lead, verb) in outcomes {
        let mut matching = findings.iter().filter(|it| it.outcome() == outcome);
        let count = matching.clone().count();
        for finding in matching.by_ref().take(MOST_OF_AN_OUTCOME) {
            text += &paragraph(lead, &profile.fit_remedy(sentence(finding, style)), style);
        }
        if let more @ 1.. = matching.count() {
            text += &paragraph(
                lead,
                &format!("{more} more; choose rows with --region"),
                style,
            );
        }
        if count > 0 {
            counts.insert(0, format!("{count} {verb}"));
        }
    }
    text + &paragraph((BOLD, "rprof check:"), &counts.join(", "), style)
}

fn sentence(finding: &Finding, style: &Style) -> String {
    let name = |row: &Row| short_name(row, WIDEST_NAME, style);
    match *finding {
        Finding::Exited(subject, code) => {
            format!(
                "the program in {} ended with {}; repeat the run",
                the(subject),
                exit_status(code)
            )
        }
        Finding::Partial(subject) => {
            format!("{} is partial: it does not cover a whole run", the(subject))
        }
        Finding::LacksRanks(subject) => format!(
            "{} lacks some of its job's ranks; merge them all",
            the(subject)
        ),
        Finding::Window(subject) => format!(
            "{} covers only a window of time, so its work cannot be compared; run without --delay and --duration",
            the(subject)
        ),
        Finding::OtherCaches => {
            "the two runs had different caches, so their traffic beyond L1 cannot be \
            compared; give `rprof run` the baseline as --machine"
                .into()
        }
        Finding::OtherCacheModel => {
            "the two runs were simulated by different versions of the cache model, so their traffic \
            beyond L1 cannot be compared; make a new baseline with this rprof"
                .into()
        }
        Finding::Missing(subject, name) => format!(
            "{} is not in {}; {}",
            fit(name, WIDEST_NAME, style),
            the(subject),
            match subject {
                Subject::Profile => "`rprof report` lists the rows that are",
                Subject::Baseline => "record a new one, or choose rows with --region",
            }
        ),
        Finding::NotMeasured(subject, row, quantity) => {
            format!(
                "{}: {} not measured in {}; its warnings say why",
                name(row),
                noun(quantity),
                the(subject)
            )
        }
        Finding::OtherSource(row, quantity) => format!(
            "{}: {} measured in another way than in the baseline; use the same --backend",
            name(row),
            noun(quantity)
        ),
        Finding::Growth(row, growth) => format!("{}: {}", name(row), of_growth(growth, style)),
        Finding::NoRoof(row) if row.distorted => {
            format!(
                "{}: tracing distorted the time; `rprof run --twice` gives the true one",
                name(row)
            )
        }
        Finding::NoRoof(row) => format!(
            "{}: no time, work or traffic that a roof applies to",
            name(row)
        ),
        Finding::Share(row, ref share) => format!("{}: {}", name(row), of_share(share)),
    }
}

fn of_growth(growth: Growth, style: &Style) -> String {
    let note = match growth.extent {
        Extent::Within | Extent::Past => "",
        Extent::Excused => "; within the error",
        Extent::Negligible => "; too little to matter",
        Extent::TooVague => "; the error is too wide to tell, and `rprof run --twice` narrows it",
    };
    let (noun, limit) = (noun(growth.quantity), growth.limit);
    let movement = movement(growth.change, growth.quantity, style);
    format!("{noun} {movement} (limit +{limit}%{note})")
}

fn of_share(share: &Share) -> String {
    let doubt = match (share.above_roof, share.outcome()) {
        (Some(cause), _) => format!("; above it, most likely since {}", cause.explanation()),
        (None, Outcome::Unknown) => {
            "; too little is known to tell, and `rprof run --twice` measures more".into()
        }
        _ => String::new(),
    };
    let percent = |share| format!("{:.1}%", share * 100.0);
    let reached = Cells::new(&Style::DOCUMENT).value(Some(share.binding.share), percent);
    let (roof, limit) = (share.binding.roof.name(), share.limit);
    format!("{reached} of the {roof} roof (at least {limit}%{doubt})")
}

fn the(subject: Subject) -> &'static str {
    match subject {
        Subject::Profile => "the profile",
        Subject::Baseline => "the baseline",
    }
}

fn noun(quantity: Quantity) -> String {
    match quantity {
        Quantity::Bytes(level) => format!("{} bytes", level.name()),
        other => other.title().into(),
    }
}

/// `+12%, 6.40 GB ±2% to 7.17 GB ±2%`
fn movement(change: Change, quantity: Quantity, style: &Style) -> String {
    let plain = Style {
        colour: false,
        ..*style
    };
    let cells = Cells::new(&plain);
    let [old, new] =
        [change.old, change.new].map(|figure| cells.with_error(Some(figure), quantity));
    match change.ratio() {
        _ if change.old == change.new => format!("unchanged, {new}"),
        Some(ratio) => format!("{}, {old} to {new}", number::change(ratio)),
        None => format!("{old} to {new}"),
    }
}
