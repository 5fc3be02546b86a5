//! A diff as a page: the new run's, with the changes and an arrow from each old dot.

use super::Diff;
use crate::compare::{Change, Direction, Pair, Quantity};
use crate::report::cells::Cells;
use crate::report::html::Page;
use crate::report::note::Note;
use crate::report::selection::Kind;
use crate::report::text::short_name;
use crate::report::{Selection, Style, heading, number, printable};

const STYLE: &Style = &Style::DOCUMENT;

impl Diff<'_> {
    /// Reads the source files that the new profile names.
    pub fn html(&self, selection: &Selection) -> anyhow::Result<String> {
        let cells = Cells::new(STYLE);
        let [old, new] = [self.old, self.new].map(heading::command);
        let (warnings, notes): (Vec<_>, Vec<_>) = self
            .notes(selection, STYLE)
            .into_iter()
            .partition(|it| it.is_alert);
        let sentences = [Some(self.change_of_time()), self.largest_change()];
        let sentences = Vec::from_iter(sentences.into_iter().flatten());
        let mut after = Vec::from(Kind::ALL.map(|kind| self.table(kind, selection, &cells)));
        after.push(vec![Note::plain("key:", super::terminal::KEY).into()]);
        let page = Page {
            title: printable(&match old == new {
                true => format!("{new}, before and after"),
                false => format!("{old} → {new}"),
            }),
            answer: [Note::plain("", sentences.join(" "))]
                .into_iter()
                .chain(warnings)
                .collect(),
            after,
            notes: [Note::plain("machine:", heading::roofs(self.new, STYLE))]
                .into_iter()
                .chain(notes)
                .collect(),
            pairs: self.all_pairs().filter_map(Pair::both).collect(),
            ..Page::default()
        };
        page.render(self.new, &[], selection)
    }

    fn change_of_time(&self) -> String {
        let Some(change) = Change::of(Quantity::Seconds, &self.old.total, &self.new.total) else {
            return "One of the runs was not timed.".into();
        };
        let verdict = match (change.direction(), change.ratio()) {
            (Direction::Same, _) => ", the same".into(),
            (Direction::Unclear, _) => ", which is within the error bars".into(),
            (Direction::Shrank, Some(ratio)) if ratio > 0.0 => {
                format!(": {} times as fast", number::plain(1.0 / ratio))
            }
            (Direction::Grew, Some(ratio)) => format!(": {} times as long", number::plain(ratio)),
            _ => String::new(),
        };
        format!("The run went {}{verdict}.", from_to(change))
    }

    /// Of the first kind of row that has a clear one.
    fn largest_change(&self) -> Option<String> {
        let clear = |pair: &Pair| {
            let (old, new) = pair.both()?;
            let change = Change::of(Quantity::Seconds, old, new)?;
            matches!(change.direction(), Direction::Grew | Direction::Shrank)
                .then(|| (change, short_name(new, 60, STYLE)))
        };
        let size = |change: &Change| (change.new.value - change.old.value).abs();
        let largest = |pairs: &Vec<Pair>| {
            pairs
                .iter()
                .filter_map(clear)
                .max_by(|a, b| size(&a.0).total_cmp(&size(&b.0)))
        };
        let (change, name) = self.pairs.iter().find_map(largest)?;
        Some(format!(
            "The largest change is in {name}, {}.",
            from_to(change)
        ))
    }
}

fn from_to(change: Change) -> String {
    let [old, new] =
        [change.old, change.new].map(|it| Cells::new(STYLE).figure(Some(it), number::seconds));
    format!("from {old} to {new}")
}
