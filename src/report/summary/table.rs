//! The one table of the regions or places that matter.

use unicode_width::UnicodeWidthStr;

use super::{Entry, Summary};
use crate::model::Interval;
use crate::report::cells::Cells;
use crate::report::grid::{Align, Column, labelled_grid, room_for_names};
use crate::report::style::{DIM, PLAIN};
use crate::report::text::{fit, fit_words, paragraph};
use crate::report::{Style, limit, notes, number};

/// Narrower than this, the times of regions give way to their names.
const COLUMNS_FOR_TIME: usize = 96;

impl Summary<'_> {
    pub(super) fn table(&self, entries: &[Entry], style: &Style) -> String {
        let cells = Cells::new(style);
        let lines: Vec<_> = entries.iter().chain([&self.total]).collect();
        let columns = self.columns(&lines, &cells);
        let has_reached =
            (columns.last()).is_some_and(|it| it.cells.iter().any(|cell| !cell.is_empty()));
        let room = room_for_names(&columns, style);
        let digits = entries.len().to_string().len();
        let label = |(index, entry): (usize, &&Entry)| {
            let number = match index < entries.len() {
                true => (index + 1).to_string(),
                false => String::new(),
            };
            let with_file = digits + 1 + entry.label.text(true).width() <= room;
            let place = fit(&entry.label.place(with_file), style.columns() / 2, style);
            let name = fit_words(
                &entry.label.name,
                style.columns() - digits - 1 - place.width(),
                style,
            );
            (format!("{number:>digits$} {name}"), place)
        };
        let labels = lines.iter().enumerate().map(label).collect();
        let noun = if self.lists_regions {
            "region"
        } else {
            "place"
        };
        let table = labelled_grid(&format!("{:digits$} {noun}", ""), labels, columns, style);

        let rows: Vec<_> = entries
            .iter()
            .map(|it| it.row)
            .chain([self.total.row])
            .collect();
        let key = [
            self.omissions(entries.len(), noun, style),
            has_reached
                .then(|| "\"reached\" is the speed as a share of what the limit allows.".into()),
            (entries
                .iter()
                .any(|it| limit::likely_roof(&it.analysis).is_some()))
            .then(|| "\"?\" marks a likely limit.".into()),
            cells.key(),
            notes::simulated_levels(&rows),
        ];
        let key = Vec::from_iter(key.into_iter().flatten()).join(" ");
        let key = paragraph((PLAIN, ""), &key, style);
        table
            + &key
                .lines()
                .map(|line| style.paint(DIM, line) + "\n")
                .collect::<String>()
    }

    fn columns(&self, lines: &[&Entry], cells: &Cells) -> Vec<Column> {
        use Align::{Attached, Left, Right};
        let column = |title, align, cell: &dyn Fn(&Entry) -> String| Column {
            title,
            align,
            cells: lines.iter().map(|entry| cell(entry)).collect(),
        };
        let billions = |figure: Option<Interval>| {
            cells.figure(figure.map(|it| it.divided_by(1e9)), number::plain)
        };
        let mut columns = vec![column("of run", Right, &|it| {
            cells.percent(limit::share_of_run(it.row, self.total.row))
        })];
        if self.lists_regions {
            if cells.style.columns() >= COLUMNS_FOR_TIME {
                columns.insert(
                    0,
                    column("time", Right, &|it| {
                        cells.figure(Interval::own_seconds(it.row), number::seconds)
                    }),
                );
            }
            columns.push(column("GFLOP", Right, &|it| {
                billions(Interval::flops(it.row))
            }));
            columns.push(column("GB", Right, &|it| {
                billions(
                    it.analysis
                        .verdict
                        .level
                        .and_then(|level| Interval::bytes(it.row, level)),
                )
            }));
        }
        // The whole program has as many limits as it has places.
        let has_limit = |it: &Entry| lines.len() == 1 || !std::ptr::eq(it, &self.total);
        columns.extend([
            column("FLOP/B", Right, &|it| {
                cells.intensity(it.row, &it.analysis.verdict)
            }),
            column("at", Attached, &|it| cells.level(it.analysis.verdict.level)),
            column("GFLOP/s", Right, &|it| {
                cells.rate(it.row, &it.analysis.verdict)
            }),
            column("limit", Left, &|it| match has_limit(it) {
                true => {
                    limit::words(&it.analysis).unwrap_or_else(|| cells.style.paint(DIM, "unknown"))
                }
                false => String::new(),
            }),
            column("reached", Right, &|it| {
                let reached = limit::reached(it.row, &it.analysis).filter(|_| has_limit(it));
                reached
                    .map(|it| cells.percent(Some(it)))
                    .unwrap_or_default()
            }),
        ]);
        columns
    }

    fn omissions(&self, shown: usize, noun: &str, style: &Style) -> Option<String> {
        let matching = number::counted(self.matching as u64, noun);
        match &self.selection.filter {
            Some(filter) if shown < self.matching => Some(format!(
                "\"{}\" matches {matching}, of which these are the longest.",
                fit(filter, 32, style)
            )),
            Some(filter) => Some(format!(
                "\"{}\" matches {matching}.",
                fit(filter, 32, style)
            )),
            None => (shown < self.matching).then(|| format!("The longest {shown} of {matching}.")),
        }
    }
}
