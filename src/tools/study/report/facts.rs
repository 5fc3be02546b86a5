//! What ran, how the study ended, and what went wrong.

use std::collections::BTreeMap;

use super::part::named;
use crate::profile::{FORMAT, Profile, Row, Warning};
use crate::report::blocks::Block;
use crate::report::note::Note;
use crate::report::text::fit;
use crate::report::{Style, heading, number, printable};
use crate::tools::study::search::combinations;
use crate::tools::study::{Ending, Kind, Point, Study, Timed};

const LINES_OF_OUTPUT: usize = 4;

/// A line for the point at `place`, which has just run.
pub fn progress(study: &Study, place: usize) -> String {
    let point = &study.points[place];
    let label = match place.checked_sub(1).filter(|_| point.failure.is_none()) {
        Some(before) => study.difference(point, &study.points[before]),
        None => study.label(point),
    };
    let timed = point.timed(study.region.as_deref());
    let outcome = match (&point.failure, timed.and_then(|timed| timed.seconds())) {
        (Some(failure), _) => format!("failed: {}", failure.message),
        (None, seconds) => number::seconds(seconds.unwrap_or(0.0)),
    };
    let all = combinations(&study.sizes());
    printable(&format!("[{}/{all}] {label}: {outcome}", place + 1))
}

pub fn heading(study: &Study, profile: &Profile, style: &Style) -> Vec<Note> {
    let all = combinations(&study.sizes());
    let noun = match study.kind {
        Kind::Tune => "candidate",
        _ => "point",
    };
    let mut extent = format!(
        "{} of {}",
        study.points.len(),
        number::counted(all as u64, noun)
    );
    if let failed @ 1.. = study
        .points
        .iter()
        .filter(|it| it.failure.is_some())
        .count()
    {
        extent += &format!(", {failed} failed");
    }
    let plain = |why: &str| Note::plain("study:", format!("{extent}{why}"));
    let alert = |why: &str| Note::alert("partial:", format!("{extent}; {why}"));
    let ending = match study.ending {
        Ending::Complete => plain(""),
        Ending::Converged => plain("; no change to one parameter helped further"),
        Ending::AtRoof => plain("; the best reached its roof (--stop-at off searches on)"),
        Ending::OutOfTime => plain("; the budget was spent"),
        Ending::Interrupted => alert("the study was interrupted"),
        Ending::Failed if study.kind == Kind::Tune => alert("none worked"),
        Ending::Failed => alert("the failure ended the study"),
        Ending::Unfinished => alert("the study had not ended"),
    };
    vec![
        ending,
        Note::plain("machine:", heading::roofs(profile, style)),
    ]
}

/// Each with the last lines that it printed.
pub fn failures(study: &Study, most: usize, style: &Style) -> Vec<Block> {
    let mut failed = (study.points.iter()).filter_map(|it| Some((it, it.failure.as_ref()?)));
    let mut blocks = Vec::new();
    for (point, failure) in failed.by_ref().take(most) {
        let message = format!("{}: {}", study.label(point), failure.message);
        blocks.push(Note::alert("failed:", fit(&message, 400, style)).into());
        let lines: Vec<_> = failure.output.lines().collect();
        let last = &lines[lines.len().saturating_sub(LINES_OF_OUTPUT)..];
        blocks.push(Block::Output(
            last.iter().map(|line| printable(line)).collect(),
        ));
    }
    if let more @ 1.. = failed.count() {
        blocks.push(Note::alert("failed:", format!("{more} more, in the saved study")).into());
    }
    blocks
}

/// The id that [`as_profile`] gives to the figures of a region at one of the study's points.
pub fn row_id(study: &Study, region: &str, timed: &Timed) -> Option<String> {
    let holds = |point: &&Point| {
        point
            .regions
            .iter()
            .chain([&point.total])
            .any(|it| std::ptr::eq(it, timed))
    };
    Some(row_name(study, region, study.points.iter().find(holds)?))
}

fn row_name(study: &Study, region: &str, point: &Point) -> String {
    format!("{region} {}", study.label(point))
}

/// Each studied region at each point is a row, and each region's rows are a path.
pub fn as_profile(study: &Study) -> Profile {
    let mut profile = Profile {
        format: FORMAT,
        command: study.command.clone(),
        machine: study.machine.clone(),
        total: named(&Row::default(), "total".into()),
        warnings: warnings(study),
        ..Profile::default()
    };
    for track in study.tracks() {
        let mut path = Vec::new();
        for (point, timed) in track.steps {
            let name = row_name(study, track.name, point);
            path.push(name.clone());
            profile.regions.push(Row {
                id: name.clone(),
                ..named(&timed.row, name)
            });
        }
        profile
            .paths
            .extend((study.kind != Kind::Tune).then_some(path));
    }
    profile
}

/// Of those that points have, one of each kind.
fn warnings(study: &Study) -> Vec<Warning> {
    let mut kinds = BTreeMap::new();
    for point in &study.points {
        for warning in &point.warnings {
            kinds.entry(&warning.kind).or_insert((point, warning, 0)).2 += 1;
        }
    }
    let with_place = |(point, warning, count): (&Point, &Warning, usize)| {
        let others = (count > 1).then(|| format!(" (and {} more)", count - 1));
        let place = study.label(point) + &others.unwrap_or_default();
        Warning {
            kind: warning.kind.clone(),
            message: format!("At {place}: {}", warning.message),
        }
    };
    let own = study.warnings.iter().cloned();
    own.chain(kinds.into_values().map(with_place)).collect()
}
