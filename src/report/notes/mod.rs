//! What a reader must know to trust the tables: sources, assumptions and warnings.

mod assumptions;
mod grouped;
mod sources;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub use assumptions::{assumptions, assumptions_of};
use grouped::grouped;
pub use sources::{simulated_levels, sources_of};

use super::note::Note;
use super::selection::Judged;
use super::text::{fit, names};
use super::{Selection, Style, heading};
use crate::model::{OTHER_MACHINE, exceeded_roofs};
use crate::profile::{Profile, Row, Warning};

/// Enough for a message that quotes a few long names to keep its ending, which says what to do.
const LONGEST_WARNING: usize = 600;

const WARNINGS_OF_A_KIND: usize = 10;

/// The notes and warnings that end a report of `rows`.
pub fn all(rows: &[&Judged], profile: &Profile, selection: &Selection, style: &Style) -> Vec<Note> {
    let most = selection.top.unwrap_or(0).max(WARNINGS_OF_A_KIND);
    let mut notes = assumptions(rows, profile, style);
    notes.extend(above_roofs(rows, profile, style));
    notes.extend(warnings(profile, most, style));
    notes
}

/// What must travel with a picture of `rows`, which may be seen without the report.
pub fn for_picture(profile: &Profile, rows: &[&Row]) -> Vec<String> {
    let style = &Style::DOCUMENT;
    let facts = heading::facts(profile, style)
        .into_iter()
        .filter(|note| note.lead != "run:");
    let foreign = profile.warnings.iter().find(|it| it.kind == OTHER_MACHINE);
    let foreign =
        foreign.map(|it| Note::alert("warning:", fit(&it.message, LONGEST_WARNING, style)));
    let kinds: BTreeSet<_> = profile.warnings.iter().map(|it| it.kind.as_str()).collect();
    let kinds = kinds
        .into_iter()
        .filter(|&kind| kind != OTHER_MACHINE)
        .collect::<Vec<_>>()
        .join(", ");
    let others = (!kinds.is_empty()).then(|| Note::alert("warnings in the report:", kinds));
    let notes = facts
        .chain(sources_of(rows, style))
        .chain(rows_above_roofs(rows, profile, style))
        .chain(foreign)
        .chain(others);
    notes.map(|note| note.sentence()).collect()
}

/// A warning for each likely cause, with the rows and the roofs that it is for.
pub fn above_roofs(rows: &[&Judged], profile: &Profile, style: &Style) -> Vec<Note> {
    let causes = rows.iter().flat_map(|Judged { row, verdict }| {
        let exceeded = exceeded_roofs(row, verdict, profile).into_iter();
        let causes = grouped(exceeded.map(|(roof, cause)| (cause, roof.name()))).into_iter();
        causes.map(|(cause, mut roofs)| {
            roofs.sort();
            ((cause, roofs), *row)
        })
    });
    let warnings = grouped(causes).into_iter().map(|((cause, roofs), rows)| {
        let noun = if roofs.len() > 1 { "roofs" } else { "roof" };
        let (names, roofs) = (names(rows, style), roofs.join(" and "));
        let cause = profile.fit_remedy(cause.explanation().into());
        Note::alert(
            "warning:",
            format!("{names}: above the {roofs} {noun}. Most likely {cause}."),
        )
    });
    warnings.collect()
}

/// The same, for rows that have not been judged.
pub fn rows_above_roofs(rows: &[&Row], profile: &Profile, style: &Style) -> Vec<Note> {
    let judged: Vec<_> = rows.iter().map(|row| Judged::new(row, profile)).collect();
    above_roofs(&Vec::from_iter(&judged), profile, style)
}

/// The profile's warnings and its machine's, up to `most` of each kind.
pub fn warnings(profile: &Profile, most: usize, style: &Style) -> Vec<Note> {
    let warnings = profile.warnings.iter().chain(&profile.machine.warnings);
    let mut notes = Vec::new();
    let mut seen = HashSet::new();
    let mut counts = BTreeMap::new();
    for Warning { kind, message } in warnings.filter(|&warning| seen.insert(warning)) {
        let count = counts.entry(kind).or_insert(0);
        *count += 1;
        if *count <= most {
            let (message, kind) = (fit(message, LONGEST_WARNING, style), fit(kind, 32, style));
            notes.push(Note::alert("warning:", format!("{message} [{kind}]")));
        }
    }
    for (kind, count) in counts.into_iter().filter(|&(_, count)| count > most) {
        let count = count - most;
        let message = format!(
            "{count} more of the kind [{}] are in the profile.",
            fit(kind, 32, style)
        );
        notes.push(Note::alert("warning:", message));
    }
    notes
}
