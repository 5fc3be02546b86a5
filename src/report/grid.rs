//! Lays out a table whose first column holds names of any length.

use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding};
use textwrap::core::display_width;
use unicode_width::UnicodeWidthStr;

use super::Style;
use super::style::{BOLD, DIM};
use super::text::{fit, name};
use crate::profile::Row;
use crate::words::file_name;

/// Columns move closer together before names get less room than this.
const ROOM_FOR_NAMES: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Right,
    Left,
    /// On the left, and close to the column before, which it qualifies.
    Attached,
}

pub struct Column {
    pub title: &'static str,
    pub align: Align,
    pub cells: Vec<String>,
}

pub fn grid(title: &str, rows: &[&Row], columns: Vec<Column>, style: &Style) -> String {
    let labels = rows.iter().map(|row| label(row, style)).collect();
    labelled_grid(title, labels, columns, style)
}

/// How wide a label may be beside these columns.
pub fn room_for_names(columns: &[Column], style: &Style) -> usize {
    room_beside(&figures(columns, 2, style), style)
}

fn room_beside(lines: &[String], style: &Style) -> usize {
    let width = lines.iter().map(|line| display_width(line)).max();
    style.columns().saturating_sub(width.unwrap_or(0))
}

/// Each label is a name and its place. One too long for its column gets a line of its own above
/// its figures, as in `df`.
pub fn labelled_grid(
    title: &str,
    names: Vec<(String, String)>,
    mut columns: Vec<Column>,
    style: &Style,
) -> String {
    columns.retain(|column| column.cells.iter().any(|cell| !cell.is_empty()));
    let mut labels = vec![(style.paint(BOLD, title), title.width())];
    labels.extend(names.into_iter().map(|(name, place)| {
        let width = name.width() + place.width();
        (name + &style.paint(DIM, &place), width)
    }));
    let widest_within = |room| {
        let widths = labels.iter().map(|label| label.1);
        widths.filter(|&width| width <= room).max().unwrap_or(0)
    };

    let mut lines = figures(&columns, 2, style);
    let tight = figures(&columns, 1, style);
    let room = room_beside(&tight, style);
    // Columns move closer together if that saves a name its own line.
    if room_beside(&lines, style) < widest_within(room.max(ROOM_FOR_NAMES)) {
        lines = tight;
    }
    let room = room_beside(&lines, style);
    let indent = widest_within(room).max(widest_within(usize::MAX).min(room).min(ROOM_FOR_NAMES));

    let mut text = String::new();
    for ((label, width), line) in labels.iter().zip(&lines) {
        let line = line.trim_end();
        text += &match indent.checked_sub(*width) {
            Some(padding) => format!("{label}{:padding$}{line}\n", ""),
            None => format!("{label}\n{:indent$}{line}\n", ""),
        };
    }
    text
}

/// Where the row is, such as `solver.c:41`; empty if that is unknown or in its name already.
pub fn place(row: &Row) -> String {
    let place = match (&row.file, row.line, &row.module) {
        (Some(file), Some(line), _) => format!("{}:{line}", file_name(file)),
        (Some(path), None, _) | (None, _, Some(path)) => file_name(path).into(),
        (None, _, None) => String::new(),
    };
    if row.name.contains(&place) {
        String::new()
    } else {
        place
    }
}

/// The row's name and its place in the source.
pub fn label(row: &Row, style: &Style) -> (String, String) {
    let place = match place(row) {
        place if place.is_empty() => place,
        place => format!(" {}", fit(&place, style.columns() / 2, style)),
    };
    let name = name(row, style.columns().saturating_sub(place.width()), style);
    (name, place)
}

/// One line for the titles and one for each row, with `gap` spaces before each column.
fn figures(columns: &[Column], gap: usize, style: &Style) -> Vec<String> {
    let mut builder = Builder::new();
    for column in columns {
        let title = style.paint(BOLD, column.title);
        builder.push_column(std::iter::once(title).chain(column.cells.iter().cloned()));
    }
    let mut table = builder.build();
    table.with(tabled::settings::Style::empty());
    for (index, column) in columns.iter().enumerate() {
        let (alignment, gap) = match column.align {
            Align::Right => (Alignment::right(), gap),
            Align::Left => (Alignment::left(), gap),
            Align::Attached => (Alignment::left(), 1),
        };
        table.modify(Columns::one(index), (alignment, Padding::new(gap, 0, 0, 0)));
    }
    table.to_string().lines().map(String::from).collect()
}
