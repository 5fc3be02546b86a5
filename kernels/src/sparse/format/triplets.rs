//! COO: a row, a column and a value for each entry.
//!
//! Each lane takes an eighth of a panel's entries. In order of rows, every addition to y would
//! wait for the one before.

use std::ops::Range;

use super::Shape;
use super::cursor::{Cursor, Index, Panel};
use super::pass::groups;
use super::sizes::PANEL;
use super::writer::Writer;
use crate::simd::{self, LINE, Vector};
use crate::sparse::Matrix;

pub fn trips(matrix: &Matrix, rows: &Range<usize>, after: usize) -> Vec<u32> {
    let trips = |panel: Range<usize>| {
        let entries = panel.map(|row| matrix.length(row).saturating_sub(after));
        entries.sum::<usize>().div_ceil(LINE) as u32
    };
    groups(rows, PANEL).map(trips).collect()
}

pub fn fill(matrix: &Matrix, shape: &Shape, after: usize, writer: &mut Writer) {
    let mut start = 0;
    for (panel, &trips) in groups(&shape.rows, PANEL).zip(&shape.trips) {
        let end = start + trips as usize * LINE;
        let mut at = start;
        for (place, row) in panel.enumerate() {
            let (columns, values) = matrix.row(row);
            for (&column, &value) in columns.iter().zip(values).skip(after) {
                writer.entry(at, row, column, value);
                writer.places[at] = place as u16;
                at += LINE;
                if at >= end {
                    at = start + at % LINE + 1;
                }
            }
        }
        start = end;
    }
}

/// `CLEARS` y first, unless it adds to another pass's result.
pub struct Triplets<const CLEARS: bool>;

impl<const CLEARS: bool> Panel for Triplets<CLEARS> {
    #[inline(always)]
    unsafe fn multiply<V: Vector, I: Index>(at: &mut Cursor<I>, trips: &[u32], y: &mut [f64]) {
        if CLEARS {
            y.fill(0.0);
        }
        let y = y.as_mut_ptr();
        for trip in 0..trips[0] as usize {
            // Hardware does not foresee the next panel's y among eight lanes.
            simd::prefetch(y.wrapping_add(PANEL + PANEL.min(trip * LINE)));
            at.prefetch_entries();
            simd::prefetch(at.places.wrapping_byte_add(2048));
            // SAFETY: a trip has eight entries, and their places are rows of the panel.
            unsafe {
                let mut terms = at.gather();
                for lane in (0..LINE).step_by(V::LANES) {
                    let term = terms.as_mut_ptr().add(lane);
                    (V::load(at.values.add(lane)) * V::load(term)).store(term);
                }
                for term in terms {
                    *y.add(at.places.read().into()) += term;
                    at.places = at.places.add(1);
                }
            }
            at.advance(LINE, LINE);
        }
    }
}
