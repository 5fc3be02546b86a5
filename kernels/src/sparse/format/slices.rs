//! SELL-8-sigma and ELL: eight rows side by side, one in each lane, padded to one length.

use std::cmp::Reverse;
use std::ops::Range;

use super::cursor::{Cursor, Index, Panel, put};
use super::pass::groups;
use super::sizes::PANEL;
use super::writer::Writer;
use super::{Pass, Shape};
use crate::simd::{LINE, Vector, prefetch};
use crate::sparse::Matrix;

/// The rows of `panel` in the order of their lanes.
fn order(matrix: &Matrix, panel: Range<usize>, sorted: bool) -> Vec<usize> {
    let mut order: Vec<_> = panel.collect();
    if sorted {
        order.sort_by_key(|&row| Reverse(matrix.length(row)));
    }
    order
}

pub fn trips(matrix: &Matrix, rows: &Range<usize>, sorted: bool) -> Vec<u32> {
    let longest = |slice: &[usize]| slice.iter().map(|&row| matrix.length(row) as u32).max();
    let mut trips = Vec::new();
    for panel in groups(rows, PANEL) {
        trips.extend(order(matrix, panel, sorted).chunks(LINE).flat_map(longest));
    }
    trips
}

pub fn fill(matrix: &Matrix, shape: &Shape, writer: &mut Writer) {
    let sorted = shape.pass == Pass::SortedSlices;
    let (mut widths, mut start) = (shape.trips.iter(), 0);
    for panel in groups(&shape.rows, PANEL) {
        let order = order(matrix, panel.clone(), sorted);
        if sorted {
            // Spare lanes go to the spare elements after the last row.
            let rows = order.iter().copied().chain(panel.end..);
            let places = writer.places[panel.start - shape.rows.start..].iter_mut();
            for (place, row) in places.take(PANEL).zip(rows) {
                *place = (row - panel.start) as u16;
            }
        }
        for (slice, &width) in order.chunks(LINE).zip(&mut widths) {
            for (lane, &row) in slice.iter().enumerate() {
                let (columns, values) = matrix.row(row);
                for (trip, (&column, &value)) in (0..width).zip(columns.iter().zip(values)) {
                    writer.entry(start + trip as usize * LINE + lane, row, column, value);
                }
            }
            start += width as usize * LINE;
        }
    }
}

pub struct Slices<const SORTED: bool>;

impl<const SORTED: bool> Panel for Slices<SORTED> {
    #[inline(always)]
    unsafe fn multiply<V: Vector, I: Index>(at: &mut Cursor<I>, trips: &[u32], y: &mut [f64]) {
        let y = y.as_mut_ptr();
        for (slice, &width) in trips.iter().enumerate() {
            let mut sums = [V::splat(0.0); LINE];
            // SAFETY: a slice has `width` times eight entries and, if sorted, eight places in y.
            unsafe {
                for _ in 0..width {
                    at.accumulate(&mut sums);
                }
                if !SORTED {
                    put(&sums, LINE, y.add(slice * LINE));
                    continue;
                }
                // Hardware does not foresee stores in this order.
                prefetch(y.wrapping_add(PANEL + slice * LINE));
                let mut lanes = [0.0; LINE];
                put(&sums, LINE, lanes.as_mut_ptr());
                for sum in lanes {
                    y.add(at.places.read().into()).write_volatile(sum);
                    at.places = at.places.add(1);
                }
            }
        }
    }
}
