//! What the model knows of a matrix, or of a block of its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rprof_kernels::sparse::Matrix;
use rprof_kernels::sparse::reuse::Reuse;

use super::Hardware;
use crate::cuda::WARP;
use crate::storage::diagonals;

/// DIA is not considered with more.
pub const MOST_DIAGONALS: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    pub rows: f64,
    /// The elements of x that the rows reach.
    pub cols: f64,
    pub entries: f64,
    pub longest_row: f64,
    /// Of the rows' lengths.
    pub variance: f64,
    /// With each slice of rows padded to its longest.
    pub slice_slots: f64,
    /// The width of HYB's ELL part, and the entries that are left for COO.
    pub hyb_width: f64,
    pub hyb_rest: f64,
    /// `None` if there are more than [`MOST_DIAGONALS`].
    pub diagonals: Option<f64>,
    /// `None` if the columns are not known.
    pub gather: Option<Gather>,
}

/// The reads of x that follow no stream.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gather {
    /// Those that miss a multiprocessor's own cache.
    pub scattered: f64,
    /// Those that miss the shared one too.
    pub missed: f64,
}

/// Counts over some rows, which add up to those of longer runs.
#[derive(Clone)]
pub struct Counts {
    cols: usize,
    /// How many rows have each length.
    lengths: BTreeMap<usize, usize>,
    slice_slots: usize,
    diagonals: Option<BTreeSet<i64>>,
    lines_of_x: usize,
    gather: Gather,
}

impl Counts {
    /// Of each of the `strips`, which cover the matrix in order and start at multiples of a warp.
    pub fn of_each(matrix: &Matrix, strips: &[Range<usize>], hardware: Hardware) -> Vec<Self> {
        /// About what x keeps of a multiprocessor's cache, beside the matrix.
        const L1_BYTES: f64 = 32e3;
        let count = |(rows, reuse): (&Range<usize>, Reuse)| {
            let mut lengths = BTreeMap::new();
            (rows.clone()).for_each(|row| *lengths.entry(matrix.length(row)).or_default() += 1);
            let slices = rows.clone().step_by(WARP);
            let widths = slices.map(|first| matrix.longest_in(first..rows.end.min(first + WARP)));
            let streamed = 12.0 * (matrix.span(rows.clone()).len() + rows.len()) as f64;
            Self {
                cols: matrix.cols(),
                lengths,
                slice_slots: WARP * widths.sum::<usize>(),
                diagonals: diagonals(matrix, rows, MOST_DIAGONALS).map(BTreeSet::from_iter),
                lines_of_x: reuse.lines,
                gather: Gather {
                    scattered: reuse.misses(L1_BYTES, 0.0).scattered,
                    missed: reuse.misses(hardware.cache_bytes, streamed).scattered,
                },
            }
        };
        let reuse = Reuse::of_each(matrix, strips);
        strips.iter().zip(reuse).map(count).collect()
    }

    pub fn add(&mut self, other: &Self) {
        for (&length, rows) in &other.lengths {
            *self.lengths.entry(length).or_default() += rows;
        }
        self.slice_slots += other.slice_slots;
        let both = self.diagonals.as_ref().zip(other.diagonals.as_ref());
        self.diagonals = (both.map(|(a, b)| a | b)).filter(|all| all.len() <= MOST_DIAGONALS);
        self.lines_of_x += other.lines_of_x;
        self.gather.scattered += other.gather.scattered;
        self.gather.missed += other.gather.missed;
    }

    pub fn statistics(&self) -> Statistics {
        let sum = |of: &dyn Fn(f64) -> f64| -> f64 {
            let terms = self.lengths.iter();
            (terms.map(|(&length, &rows)| rows as f64 * of(length as f64))).fold(0.0, |a, b| a + b)
        };
        let (rows, entries) = (sum(&|_| 1.0), sum(&|length| length));
        let mean = entries / rows.max(1.0);
        let mut shorter = 0;
        let median = self.lengths.iter().find(|&(_, count)| {
            shorter += count;
            shorter > rows as usize / 2
        });
        let hyb_width = median.map_or(0.0, |(&length, _)| length as f64);
        Statistics {
            rows,
            cols: self.cols.min(8 * self.lines_of_x) as f64,
            entries,
            longest_row: self.lengths.keys().last().map_or(0.0, |&it| it as f64),
            variance: sum(&|length| (length - mean).powi(2)) / rows.max(1.0),
            slice_slots: self.slice_slots as f64,
            hyb_width,
            hyb_rest: sum(&|length| (length - hyb_width).max(0.0)),
            diagonals: self.diagonals.as_ref().map(|all| all.len() as f64),
            gather: Some(self.gather),
        }
    }
}
