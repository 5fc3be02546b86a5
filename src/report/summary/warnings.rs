//! The warnings that change what a reader should believe or do.

use std::collections::HashSet;

use super::{Entry, Summary};
use crate::model::KERNEL_TIME_LIMIT;
use crate::report::Style;
use crate::report::note::Note;
use crate::report::notes::{assumptions, rows_above_roofs};
use crate::report::selection::Judged;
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

/// These change no figure of the program, and ask nothing of the reader.
const HARMLESS: [&str; 4] = [
    "roofs-not-cached",
    "roofs-noisy",
    "mappings-left",
    "ceiling-skipped",
];

impl Summary<'_> {
    /// One of each kind, the gravest first.
    pub fn warnings(&self, rows: usize, style: &Style) -> Vec<Note> {
        let entries = &self.listed[..rows.min(self.listed.len())];
        let all = (self.profile.warnings.iter()).chain(&self.profile.machine.warnings);
        let mut kinds = HashSet::from(HARMLESS);
        let (grave, others): (Vec<_>, Vec<_>) = all
            .map(|it| (&*it.kind, &it.message))
            .filter(|(kind, _)| kinds.insert(kind) && self.touches(kind, entries))
            .partition(|(kind, _)| GRAVE.contains(kind));

        let rows: Vec<_> = entries
            .iter()
            .chain([&self.total])
            .map(|it| it.row)
            .collect();
        let above_roofs = rows_above_roofs(&rows, self.profile, style);
        let distorted = rows.iter().filter(|row| row.distorted);
        let distorted = Vec::from_iter(distorted.map(|row| Judged::new(row, self.profile)));
        let without_rates = assumptions(&Vec::from_iter(&distorted), self.profile, style);
        let messages = (grave.into_iter().map(|it| it.1))
            .chain(
                above_roofs
                    .iter()
                    .chain(&without_rates)
                    .map(|note| &note.text),
            )
            .chain(others.into_iter().map(|it| it.1));
        let note = |message: &String| Note::alert("warning:", fit_words(message, LONGEST, style));
        messages.map(note).collect()
    }

    /// Whether a kind of warning says something new about these rows.
    fn touches(&self, kind: &str, entries: &[Entry]) -> bool {
        let has_doubtful_roof = |entry: &Entry| {
            let verdict = &entry.analysis.verdict;
            let mut roofs = self
                .profile
                .machine
                .bandwidth
                .iter()
                .filter(|it| it.doubtful);
            let binding = verdict.binding.as_ref();
            binding.is_some_and(|binding| roofs.any(|it| it.level == binding.roof.name()))
        };
        let is_in_kernel = |entry: &Entry| {
            let times = entry.row.system_seconds.zip(entry.row.cpu_seconds);
            times.is_some_and(|(system, cpu)| system > KERNEL_TIME_LIMIT * cpu)
        };
        match kind {
            "roof-doubtful" => entries.iter().chain([&self.total]).any(has_doubtful_roof),
            "kernel-time"
                if self
                    .best_advice()
                    .is_some_and(|it| it.1.kind == "avoid-page-faults") =>
            {
                false
            }
            "kernel-time" => !self.lists_regions || entries.iter().any(is_in_kernel),
            // The rows that are shown get a warning of their own.
            "time-distorted" => false,
            _ => true,
        }
    }
}
