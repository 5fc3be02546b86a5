//! A diff as tables and a plot.

use super::Diff;
use crate::compare::{Change, Pair, Quantity};
use crate::model::judge;
use crate::profile::{Profile, Row};
use crate::report::blocks::{Block, Table, text};
use crate::report::cells::Cells;
use crate::report::change::change;
use crate::report::grid::{Align, Column};
use crate::report::note::Note;
use crate::report::selection::Kind;
use crate::report::style::BOLD;
use crate::report::text::{fit, paragraph, spaced};
use crate::report::{Selection, Style, heading, note, number};

const ARROWS: usize = 8;

pub(super) const KEY: &str = "\"=\" is exactly the same; a change in brackets, or \"?\", is within the error \
    bars. Those of time leave out the noise between runs.";

impl Diff<'_> {
    pub fn terminal(&self, selection: &Selection, style: &Style) -> String {
        let run = |lead, run: &Profile| {
            paragraph(
                (BOLD, lead),
                &fit(&heading::command(run), style.columns() - 5, style),
                style,
            )
        };
        let cells = Cells::new(style);
        let mut blocks = vec![run("old:", self.old) + &run("new:", self.new)];
        blocks.extend(Kind::ALL.map(|kind| text(self.table(kind, selection, &cells), style)));
        let key = format!("{KEY} {}", cells.key().unwrap_or_default());
        let tables = spaced(blocks) + &paragraph((BOLD, "key:"), key.trim_end(), style);

        spaced([
            tables,
            self.arrows(selection, ARROWS).terminal(style),
            note::paragraphs(self.notes(selection, style), style),
        ])
    }

    pub(super) fn table(&self, kind: Kind, selection: &Selection, cells: &Cells) -> Vec<Block> {
        let mut pairs = self.shown(kind, selection);
        let left_out = self.pairs[kind as usize].len() - pairs.len();
        if kind == Kind::Region {
            pairs.insert(0, self.total);
        }
        let column = |title, align, cell: &dyn Fn(Pair) -> String| Column {
            title,
            align,
            cells: pairs.iter().copied().map(cell).collect(),
        };
        let time = |row: Option<&Row>| {
            row.map_or("absent".into(), |row| {
                cells.figure(Quantity::Seconds.of(row), number::seconds)
            })
        };
        let mut columns = vec![
            column("old", Align::Right, &|pair| time(pair.old)),
            column("new", Align::Right, &|pair| time(pair.new)),
        ];
        for quantity in Quantity::all(self.total.levels()) {
            let cell = |(old, new): (&Row, &Row)| change(Change::of(quantity, old, new), cells);
            columns.push(column(quantity.title(), Align::Right, &|pair| {
                pair.both().map(cell).unwrap_or_default()
            }));
        }
        columns.push(column("bound", Align::Left, &|pair| {
            self.bounds(pair, cells)
        }));

        let rows: Vec<_> = pairs.iter().map(|pair| pair.latest()).collect();
        let mut blocks = Vec::new();
        if !rows.is_empty() {
            blocks.push(Block::Table(Table::new(
                kind.noun(),
                &rows,
                columns,
                cells.style,
            )));
        }
        if left_out > 0 {
            let rows = number::counted(left_out as u64, &format!("more {}", kind.noun()));
            blocks.push(
                Note::plain(
                    "",
                    format!("{rows} not shown; choose with --top and --filter."),
                )
                .into(),
            );
        }
        blocks
    }

    fn bounds(&self, pair: Pair, cells: &Cells) -> String {
        let runs = [(pair.old, self.old), (pair.new, self.new)].into_iter();
        let bounds = runs.filter_map(|(row, run)| Some(cells.bound(&judge(row?, &run.machine))));
        let mut bounds: Vec<_> = bounds.collect();
        bounds.dedup();
        bounds.join(cells.style.glyph("→", "->"))
    }
}
