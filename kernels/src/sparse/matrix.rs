//! A sparse matrix in compressed rows, from which every format is built.

use std::ops::Range;

use super::sort::sort_rows;

/// The most rows, columns or entries. Indices have 32 bits, and sorting compares them as signed.
pub const MOST: u64 = i32::MAX as u64;

/// Each row's columns ascend and are below `cols`. The kernels rely on it for memory safety.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    cols: usize,
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

/// Why a matrix of some size cannot be held.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TooLarge {
    #[error("{0} {1} are more than the limit of {MOST}")]
    Count(u64, &'static str),
    #[error(
        "{rows} x {cols} with {entries} entries needs {:.1} GB of memory, and {:.1} GB is free",
        *.needed as f64 / 1e9,
        *.free as f64 / 1e9
    )]
    Memory {
        rows: u64,
        cols: u64,
        entries: u64,
        needed: u64,
        free: u64,
    },
}

/// Checks that there is room to assemble a matrix, and then to multiply by a copy of it.
pub fn check_size(rows: u64, cols: u64, entries: u64, free: u64) -> Result<(), TooLarge> {
    let parts = [(entries, 40), (rows, 48), (cols, 24)];
    let needed = parts.iter().fold(0_u64, |sum, (count, bytes)| {
        sum.saturating_add(count.saturating_mul(*bytes))
    });
    if needed > free {
        return Err(TooLarge::Memory {
            rows,
            cols,
            entries,
            needed,
            free,
        });
    }
    let counts = [(rows, "rows"), (cols, "columns"), (entries, "entries")];
    match counts.into_iter().find(|(count, _)| *count > MOST) {
        Some((count, noun)) => Err(TooLarge::Count(count, noun)),
        None => Ok(()),
    }
}

/// The element of the vector that every product uses.
pub fn x_at(column: usize) -> f64 {
    (1 + column % 7) as f64
}

impl Matrix {
    /// `None` unless the arrays are valid compressed rows.
    pub fn new(cols: usize, starts: Vec<u32>, columns: Vec<u32>, values: Vec<f64>) -> Option<Self> {
        let is_row = |ends: &[u32]| {
            let row = columns.get(ends[0] as usize..ends[1] as usize);
            row.is_some_and(|row| {
                row.is_sorted_by(|a, b| a < b) && row.last().is_none_or(|&c| (c as usize) < cols)
            })
        };
        let is_valid = starts.first() == Some(&0)
            && starts.last().map(|&end| end as usize) == Some(values.len())
            && columns.len() == values.len()
            && cols.max(starts.len() - 1).max(values.len()) as u64 <= MOST
            && starts.windows(2).all(is_row);
        is_valid.then_some(Self {
            cols,
            starts,
            columns,
            values,
        })
    }

    /// From rows in any order of columns, all below `cols`. Entries in one place are summed.
    pub(super) fn from_unsorted(
        cols: usize,
        mut starts: Vec<u32>,
        mut columns: Vec<u32>,
        mut values: Vec<f64>,
    ) -> Self {
        sort_rows(&mut starts, &mut columns, &mut values);
        assert!(columns.iter().max().is_none_or(|&c| (c as usize) < cols));
        Self {
            cols,
            starts,
            columns,
            values,
        }
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn all_rows(&self) -> Range<usize> {
        0..self.rows()
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// Where each row starts, the columns and the values.
    pub fn arrays(&self) -> (&[u32], &[u32], &[f64]) {
        (&self.starts, &self.columns, &self.values)
    }

    /// The positions of the entries of `rows`.
    #[inline]
    pub fn span(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start] as usize..self.starts[rows.end] as usize
    }

    #[inline]
    pub fn length(&self, row: usize) -> usize {
        self.span(row..row + 1).len()
    }

    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let span = self.span(row..row + 1);
        (&self.columns[span.clone()], &self.values[span])
    }

    pub fn longest_row(&self) -> usize {
        self.longest_in(self.all_rows())
    }

    pub fn longest_in(&self, rows: Range<usize>) -> usize {
        rows.map(|row| self.length(row)).max().unwrap_or(0)
    }

    /// The upper one of two. It is HYB's width: an entry costs about twice as much in COO as in
    /// ELL, so a column of ELL pays if half of it is used.
    pub fn median_length(&self, rows: Range<usize>) -> usize {
        let mut lengths: Vec<_> = rows.map(|row| self.length(row)).collect();
        match lengths.len() {
            0 => 0,
            rows => *lengths.select_nth_unstable(rows / 2).1,
        }
    }

    /// How many values are infinite or NaN, and how many are subnormal.
    pub fn unusual_values(&self) -> (u64, u64) {
        let count = |is: fn(f64) -> bool| self.values.iter().filter(|&&it| is(it)).count() as u64;
        (count(|value| !value.is_finite()), count(f64::is_subnormal))
    }

    /// One element of the reference product with [`x_at`], and the sum of its terms' magnitudes.
    pub fn product_at(&self, row: usize) -> (f64, f64) {
        let (columns, values) = self.row(row);
        let terms = (columns.iter().zip(values)).map(|(&at, value)| value * x_at(at as usize));
        terms.fold((0.0, 0.0), |(sum, size), term| {
            (sum + term, size + term.abs())
        })
    }

    /// Compares `y` with those `rows` of the reference product.
    pub fn check(&self, rows: Range<usize>, y: &[f64]) -> Result<(), String> {
        for (row, &found) in rows.zip(y) {
            let (expected, size) = self.product_at(row);
            // The bound for summing in any order. Near overflow the order decides the result.
            let tolerance = 2.0 * f64::EPSILON * self.length(row) as f64 * size;
            if (2.0 * size).is_finite() {
                crate::compare(|| format!("y[{row}]"), found, expected, tolerance)?;
            }
        }
        Ok(())
    }

    /// The sum of the reference product's elements.
    pub fn checksum(&self) -> f64 {
        (0..self.rows()).fold(0.0, |sum, row| sum + self.product_at(row).0)
    }
}
