//! The entries, and their assembly into rows.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Continue};

use super::header::{Field, Header, Symmetry};
use super::text::{Cursor, Text};
use super::{Error, Problem};
use crate::simd::prefetch;
use crate::sparse::Matrix;

const LOOK_AHEAD: usize = 32;

/// In the file's order, counted from 0.
struct Entries {
    rows: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

pub fn read(text: &mut Text, header: &Header) -> Result<Matrix, Error> {
    let (promised, size_line) = (header.entries, header.size_line);
    let mut entries = Entries {
        rows: in_huge_pages(Vec::with_capacity(promised as usize)),
        columns: in_huge_pages(Vec::with_capacity(promised as usize)),
        values: in_huge_pages(Vec::with_capacity(promised as usize)),
    };
    let mut next = (top_of_column(0, header), 0);
    text.each_line(true, |line| -> Result<ControlFlow<Infallible>, _> {
        if entries.values.len() as u64 == promised {
            return Err(Problem::TooMany {
                promised,
                size_line,
            });
        }
        let (row, column) = match header.is_array {
            true => advance(&mut next, header),
            false => (
                index(line, "a row number", "row", header.rows)?,
                index(line, "a column number", "column", header.cols)?,
            ),
        };
        entries.rows.push(row);
        entries.columns.push(column);
        entries.values.push(value(line, header.field)?);
        Ok(Continue(()))
    })?;
    let found = entries.values.len() as u64;
    if found < promised {
        let problem = Problem::TooFew {
            found,
            promised,
            size_line,
        };
        return Err(problem.at(text.line()));
    }
    Ok(entries.assemble(header))
}

/// Page faults and missed translations would take a third of the time of a large file.
fn in_huge_pages<T>(mut array: Vec<T>) -> Vec<T> {
    const HUGE_PAGE: usize = 2 << 20;
    let start = array.as_mut_ptr().cast::<libc::c_void>();
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let bytes = (array.capacity() * size_of::<T>()).saturating_sub(skipped);
    let (start, bytes) = (start.wrapping_byte_add(skipped), bytes - bytes % HUGE_PAGE);
    if bytes > 0 {
        // SAFETY: the range is the array's, and this advice changes no contents.
        unsafe { libc::madvise(start, bytes, libc::MADV_HUGEPAGE) };
    }
    array
}

/// The first row that an array lists of `column`.
fn top_of_column(column: u32, header: &Header) -> u32 {
    match header.symmetry {
        Symmetry::General => 0,
        Symmetry::Symmetric => column,
        Symmetry::Skew => column + 1,
    }
}

fn advance(next: &mut (u32, u32), header: &Header) -> (u32, u32) {
    let (row, column) = *next;
    *next = match u64::from(row) + 1 < header.rows {
        true => (row + 1, column),
        false => (top_of_column(column + 1, header), column + 1),
    };
    (row, column)
}

#[inline(always)]
fn index(
    line: &mut Cursor,
    expected: &'static str,
    what: &'static str,
    count: u64,
) -> Result<u32, Problem> {
    match line.count(expected)? {
        index if (1..=count).contains(&index) => Ok(index as u32 - 1),
        index => Err(Problem::OutOfRange { what, index, count }),
    }
}

#[inline(always)]
fn value(line: &mut Cursor, field: Field) -> Result<f64, Problem> {
    if field == Field::Pattern {
        return Ok(1.0);
    }
    let value = line.number("a number")?;
    if field == Field::Complex {
        line.number("an imaginary part")?;
    } else if field == Field::Integer && value.fract() != 0.0 {
        let expected = "an integer, as the banner says";
        return Err(Problem::expected(expected, value.to_string().as_bytes()));
    }
    Ok(value)
}

impl Entries {
    /// A counting sort. It is stable, so a file in order of columns gives rows that are in order.
    fn assemble(self, header: &Header) -> Matrix {
        let mirror = match header.symmetry {
            Symmetry::General => None,
            Symmetry::Symmetric => Some(1.0),
            Symmetry::Skew => Some(-1.0),
        };
        let places = || self.rows.iter().zip(&self.columns);
        // Row r is counted at r + 2, so that filling through r + 1 leaves its start at r.
        let mut starts = in_huge_pages(vec![0_u32; header.rows as usize + 2]);
        for (&row, &column) in places() {
            starts[row as usize + 2] += 1;
            if mirror.is_some() && row != column {
                starts[column as usize + 2] += 1;
            }
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let cols = header.cols as usize;
        if mirror.is_none() && self.rows.is_sorted() {
            starts.remove(0);
            return Matrix::from_unsorted(cols, starts, self.columns, self.values);
        }
        let mut columns = in_huge_pages(vec![0; total as usize]);
        let mut values = in_huge_pages(vec![0.0; total as usize]);
        for (at, ((&row, &column), &value)) in places().zip(&self.values).enumerate() {
            // In a shuffled file every store would miss.
            if let Some(&soon) = self.rows.get(at + LOOK_AHEAD) {
                let next = starts[soon as usize + 1] as usize;
                prefetch(columns.as_ptr().wrapping_add(next));
                prefetch(values.as_ptr().wrapping_add(next));
            }
            let mut put = |row: u32, column, value| {
                let next = &mut starts[row as usize + 1];
                (columns[*next as usize], values[*next as usize]) = (column, value);
                *next += 1;
            };
            put(row, column, value);
            if let Some(sign) = mirror.filter(|_| row != column) {
                put(column, row, sign * value);
            }
        }
        starts.pop();
        Matrix::from_unsorted(cols, starts, columns, values)
    }
}
