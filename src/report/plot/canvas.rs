//! A grid of terminal cells that holds braille lines and text.

use unicode_width::UnicodeWidthStr;

use crate::report::Style;
use crate::report::style::Ink;

/// The bit of each of a braille cell's dots, by row from the top and then by column.
const BRAILLE_BITS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// A column and a row, counted from the top left. It may lie outside the canvas.
pub type Spot = (isize, isize);

#[derive(Clone, Default)]
struct Cell {
    dots: u8,
    /// Hides the dots. A text is kept whole in its first cell, and the rest hold empty ones.
    text: Option<String>,
    ink: Ink,
}

pub struct Canvas {
    width: usize,
    rows: Vec<Vec<Cell>>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self {
            width,
            rows: vec![vec![Cell::default(); width]; height],
        }
    }

    /// The braille dot for a position in the unit square.
    fn pixel(&self, (x, y): (f64, f64)) -> (usize, usize) {
        let scale = |share: f64, pixels: usize| ((share * pixels as f64) as usize).min(pixels - 1);
        (
            scale(x, self.width * 2),
            scale(1.0 - y, self.rows.len() * 4),
        )
    }

    pub fn spot(&self, position: (f64, f64)) -> Spot {
        let (x, y) = self.pixel(position);
        (x as isize / 2, y as isize / 4)
    }

    /// Where lines meet, the earlier keeps its colour.
    pub fn line(&mut self, from: (f64, f64), to: (f64, f64), ink: Ink) {
        let (start, end) = (self.pixel(from), self.pixel(to));
        let steps = start.0.abs_diff(end.0).max(start.1.abs_diff(end.1)).max(1);

        for step in 0..=steps {
            let between = |a: usize, b: usize| (a * (steps - step) + b * step + steps / 2) / steps;
            let (x, y) = (between(start.0, end.0), between(start.1, end.1));
            let cell = &mut self.rows[y / 4][x / 2];
            if cell.dots == 0 {
                cell.ink = ink;
            }
            cell.dots |= BRAILLE_BITS[y % 4][x % 2];
        }
    }

    fn cells(&self, (column, row): Spot, width: usize) -> Option<&[Cell]> {
        let column = usize::try_from(column).ok()?;
        self.rows
            .get(usize::try_from(row).ok()?)?
            .get(column..column + width)
    }

    /// Whether a text would lie on the canvas, and hide no other.
    fn has_room(&self, spot: Spot, width: usize) -> bool {
        let cells = self.cells(spot, width);
        cells.is_some_and(|cells| cells.iter().all(|cell| cell.text.is_none()))
    }

    /// The same, and hide no line either.
    pub fn is_clear(&self, spot: Spot, width: usize) -> bool {
        let mut cells = self.cells(spot, width).into_iter().flatten();
        self.has_room(spot, width) && cells.all(|cell| cell.dots == 0)
    }

    /// Takes back a text that was written on clear cells.
    pub fn erase(&mut self, (column, row): Spot, width: usize) {
        self.rows[row as usize][column as usize..][..width].fill(Cell::default());
    }

    pub fn has_text(&self, spot: Spot) -> bool {
        self.cells(spot, 1)
            .is_some_and(|cells| cells[0].text.is_some())
    }

    /// Does nothing where there is no room.
    pub fn write(&mut self, spot: Spot, text: &str, ink: Ink) {
        if !self.has_room(spot, text.width()) {
            return;
        }
        let cells = &mut self.rows[spot.1 as usize][spot.0 as usize..][..text.width()];
        for (index, cell) in cells.iter_mut().enumerate() {
            cell.text = Some(if index == 0 {
                text.into()
            } else {
                String::new()
            });
            cell.ink = ink;
        }
    }

    pub fn lines(&self, style: &Style) -> impl Iterator<Item = String> {
        self.rows.iter().map(|row| {
            let runs = row.chunk_by(|a, b| a.ink == b.ink).map(|run| {
                let text: String = run.iter().map(|cell| cell.glyphs(style)).collect();
                style.paint(run[0].ink, &text)
            });
            runs.collect::<String>().trim_end().to_owned()
        })
    }
}

impl Cell {
    fn glyphs(&self, style: &Style) -> String {
        let has_row = |row: usize| self.dots & (BRAILLE_BITS[row][0] | BRAILLE_BITS[row][1]) != 0;
        match &self.text {
            Some(text) => text.clone(),
            None if self.dots == 0 => " ".into(),
            None if style.unicode => char::from_u32(0x2800 + u32::from(self.dots))
                .into_iter()
                .collect(),
            None if has_row(1) || has_row(2) => "-".into(),
            None if has_row(0) => "'".into(),
            None => ".".into(),
        }
    }
}
