//! The warnings that change what a reader should believe or do.

use std::collections::HashSet;

use super::{Entry, Summary};
use crate::report::Style;
use crate::report::notes::{Note, rows_above_roofs};
use crate::report::text::fit_words;

/// Three lines of the screen.
const LONGEST: usize = 270;

/// These put every figure in doubt, so they come first.
const GRAVE: [&str; 8] = [
    "uncounted",
    "not-counted",
    "runs-differ",
    "no-second-run",
    "window-empty",
    "backends-disagree",
    "markers-not-connected",
    "cpu-contention",
];

/// These change no figure.
const HARMLESS: [&str; 3] = ["roofs-not-cached", "mappings-left", "ceiling-skipped"];

impl Summary<'_> {
    /// One of each kind, the gravest first.
    pub(super) fn warnings(&self, entries: &[Entry], style: &Style) -> Vec<Note> {
        let own = self
            .profile
            .warnings
            .iter()
            .map(|it| (&*it.kind, &it.message));
        let of_roofs = self
            .profile
            .machine
            .caveats
            .iter()
            .map(|it| (&*it.kind, &it.message));
        let mut kinds = HashSet::from(HARMLESS);
        let (grave, others): (Vec<_>, Vec<_>) = (own.chain(of_roofs))
            .filter(|(kind, _)| kinds.insert(kind))
            .partition(|(kind, _)| GRAVE.contains(kind));

        let rows: Vec<_> = entries
            .iter()
            .chain([&self.total])
            .map(|it| it.row)
            .collect();
        let above_roofs = rows_above_roofs(&rows, self.profile, style);
        let messages = (grave.into_iter().map(|it| it.1))
            .chain(above_roofs.iter().map(|note| &note.text))
            .chain(others.into_iter().map(|it| it.1));
        let note = |message: &String| Note::alert("warning:", fit_words(message, LONGEST, style));
        messages.map(note).collect()
    }
}
