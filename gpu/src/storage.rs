//! Lays out a block of rows as the kernels of kernels.cu read it.

use std::borrow::Cow;
use std::ops::Range;

use rprof_kernels::sparse::Matrix;

use crate::cuda::WARP;
use crate::{Format, Kernel};

/// The entries of a warp, in the kernels that share out entries. Eight steps spread the cost of
/// starting, and a million entries still give 4,000 warps.
pub const WARP_SHARE: usize = 8 * WARP;

/// The input of one launch. The fields are those of `Arguments`.
#[derive(Default)]
pub struct Pass<'a> {
    pub function: &'static str,
    pub threads: usize,
    /// It adds to y, which must be cleared first unless an earlier pass wrote it.
    pub adds: bool,
    pub starts: Vec<u32>,
    pub row_numbers: Vec<u32>,
    pub columns: Cow<'a, [u32]>,
    pub values: Cow<'a, [f64]>,
    pub count: usize,
    pub width: usize,
}

pub fn passes<'a>(matrix: &'a Matrix, rows: &Range<usize>, kernel: Kernel) -> Vec<Pass<'a>> {
    let block = Rows { matrix, rows };
    match kernel.format {
        Format::CsrScalar => vec![block.csr("csr_scalar", 1)],
        Format::CsrVector => vec![block.csr("csr_vector", kernel.group as usize)],
        Format::CsrBalanced => vec![block.balanced()],
        Format::Coo => vec![block.coo(0)],
        Format::Ell => vec![block.ell(matrix.longest_in(rows.clone()))],
        Format::Dia => vec![block.dia()],
        Format::Hyb => {
            let width = matrix.median_length(rows.clone());
            vec![block.ell(width), block.coo(width)]
        }
        Format::Sell => vec![block.sell()],
    }
}

/// The diagonals that have an entry in `rows`, as column less row, in order. `None` past `most`.
pub fn diagonals(matrix: &Matrix, rows: &Range<usize>, most: usize) -> Option<Vec<i64>> {
    let (mut is_seen, mut found) = (vec![false; matrix.cols() + rows.len()], Vec::new());
    for row in rows.clone() {
        for &column in matrix.row(row).0 {
            if !std::mem::replace(&mut is_seen[column as usize + (rows.end - 1 - row)], true) {
                found.push(i64::from(column) - row as i64);
            }
        }
        if found.len() > most {
            return None;
        }
    }
    found.sort_unstable();
    Some(found)
}

struct Rows<'a, 'r> {
    matrix: &'a Matrix,
    rows: &'r Range<usize>,
}

impl<'a> Rows<'a, '_> {
    /// Each row's number in the block, its columns and its values.
    fn each(&self) -> impl Iterator<Item = (usize, (&'a [u32], &'a [f64]))> {
        self.rows
            .clone()
            .map(|row| self.matrix.row(row))
            .enumerate()
    }

    /// Between a row's entries in ELL and DIA. It aligns each warp's loads, if that costs little.
    fn stride(&self) -> usize {
        match self.rows.len() {
            few @ ..1024 => few,
            many => many.next_multiple_of(WARP),
        }
    }

    fn csr(&self, function: &'static str, group: usize) -> Pass<'a> {
        let (starts, columns, values) = self.matrix.arrays();
        let span = self.matrix.span(self.rows.clone());
        let starts = starts[self.rows.start..=self.rows.end].iter();
        Pass {
            function,
            threads: group * self.rows.len(),
            starts: starts.map(|start| start - span.start as u32).collect(),
            columns: columns[span.clone()].into(),
            values: values[span].into(),
            width: group.ilog2() as usize,
            ..Pass::default()
        }
    }

    fn balanced(&self) -> Pass<'a> {
        let mut pass = by_entries(self.csr("csr_balanced", 1));
        let row_of = |entry| {
            pass.starts
                .partition_point(|&start| start as usize <= entry)
                - 1
        };
        let firsts = (0..pass.count).step_by(WARP_SHARE).map(row_of);
        let rows = firsts.chain([self.rows.len().saturating_sub(1)]);
        pass.row_numbers = rows.map(|row| row as u32).collect();
        pass
    }

    /// Of the entries that follow the first `skipped` of each row.
    fn coo(&self, skipped: usize) -> Pass<'a> {
        let (mut row_numbers, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (row, (own_columns, own_values)) in self.each() {
            columns.extend_from_slice(own_columns.get(skipped..).unwrap_or_default());
            values.extend_from_slice(own_values.get(skipped..).unwrap_or_default());
            row_numbers.resize(values.len(), row as u32);
        }
        by_entries(Pass {
            function: "coo",
            row_numbers,
            columns: columns.into(),
            values: values.into(),
            ..Pass::default()
        })
    }

    /// Of up to `width` entries of each row.
    fn ell(&self, width: usize) -> Pass<'a> {
        let (count, lengths) = (self.stride(), self.each().map(|it| it.1.0.len().min(width)));
        Pass {
            function: "ell",
            starts: lengths.map(|length| length as u32).collect(),
            count,
            ..self.side_by_side(count * width, width, |row, entry| row + entry * count)
        }
    }

    fn sell(&self) -> Pass<'a> {
        let mut starts = vec![0];
        for first in self.rows.clone().step_by(WARP) {
            let longest = self
                .matrix
                .longest_in(first..self.rows.end.min(first + WARP));
            starts.push(starts[starts.len() - 1] + longest as u32);
        }
        let slots = WARP * starts[starts.len() - 1] as usize;
        let slot = |row: usize, entry| (starts[row / WARP] as usize + entry) * WARP + row % WARP;
        let pass = self.side_by_side(slots, usize::MAX, slot);
        Pass {
            function: "sell",
            starts,
            ..pass
        }
    }

    /// For a thread a row. Padding is zero times the first element of x, which stays in cache.
    fn side_by_side(
        &self,
        slots: usize,
        width: usize,
        slot: impl Fn(usize, usize) -> usize,
    ) -> Pass<'a> {
        let (mut columns, mut values) = (vec![0; slots], vec![0.0; slots]);
        for (row, (own_columns, own_values)) in self.each() {
            let entries = own_columns.iter().zip(own_values).take(width);
            for (entry, (&column, &value)) in entries.enumerate() {
                let slot = slot(row, entry);
                (columns[slot], values[slot]) = (column, value);
            }
        }
        Pass {
            threads: self.rows.len(),
            columns: columns.into(),
            values: values.into(),
            ..Pass::default()
        }
    }

    fn dia(&self) -> Pass<'a> {
        let diagonals = diagonals(self.matrix, self.rows, usize::MAX).expect("there is no limit");
        let firsts = Vec::from_iter(diagonals.iter().map(|it| it + self.rows.start as i64));
        let count = self.stride();
        let mut values = vec![0.0; count * firsts.len()];
        for (row, (own_columns, own_values)) in self.each() {
            let mut diagonal = 0;
            for (&column, &value) in own_columns.iter().zip(own_values) {
                while firsts[diagonal] + (row as i64) < i64::from(column) {
                    diagonal += 1;
                }
                values[row + diagonal * count] = value;
            }
        }
        Pass {
            function: "dia",
            threads: self.rows.len(),
            width: firsts.len(),
            columns: firsts.into_iter().map(|column| column as u32).collect(),
            values: values.into(),
            count,
            ..Pass::default()
        }
    }
}

/// Gives each warp an equal share of the entries.
fn by_entries(pass: Pass) -> Pass {
    Pass {
        threads: pass.values.len().div_ceil(WARP_SHARE) * WARP,
        adds: true,
        count: pass.values.len(),
        width: WARP_SHARE,
        ..pass
    }
}
