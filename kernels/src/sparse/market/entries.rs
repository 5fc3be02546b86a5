//! The lines that follow the header.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Continue};

use super::assembly::Assembly;
use super::header::{Field, Header, Symmetry};
use super::text::{Cursor, Text};
use super::{Error, Problem};
use crate::sparse::Matrix;

pub fn read(text: &mut Text, header: &Header) -> Result<Matrix, Error> {
    let (promised, size_line) = (header.entries, header.size_line);
    let [rows, cols, entries] = [header.rows, header.cols, header.mirrored()].map(|it| it as usize);
    let mut assembly = Assembly::new(rows, cols, entries);
    let (mut next, mut found) = ((top_of_column(0, header), 0), 0);
    let (mut above, mut below) = (0, 0);
    text.each_line(true, |line| -> Result<ControlFlow<Infallible>, _> {
        if found == promised {
            return Err(Problem::TooMany {
                promised,
                size_line,
            });
        }
        found += 1;
        let (row, column) = match header.is_array {
            true => advance(&mut next, header),
            false => (
                index(line, "a row number", "row", header.rows)?,
                index(line, "a column number", "column", header.cols)?,
            ),
        };
        let value = value(line, header.field)?;
        assembly.add(row, column, value);
        (above, below) = (
            above + u64::from(row < column),
            below + u64::from(row > column),
        );
        match header.symmetry {
            Symmetry::Symmetric if row != column => assembly.add(column, row, value),
            Symmetry::Skew if row != column => assembly.add(column, row, -value),
            _ => {}
        }
        Ok(Continue(()))
    })?;
    if found < promised {
        let problem = Problem::TooFew {
            found,
            promised,
            size_line,
        };
        return Err(problem.at(text.line()));
    }
    let matrix = assembly.finish();
    // Entries on both sides do no harm, unless one has met the mirror image of another.
    let has_both_sides = header.symmetry != Symmetry::General && above > 0 && below > 0;
    match has_both_sides && (matrix.entries() as u64) < found + above + below {
        true => Err(Error::BothTriangles),
        false => Ok(matrix),
    }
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
