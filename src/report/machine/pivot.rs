//! A table that is filled a cell at a time, by the names of its row and column.

use std::collections::HashMap;

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding};
use textwrap::core::display_width;

use crate::report::Style;
use crate::report::style::BOLD;
use crate::report::text::{fit, paragraph};

const GAP: usize = 2;
const WIDEST_NAME: usize = 28;
/// More than any probe gives. It bounds the work that a damaged file can cause.
const MOST_NAMES: usize = 100;

/// Rows and columns keep the order in which they were first named.
#[derive(Default)]
pub struct Pivot {
    rows: Vec<String>,
    columns: Vec<String>,
    cells: HashMap<(usize, usize), String>,
}

fn place(names: &mut Vec<String>, name: &str) -> Option<usize> {
    names.iter().position(|known| known == name).or_else(|| {
        (names.len() < MOST_NAMES).then(|| {
            names.push(name.into());
            names.len() - 1
        })
    })
}

impl Pivot {
    /// Fixes the order of some columns. Those that stay empty are not shown.
    pub fn with_columns(columns: &[&str]) -> Self {
        Self {
            columns: columns.iter().map(|&name| name.into()).collect(),
            ..Self::default()
        }
    }

    pub fn set(&mut self, row: &str, column: &str, text: String) {
        if let Some(cell) = place(&mut self.rows, row).zip(place(&mut self.columns, column)) {
            self.cells.insert(cell, text);
        }
    }

    /// Nothing if there are no cells. Columns that do not fit go on in another table below.
    pub fn render(&self, title: &str, note: &str, corner: &str, style: &Style) -> String {
        if self.cells.is_empty() {
            return String::new();
        }
        let name = |name: &str| fit(name, WIDEST_NAME.min(style.columns() / 2), style);
        let heading = |text: &str| std::iter::once(style.paint(BOLD, &name(text)));
        let rows = self.rows.iter().map(|row| name(row));
        let names: Vec<String> = heading(corner).chain(rows).collect();
        let width = |cells: &[String]| cells.iter().map(|c| display_width(c)).max().unwrap_or(0);

        let mut tables: Vec<Vec<Vec<String>>> = Vec::new();
        let mut room = 0;
        for (column, title) in self.columns.iter().enumerate() {
            let cells = || (0..self.rows.len()).map(|row| self.cells.get(&(row, column)));
            if cells().all(|cell| cell.is_none()) {
                continue;
            }
            let cells = cells().map(|cell| name(cell.map_or("-", String::as_str)));
            let cells: Vec<String> = heading(title).chain(cells).collect();
            let needed = GAP + width(&cells);
            if needed > room {
                tables.push(vec![names.clone()]);
                room = style.columns().saturating_sub(width(&names));
            }
            room = room.saturating_sub(needed);
            tables
                .last_mut()
                .into_iter()
                .for_each(|t| t.push(cells.clone()));
        }
        let mut text = paragraph((BOLD, title), note, style);
        text.extend(tables.into_iter().map(lay_out));
        text
    }
}

fn lay_out(columns: Vec<Vec<String>>) -> String {
    let mut builder = Builder::new();
    columns
        .into_iter()
        .for_each(|column| builder.push_column(column));
    let mut table = builder.build();
    table.with(tabled::settings::Style::empty());
    table.modify(Columns::first(), Padding::zero());
    table.modify(
        Columns::new(1..),
        (Alignment::right(), Padding::new(GAP, 0, 0, 0)),
    );
    format!("{table}\n")
}
