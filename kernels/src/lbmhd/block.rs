//! Consecutive sites that collide together.

use std::iter::StepBy;
use std::ops::Range;

use super::model::MOMENTS;
use crate::simd::{Isa, LINE, Vector};

/// The pointers are at its first site. Unless `isa` is scalar, its sites are whole lines.
#[derive(Clone, Copy)]
pub struct Block {
    pub from: *const f64,
    pub to: *mut f64,
    pub(super) fields: *mut f64,
    pub stride: usize,
    pub sites: usize,
    /// Sites to prefetch ahead, or 0.
    pub ahead: usize,
    pub(super) moments: *mut f64,
    pub isa: Isa,
}

impl Block {
    /// Those of the line that starts at this site lie together, a line for each.
    #[inline(always)]
    pub fn moments(&self, line: usize) -> *mut f64 {
        self.moments.wrapping_add(line * MOMENTS)
    }

    /// Where the vectors of that line start in it.
    #[inline(always)]
    pub fn lanes<V: Vector>(&self, line: usize) -> StepBy<Range<usize>> {
        let sites = match V::LANES {
            1 => LINE.min(self.sites - line),
            _ => LINE,
        };
        (0..sites).step_by(V::LANES)
    }
}
