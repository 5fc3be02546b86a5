//! Shows how two profiles differ.

mod html;
mod json;
mod terminal;

use std::collections::{HashMap, HashSet};

use super::note::Note;
use super::selection::Kind;
use super::text::{fit, names};
use super::{Chart, Selection, Style, heading, notes};
use crate::compare::{Pair, Quantity, same_cache_model, same_caches, same_machine};
use crate::profile::{Profile, Row, Warning};

const ARROWS_IN_A_PICTURE: usize = 15;

pub struct Diff<'a> {
    old: &'a Profile,
    new: &'a Profile,
    total: Pair<'a>,
    /// In the order of [`Kind::ALL`].
    pairs: [Vec<Pair<'a>>; 3],
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a Profile, new: &'a Profile) -> Self {
        Self {
            old,
            new,
            total: Pair {
                old: Some(&old.total),
                new: Some(&new.total),
            },
            pairs: [
                Pair::all(&old.regions, &new.regions),
                Pair::of_functions(old, new),
                Pair::of_loops(old, new),
            ],
        }
    }

    /// An arrow for each row from where it was to where it is, under the new run's roofs.
    pub fn chart(&self, selection: &Selection) -> Chart<'a> {
        let mut chart = self.arrows(
            selection,
            selection.top.map_or(ARROWS_IN_A_PICTURE, |_| 100),
        );
        let [old, new] =
            [self.old, self.new].map(|run| fit(&heading::command(run), 38, &Style::DOCUMENT));
        chart.title = if old == new {
            format!("{new}, before and after")
        } else {
            format!("{old} → {new}")
        };
        let machine = Note::plain("machine:", heading::roofs(self.new, &Style::DOCUMENT));
        let notes = std::iter::once(machine).chain(self.notes(selection, &Style::DOCUMENT));
        chart.notes = notes.map(|note| note.sentence()).collect();
        chart
    }

    fn arrows(&self, selection: &Selection, most: usize) -> Chart<'a> {
        let matched = self.all_pairs().filter_map(Pair::both);
        let earlier: HashMap<_, _> = matched
            .map(|(old, new)| (std::ptr::from_ref(new), old))
            .collect();
        let mut chart = Chart::beside(self.new, selection, &selection.sections(self.new));
        chart.paths.clear();
        chart.keep(most);
        for index in 0..chart.rows.len().min(most) {
            if let Some(old) = earlier.get(&std::ptr::from_ref(chart.rows[index])) {
                chart.paths.push(vec![chart.rows.len(), index]);
                chart.rows.push(old);
            }
        }
        chart
    }

    fn all_pairs(&self) -> impl Iterator<Item = Pair<'a>> {
        self.pairs.iter().flatten().copied().chain([self.total])
    }

    /// The pairs that either run's own report would show, the longest first.
    fn shown(&self, kind: Kind, selection: &Selection) -> Vec<Pair<'a>> {
        let sections = [self.old, self.new].map(|run| selection.section(run, kind));
        let rows = sections.iter().flat_map(|section| &section.rows);
        let rows: HashSet<_> = rows.map(|judged| std::ptr::from_ref(judged.row)).collect();
        let is_shown = |pair: &Pair| {
            pair.rows()
                .any(|row| rows.contains(&std::ptr::from_ref(row)))
        };
        let mut pairs: Vec<_> = self.pairs[kind as usize]
            .iter()
            .copied()
            .filter(is_shown)
            .collect();
        let longest = |pair: &Pair| {
            pair.rows()
                .filter_map(|row| row.seconds.value())
                .fold(0.0, f64::max)
        };
        pairs.sort_by(|a, b| longest(b).total_cmp(&longest(a)));
        pairs.truncate(selection.top.unwrap_or(usize::MAX));
        pairs
    }

    fn notes(&self, selection: &Selection, style: &Style) -> Vec<Note> {
        let mut notes = Vec::new();
        for (kind, pairs) in Kind::ALL.into_iter().zip(&self.pairs) {
            let gone = pairs.iter().filter(|pair| pair.new.is_none());
            let added = pairs.iter().filter(|pair| pair.old.is_none());
            for (run, mut rows) in [
                ("old", gone.map(|pair| pair.latest()).collect::<Vec<_>>()),
                ("new", added.map(|pair| pair.latest()).collect()),
            ] {
                rows.sort_by(|a: &&Row, b| a.longest_first(b));
                if !rows.is_empty() {
                    let text = format!(
                        "{}s only in the {run} profile: {}",
                        kind.noun(),
                        names(rows, style)
                    );
                    notes.push(Note::plain("note:", text));
                }
            }
        }
        for (name, run) in [("old", self.old), ("new", self.new)] {
            let sections = selection.sections(run);
            let shown: Vec<_> = sections.iter().flat_map(|section| &section.rows).collect();
            let warnings = notes::above_roofs(&shown, run, style).into_iter();
            notes.extend(
                warnings.map(|it| Note::alert(it.lead, format!("In the {name} run, {}", it.text))),
            );
        }
        let warnings = self.warnings(style).into_iter();
        notes.extend(
            warnings.map(|it| Note::alert("warning:", format!("{} [{}]", it.message, it.kind))),
        );
        notes
    }

    /// What makes the comparison less than fair.
    fn warnings(&self, style: &Style) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let mut warn = |kind: &str, message: String| {
            warnings.push(Warning {
                kind: kind.into(),
                message,
            })
        };
        let (old, new) = (&self.old.machine, &self.new.machine);
        if !same_machine(old, new) {
            let message = "The runs have different machines or roofs, so a change in time or bound may \
                not be the program's. Each bound is against its own run's roofs, and the plot has the new ones.";
            warn("machines-differ", message.into());
        }
        if !same_caches(old, new) {
            let message = "The runs had different caches, which changes the traffic beyond L1. \
                `rprof run --machine OLD` simulates the old ones.";
            warn("caches-differ", message.into());
        }
        if !same_cache_model(self.old, self.new) {
            let message = "The runs were simulated by different versions of the cache model, which \
                changes the traffic beyond L1. Profile the old program again with this rprof.";
            warn("cache-models-differ", message.into());
        }
        let has_two_sources = |quantity: &Quantity| {
            let mut matched = self.all_pairs().filter_map(Pair::both);
            *quantity != Quantity::Seconds
                && matched.any(|(old, new)| !quantity.has_one_source(old, new))
        };
        let mixed: Vec<_> = Quantity::all(self.total.levels())
            .filter(has_two_sources)
            .map(Quantity::title)
            .collect();
        if !mixed.is_empty() {
            warn(
                "sources-differ",
                format!(
                    "{} came from different sources in the two runs.",
                    mixed.join(", ")
                ),
            );
        }
        for (name, run) in [("old", self.old), ("new", self.new)] {
            for fact in heading::facts(run, style)
                .into_iter()
                .filter(|fact| fact.is_alert)
            {
                warn(
                    "incomplete-run",
                    format!("In the {name} run, {}.", fact.sentence()),
                );
            }
        }
        warnings
    }
}
