//! A block of rows in `JAM` planes, which share their loads.

use std::ops::Range;

use super::shape::{CENTRE, NEIGHBOUR, Shape};
use crate::Settings;
use crate::simd::{self, Isa, LINE, Routine, Scalar, Vector};

/// The rows, and the planes from `z` on, must be interior ones.
pub struct Tile<const STREAM: bool, const JAM: usize> {
    pub sweep: Sweep,
    pub rows: Range<usize>,
    pub z: usize,
}

/// Points above one another in the old grid.
type Column<const JAM: usize> = [*const f64; JAM];

impl<const STREAM: bool, const JAM: usize> Routine for Tile<STREAM, JAM> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Sweep {
            old, shape, tuning, ..
        } = self.sweep;
        for y in self.rows.clone() {
            let start = shape.start(y, self.z);
            let end = start + shape.n;
            let first_line = start.next_multiple_of(LINE).min(end);
            let past_lines = end - (end - first_line) % LINE;
            // SAFETY: all are interior points, and the vectors are aligned.
            unsafe {
                for at in (start..first_line).chain(past_lines..end) {
                    self.update::<Scalar>(self.column(old.add(at)), 0);
                }
                let lines = old.add(first_line)..old.add(past_lines);
                match tuning.ahead {
                    0 => self.lines::<V, false>(lines, 0),
                    _ => self.lines::<V, true>(lines, self.lead(y)),
                }
            }
        }
    }
}

impl<const STREAM: bool, const JAM: usize> Tile<STREAM, JAM> {
    /// Every instruction here counts: the fewer there are, the more misses a core keeps in flight.
    #[inline(always)]
    unsafe fn lines<V: Vector, const PREFETCH: bool>(
        &self,
        mut lines: Range<*const f64>,
        lead: usize,
    ) {
        while !lines.is_empty() {
            let column = self.column(lines.start);
            if PREFETCH {
                self.prefetch(column, lead);
            }
            for vector in 0..LINE / V::LANES {
                // SAFETY: the caller's.
                unsafe { self.update::<V>(column, vector * V::LANES) };
            }
            lines.start = column[0].wrapping_add(LINE);
        }
        if PREFETCH {
            // For the line of the boundary.
            self.prefetch(self.column(lines.start), lead);
        }
    }

    /// How far from row `y` to prefetch: in the next plane and beyond the next row, which is already
    /// in use, and at the end of a block in the first rows of the next tile.
    #[inline(always)]
    fn lead(&self, y: usize) -> usize {
        let Shape { row, plane, .. } = self.sweep.shape;
        let lead = row + self.sweep.tuning.ahead;
        match y * row + lead >= self.rows.end * row + row / 2 {
            true => plane + lead + JAM * plane - (self.rows.len() + 2) * row,
            false => plane + lead,
        }
    }

    /// Asks memory for the planes that have not been met yet, and L2 for the lines that come next.
    #[inline(always)]
    fn prefetch(&self, column: Column<JAM>, lead: usize) {
        let Shape { row, plane, .. } = self.sweep.shape;
        let soon = |point: *const f64| simd::prefetch_to_l1(point.wrapping_add(4 * LINE));
        soon(column[0].wrapping_sub(plane));
        soon(column[JAM - 1].wrapping_add(plane));
        for point in column {
            simd::prefetch(point.wrapping_add(lead));
            soon(point.wrapping_add(row));
            if !STREAM {
                simd::prefetch(self.target(point).wrapping_add(self.sweep.tuning.ahead));
            }
        }
    }

    #[inline(always)]
    fn column(&self, lowest: *const f64) -> Column<JAM> {
        let mut column = [lowest.map_addr(simd::opaque); JAM];
        for z in 1..JAM {
            column[z] = column[z - 1]
                .wrapping_add(self.sweep.shape.plane)
                .map_addr(simd::opaque);
        }
        column
    }

    /// The same point in the new grid.
    #[inline(always)]
    fn target(&self, point: *const f64) -> *mut f64 {
        let Sweep { old, new, .. } = self.sweep;
        let distance = new.wrapping_byte_sub(old.addr()).map_addr(simd::opaque);
        distance.wrapping_byte_add(point.addr())
    }

    /// The points at `x` along from the column. Eight FLOPs each.
    #[inline(always)]
    unsafe fn update<V: Vector>(&self, column: Column<JAM>, x: usize) {
        let Shape { row, plane, .. } = self.sweep.shape;
        // SAFETY: an interior point has all its neighbours.
        unsafe {
            let mut below = V::load(column[0].sub(plane).add(x));
            let mut centre = V::load(column[0].add(x));
            let mut results = [centre; JAM];
            for (result, point) in results.iter_mut().zip(column) {
                let here = point.add(x);
                let above = V::load(here.add(plane));
                let along = V::load(here.sub(1)) + V::load(here.add(1));
                let across = V::load(here.sub(row)) + V::load(here.add(row));
                let around = (along + across) + (below + above);
                *result = V::splat(NEIGHBOUR).mul_add(around, V::splat(CENTRE) * centre);
                (below, centre) = (centre, above);
            }
            for (result, point) in results.into_iter().zip(column) {
                result.put::<STREAM>(self.target(point).add(x));
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tuning {
    pub(super) block: usize,
    pub(super) jam: usize,
    /// In doubles.
    pub ahead: usize,
    pub bypass: bool,
}

impl Tuning {
    pub fn new(settings: &Settings) -> Self {
        Self {
            block: settings.limit("block"),
            jam: settings.number("jam"),
            ahead: settings.number("prefetch") / 8,
            bypass: settings.is_on("streaming-stores"),
        }
    }
}

/// Both grids must have the shape and start on a line.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub old: *const f64,
    pub new: *mut f64,
    pub shape: Shape,
    pub tuning: Tuning,
    pub isa: Isa,
}
