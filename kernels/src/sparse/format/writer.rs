//! Fills the arrays of one pass, in order.

use super::sizes::{MARGIN, PANEL};
use crate::Array;

pub enum Columns {
    Narrow(Array<u16>),
    Wide(Array<u32>),
}

/// What is left unwritten is padding: zero times an element of x, added to the panel's first row.
pub struct Writer<'a> {
    pub values: &'a mut [f64],
    pub places: &'a mut [u16],
    pub(super) columns: &'a mut Columns,
    pub(super) bases: &'a [u32],
    pub(super) first_row: usize,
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
