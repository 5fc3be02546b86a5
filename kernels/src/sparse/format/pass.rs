//! One loop over a thread's rows: what it stores and does, known before it is built.

use std::ops::Range;

use crate::simd::{Isa, LINE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Rows,
    /// With `after`, it adds to y the entries that follow so many in their row.
    Triplets {
        after: Option<usize>,
    },
    /// With `width`, rows are cut or padded to it.
    Slices {
        width: Option<usize>,
    },
    SortedSlices,
    Diagonals,
    Blocks(usize),
}

/// `rows` in runs of `height`, of which the last may be short.
pub fn groups(rows: &Range<usize>, height: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let end = rows.end;
    (rows.clone().step_by(height)).map(move |first| first..end.min(first + height))
}

pub struct Shape {
    pub pass: Pass,
    pub rows: Range<usize>,
    /// For each group.
    pub trips: Vec<u32>,
    pub total_trips: usize,
}

impl Shape {
    pub fn new(pass: Pass, rows: Range<usize>, trips: Vec<u32>) -> Self {
        Self {
            pass,
            rows,
            total_trips: trips.iter().map(|&trips| trips as usize).sum(),
            trips,
        }
    }

    /// `rows` must start with a panel, and end with one or with the last row.
    pub fn groups_of(&self, rows: &Range<usize>) -> Range<usize> {
        let group = |row: usize| (row - self.rows.start).div_ceil(self.pass.height());
        group(rows.start)..group(rows.end)
    }

    /// Those of [`Self::groups_of`].
    pub fn of_rows(&self, rows: &Range<usize>) -> Self {
        Self::new(
            self.pass,
            rows.clone(),
            self.trips[self.groups_of(rows)].into(),
        )
    }

    /// Padding included.
    pub fn values(&self) -> usize {
        self.total_trips * self.pass.per_trip().0
    }

    pub fn columns(&self) -> usize {
        self.total_trips * self.pass.per_trip().1
    }

    /// Row numbers within a panel.
    pub fn places(&self) -> usize {
        match self.pass {
            Pass::Triplets { .. } => self.values(),
            Pass::SortedSlices => self.trips.len() * LINE,
            _ => 0,
        }
    }

    /// Of the stored matrix, all of which a product reads.
    pub fn bytes(&self, narrow: bool) -> usize {
        let index = if narrow { 2 } else { 4 };
        8 * self.values() + index * self.columns() + 2 * self.places() + 4 * self.trips.len()
    }

    /// As executed: padding and the sums of partial results count.
    pub fn flops(&self, isa: Isa) -> usize {
        let sums = match self.pass {
            Pass::Rows if isa != Isa::Scalar => {
                LINE * self.trips.iter().filter(|&&n| n as usize >= LINE).count()
            }
            Pass::Blocks(side) => self.trips.len() * side * (side - 1),
            _ => 0,
        };
        2 * self.values() + sums
    }
}
