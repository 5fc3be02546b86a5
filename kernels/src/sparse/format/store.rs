//! The arrays of one pass, and how they are filled.

use std::ops::Range;

use super::pass::groups;
use super::tiles::Tiling;
use super::{MARGIN, Options, PANEL, Pass, Shape, rows, slices, triplets};
use crate::sparse::Matrix;
use crate::{Array, Error};

pub enum Columns {
    Narrow(Array<u16>),
    Wide(Array<u32>),
}

/// A column is stored as its position in the padded x, less its panel's base.
pub struct Store {
    pub shape: Shape,
    pub values: Array<f64>,
    pub columns: Columns,
    pub places: Array<u16>,
    pub bases: Vec<u32>,
}

/// From the lowest column of `rows` to the highest.
fn reach(matrix: &Matrix, rows: Range<usize>) -> Range<u32> {
    let ends = rows.filter_map(|row| {
        let columns = matrix.row(row).0;
        Some(*columns.first()?..*columns.last()?)
    });
    let widest = ends.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    widest.unwrap_or(0..0)
}

pub fn fits_16_bits(matrix: &Matrix, rows: &Range<usize>) -> bool {
    groups(rows, PANEL).all(|panel| reach(matrix, panel).len() + MARGIN <= u16::MAX.into())
}

impl Store {
    pub fn new(matrix: &Matrix, shape: Shape, options: &Options) -> Result<Self, Error> {
        let panels = groups(&shape.rows, PANEL);
        let bases: Vec<_> = panels.map(|panel| reach(matrix, panel).start).collect();
        let mut values = options.array(shape.values())?;
        let mut places = options.array(shape.places())?;
        let mut columns = match options.compress && fits_16_bits(matrix, &shape.rows) {
            true => Columns::Narrow(options.array(shape.columns())?),
            false => Columns::Wide(options.array(shape.columns())?),
        };
        let writer = &mut Writer {
            values: &mut values,
            places: &mut places,
            columns: &mut columns,
            bases: &bases,
            first_row: shape.rows.start,
        };
        match shape.pass {
            Pass::Rows => rows::fill(matrix, &shape, writer),
            Pass::Triplets { after } => triplets::fill(matrix, &shape, after.unwrap_or(0), writer),
            Pass::Slices { .. } | Pass::SortedSlices => slices::fill(matrix, &shape, writer),
            Pass::Diagonals => Tiling::Diagonals.fill(matrix, &shape, writer),
            Pass::Blocks(side) => Tiling::Blocks(side).fill(matrix, &shape, writer),
        }
        Ok(Self {
            shape,
            values,
            columns,
            places,
            bases,
        })
    }

    pub fn bytes(&self) -> usize {
        self.shape.bytes(matches!(self.columns, Columns::Narrow(_)))
    }
}

/// What is left unwritten is padding: zero times an element of x, added to the panel's first row.
pub struct Writer<'a> {
    pub values: &'a mut [f64],
    pub places: &'a mut [u16],
    columns: &'a mut Columns,
    bases: &'a [u32],
    first_row: usize,
}

impl Writer<'_> {
    /// Makes index `at`, which `row` uses, point to `position` in the padded x.
    #[inline]
    pub fn point(&mut self, at: usize, row: usize, position: usize) {
        let index = position - self.bases[(row - self.first_row) / PANEL] as usize;
        match self.columns {
            Columns::Narrow(columns) => columns[at] = index as u16,
            Columns::Wide(columns) => columns[at] = index as u32,
        }
    }

    /// For the passes that keep an index for each value.
    #[inline]
    pub fn entry(&mut self, at: usize, row: usize, column: u32, value: f64) {
        self.values[at] = value;
        self.point(at, row, column as usize + MARGIN);
    }
}
