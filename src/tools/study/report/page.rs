//! A study as a page: all that the terminal says, above the roofline of its points.

use super::{MOST_PLOTTED, MOST_REGIONS, Report, facts, table};
use crate::report::blocks::Block;
use crate::report::cells::Cells;
use crate::report::html::Page;
use crate::report::note::Note;
use crate::report::{Selection, Style, notes, printable};
use crate::tools::study::Kind;

impl Report<'_> {
    pub fn html(mut self, selection: &Selection) -> anyhow::Result<String> {
        let style = &Style::DOCUMENT;
        let (partial, mut facts): (Vec<_>, Vec<_>) =
            facts::heading(self.study, &self.profile, style)
                .into_iter()
                .partition(|it| it.is_alert);
        let machine = facts.pop();
        let headline = self.parts.first().and_then(|it| it.headline.as_ref());
        let answer = (partial.into_iter())
            .chain(headline.map(|it| Note::plain("", it)))
            .chain(facts)
            .chain(self.above_roofs(style))
            .chain(notes::warnings(&self.profile, MOST_REGIONS, style));
        let mut page = Page {
            title: printable(&self.title()),
            answer: answer.collect(),
            curves: self.curves(MOST_PLOTTED),
            notes: machine.into_iter().chain(self.sources(style)).collect(),
            is_study: true,
            ..Page::default()
        };

        let (cells, left_out) = (Cells::new(style), self.left_out());
        let mut order = Vec::new();
        self.profile.paths.clear();
        for part in &mut self.parts {
            let table = Block::Table(table::table(part, self.study, &cells));
            let notes = part.omitted.take().into_iter().chain(part.notes.drain(..));
            page.before
                .push([table].into_iter().chain(notes.map(Block::from)).collect());
            let id = |timed| facts::row_id(self.study, part.region, timed);
            order.extend(part.lines.iter().filter_map(|line| id(line.1)));
            self.profile
                .paths
                .push(part.steps.iter().filter_map(|timed| id(timed)).collect());
        }
        page.before
            .push(left_out.map(Block::from).into_iter().collect());
        page.before
            .push(facts::failures(self.study, usize::MAX, style));

        // In the order of the tables. The candidates that those leave out follow, the fastest first.
        let place = |id: &String| order.iter().position(|it| it == id).unwrap_or(usize::MAX);
        self.profile.regions.sort_by(|a, b| b.longest_first(a));
        self.profile
            .regions
            .sort_by_cached_key(|row| place(&row.id));
        page.first = order
            .first()
            .filter(|_| self.study.kind == Kind::Tune)
            .cloned();
        let selection = Selection {
            view: Some(self.view),
            ..selection.clone()
        };
        page.render(&self.profile, &[], &selection)
    }
}
