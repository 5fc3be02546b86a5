//! Tables and paragraphs that the terminal and the page both show.

use super::Style;
use super::grid::{Align, Column, label, labelled_grid};
use super::note::Note;
use super::style::DIM;
use super::text::fit;
use crate::profile::Row;

pub enum Block {
    Table(Table),
    Note(Note),
    /// Lines that a program printed.
    Output(Vec<String>),
}

pub struct Table {
    pub title: String,
    /// A name and its place for each line.
    pub labels: Vec<(String, String)>,
    pub columns: Vec<Column>,
    /// The lines that the page sets off, each with the reason.
    pub marks: Vec<(usize, &'static str)>,
}

impl Table {
    pub fn new(title: &str, rows: &[&Row], mut columns: Vec<Column>, style: &Style) -> Self {
        columns.retain(|column| column.cells.iter().any(|cell| !cell.is_empty()));
        Self {
            title: title.into(),
            labels: rows.iter().map(|row| label(row, style)).collect(),
            columns,
            marks: Vec::new(),
        }
    }

    /// The titles of the columns that qualify no other.
    pub fn titles(&self) -> Vec<&'static str> {
        self.groups().map(|group| group[0].title).collect()
    }

    /// One for each of [`Self::titles`], with that title.
    pub fn cells(&self, line: usize) -> Vec<(&'static str, String)> {
        let cell = |group: &[Column]| {
            let parts = Vec::from_iter(group.iter().map(|column| &*column.cells[line]));
            (group[0].title, parts.join(" ").trim().into())
        };
        self.groups().map(cell).collect()
    }

    pub fn mark(&self, line: usize) -> Option<&'static str> {
        self.marks.iter().find(|it| it.0 == line).map(|it| it.1)
    }

    fn groups(&self) -> impl Iterator<Item = &[Column]> {
        self.columns
            .chunk_by(|_, next| next.align == Align::Attached)
    }
}

impl From<Note> for Block {
    fn from(note: Note) -> Self {
        Self::Note(note)
    }
}

pub fn text(blocks: impl IntoIterator<Item = Block>, style: &Style) -> String {
    let quoted = |line: &String| {
        let line = fit(line, style.columns() - 4, style);
        format!("  {} {line}\n", style.paint(DIM, "|"))
    };
    let text = |block| match block {
        Block::Table(it) => labelled_grid(&it.title, it.labels, it.columns, style),
        Block::Note(note) => note.paragraph(style),
        Block::Output(lines) => lines.iter().map(quoted).collect(),
    };
    blocks.into_iter().map(text).collect()
}
