//! What a reader must know to trust the tables: sources, assumptions and warnings.

mod assumptions;
mod sources;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::selection::Judged;
use super::style::{ALERT, BOLD};
use super::text::{fit, names, paragraph, printable};
use super::{Selection, Style, heading};
use crate::model::{OTHER_MACHINE, exceeded_roofs};
use crate::profile::{Profile, Row, Warning};
pub use assumptions::{assumptions, assumptions_of};
pub use sources::{simulated_levels, sources_of};

/// Enough for a message that quotes a few long names to keep its ending, which says what to do.
const LONGEST_WARNING: usize = 600;

const WARNINGS_OF_A_KIND: usize = 10;

/// A paragraph that any format can show.
#[derive(Debug)]
pub struct Note {
    /// Such as `warning:`.
    pub lead: &'static str,
    pub text: String,
    pub is_alert: bool,
}

impl Note {
    pub fn plain(lead: &'static str, text: impl AsRef<str>) -> Self {
        Self {
            lead,
            text: printable(text.as_ref()),
            is_alert: false,
        }
    }

    pub fn alert(lead: &'static str, text: impl AsRef<str>) -> Self {
        Self {
            is_alert: true,
            ..Self::plain(lead, text)
        }
    }

    pub fn sentence(&self) -> String {
        format!("{} {}", self.lead, self.text)
    }

    pub fn paragraph(&self, style: &Style) -> String {
        let ink = if self.is_alert { ALERT } else { BOLD };
        paragraph((ink, self.lead), &self.text, style)
    }
}

pub fn paragraphs(notes: impl IntoIterator<Item = Note>, style: &Style) -> String {
    notes
        .into_iter()
        .map(|note| note.paragraph(style))
        .collect()
}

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

/// The values for each key, in the order in which the keys first appear.
fn grouped<K: Ord + Clone, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut places = BTreeMap::new();
    let mut groups = Vec::new();
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(value);
    }
    groups
}
