//! One thread's part of a sweep.

use std::ops::Range;

use super::{CENTRE, NEIGHBOUR, Shape};
use crate::Settings;
use crate::simd::{self, LINE, Routine, Scalar, Vector};

#[derive(Clone, Copy)]
pub struct Tuning {
    block: usize,
    jam: usize,
    /// In doubles.
    ahead: usize,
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

/// Both grids must have the shape and start on a line, and the planes must be interior ones.
pub struct Sweep {
    pub old: *const f64,
    pub new: *mut f64,
    pub planes: Range<usize>,
    pub shape: Shape,
    pub tuning: Tuning,
}

impl Routine for Sweep {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the caller's.
        unsafe {
            if self.tuning.bypass {
                self.blocks::<V, true>();
                simd::fence();
            } else {
                self.blocks::<V, false>();
            }
        }
    }
}

impl Sweep {
    /// A block's rows stay in cache from one plane to the next, so each is read from memory once.
    #[inline(always)]
    unsafe fn blocks<V: Vector, const STREAM: bool>(&self) {
        let Shape { n, plane, .. } = self.shape;
        let block = self.tuning.block.min(n);
        // Streaming stores must be aligned in every plane of a jam.
        let jam = match STREAM && plane % V::LANES != 0 {
            true => 1,
            false => self.tuning.jam,
        };
        for first in (0..n).step_by(block) {
            let mut z = self.planes.start;
            while z < self.planes.end {
                let rows = first..n.min(first + block);
                // SAFETY: each arm takes no more planes than are left.
                z += unsafe {
                    match jam.min(self.planes.end - z) {
                        4.. => self.rows::<V, STREAM, 4>(rows, z),
                        2.. => self.rows::<V, STREAM, 2>(rows, z),
                        _ => self.rows::<V, STREAM, 1>(rows, z),
                    }
                };
            }
        }
    }

    /// Returns how many planes it did.
    #[inline(always)]
    unsafe fn rows<V: Vector, const STREAM: bool, const JAM: usize>(
        &self,
        rows: Range<usize>,
        z: usize,
    ) -> usize {
        for y in rows.clone() {
            let lead = self.lead::<JAM>(&rows, y);
            let start = self.shape.start(y, z);
            let end = start + self.shape.n;
            let first_line = start.next_multiple_of(LINE).min(end);
            let past_lines = end - (end - first_line) % LINE;
            // SAFETY: all are interior points, and the vectors are aligned.
            unsafe {
                for at in start..first_line {
                    self.column::<Scalar, STREAM, JAM>(at);
                }
                for line in (first_line..past_lines).step_by(LINE) {
                    self.prefetch::<STREAM, JAM>(line, lead);
                    for vector in 0..LINE / V::LANES {
                        self.column::<V, STREAM, JAM>(line + vector * V::LANES);
                    }
                }
                for at in past_lines..end {
                    self.column::<Scalar, STREAM, JAM>(at);
                }
            }
        }
        JAM
    }

    /// How far from a point to prefetch: beyond the next row, which is already in use, and at the
    /// end of a block in the first rows of the next planes.
    #[inline(always)]
    fn lead<const JAM: usize>(&self, rows: &Range<usize>, y: usize) -> usize {
        let Shape { row, plane, .. } = self.shape;
        let lead = row + self.tuning.ahead;
        match y * row + lead >= rows.end * row + row / 2 {
            true => lead + JAM * plane - (rows.len() + 2) * row,
            false => lead,
        }
    }

    /// Asks memory for the planes that have not been met yet, and L2 for the rows that come next.
    #[inline(always)]
    fn prefetch<const STREAM: bool, const JAM: usize>(&self, at: usize, lead: usize) {
        let (Shape { row, plane, .. }, ahead) = (self.shape, self.tuning.ahead);
        if ahead == 0 {
            return;
        }
        let soon = self.old.wrapping_add(at + 4 * LINE);
        simd::prefetch_to_l1(soon.wrapping_sub(plane));
        simd::prefetch_to_l1(soon.wrapping_add(JAM * plane));
        for z in 0..JAM {
            simd::prefetch(self.old.wrapping_add(at + lead + (z + 1) * plane));
            simd::prefetch_to_l1(soon.wrapping_add(row + z * plane));
            if !STREAM {
                simd::prefetch(self.new.wrapping_add(at + ahead + z * plane));
            }
        }
    }

    /// Updates points above one another, which share their loads. Eight FLOPs each.
    #[inline(always)]
    unsafe fn column<V: Vector, const STREAM: bool, const JAM: usize>(&self, at: usize) {
        let Shape { row, plane, .. } = self.shape;
        // SAFETY: an interior point has all its neighbours.
        unsafe {
            let mut below = V::load(self.old.add(at - plane));
            let mut centre = V::load(self.old.add(at));
            let mut results = [centre; JAM];
            for (z, result) in results.iter_mut().enumerate() {
                let here = self.old.add(at + z * plane);
                let above = V::load(here.add(plane));
                let along = V::load(here.sub(1)) + V::load(here.add(1));
                let across = V::load(here.sub(row)) + V::load(here.add(row));
                let around = (along + across) + (below + above);
                *result = V::splat(NEIGHBOUR).mul_add(around, V::splat(CENTRE) * centre);
                (below, centre) = (centre, above);
            }
            for (z, result) in results.into_iter().enumerate() {
                result.put::<STREAM>(self.new.add(at + z * plane));
            }
        }
    }
}
