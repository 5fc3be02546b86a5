//! CSR: each row in turn, eight entries at a time and then one by one.

use super::Shape;
use super::cursor::{Cursor, Index, Panel};
use super::writer::Writer;
use crate::simd::{LINE, Vector};
use crate::sparse::Matrix;

pub fn fill(matrix: &Matrix, shape: &Shape, writer: &mut Writer) {
    let mut at = 0;
    for row in shape.rows.clone() {
        let (columns, values) = matrix.row(row);
        for (&column, &value) in columns.iter().zip(values) {
            writer.entry(at, row, column, value);
            at += 1;
        }
    }
}

pub struct Rows;

impl Panel for Rows {
    #[inline(always)]
    unsafe fn multiply<V: Vector, I: Index>(at: &mut Cursor<I>, trips: &[u32], y: &mut [f64]) {
        for (&length, y) in trips.iter().zip(y) {
            let (mut left, mut sum) = (length as usize, 0.0);
            if V::LANES > 1 && left >= LINE {
                let mut sums = [V::splat(0.0); LINE];
                for _ in 0..left / LINE {
                    // SAFETY: the row has eight more entries.
                    unsafe { at.accumulate(&mut sums) };
                }
                for vector in &sums[..LINE / V::LANES] {
                    sum = vector.add_to(sum);
                }
                left %= LINE;
            }
            at.prefetch_entries();
            for _ in 0..left {
                // SAFETY: the row has one more entry.
                sum += unsafe { *at.values * at.source().read_volatile() };
                at.advance(1, 1);
            }
            *y = sum;
        }
    }
}
