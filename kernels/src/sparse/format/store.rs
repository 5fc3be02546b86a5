//! The arrays of one pass, and how they are filled.

use std::ops::Range;

use super::pass::groups;
use super::sizes::{MARGIN, PANEL, STRIP};
use super::tiles::Tiling;
use super::writer::{Columns, Writer};
use super::{Options, Pass, Shape, rows, slices, triplets};
use crate::simd::LINE;
use crate::sparse::Matrix;
use crate::{Array, Error};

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

impl Pass {
    /// The rows in a group.
    pub fn height(self) -> usize {
        match self {
            Self::Rows => 1,
            Self::Triplets { .. } => PANEL,
            Self::Slices { .. } | Self::SortedSlices => LINE,
            Self::Diagonals => STRIP,
            Self::Blocks(side) => side,
        }
    }

    /// The values and the column indices of one trip.
    pub fn per_trip(self) -> (usize, usize) {
        match self {
            Self::Rows => (1, 1),
            Self::Triplets { .. } | Self::Slices { .. } | Self::SortedSlices => (LINE, LINE),
            Self::Diagonals => (STRIP, 1),
            Self::Blocks(side) => (side * side, 1),
        }
    }

    pub fn shape(self, matrix: &Matrix, rows: Range<usize>) -> Shape {
        let trips = match self {
            Self::Rows => rows.clone().map(|row| matrix.length(row) as u32).collect(),
            Self::Triplets { after } => triplets::trips(matrix, &rows, after.unwrap_or(0)),
            Self::Slices { width: Some(width) } => vec![width as u32; rows.len().div_ceil(LINE)],
            Self::Slices { width: None } => slices::trips(matrix, &rows, false),
            Self::SortedSlices => slices::trips(matrix, &rows, true),
            Self::Diagonals => Tiling::Diagonals.trips(matrix, &rows),
            Self::Blocks(side) => Tiling::Blocks(side).trips(matrix, &rows),
        };
        Shape::new(self, rows, trips)
    }
}
