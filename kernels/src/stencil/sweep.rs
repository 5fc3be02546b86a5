//! One thread's part of a sweep, tile by tile.

use std::ops::Range;

use super::shape::Shape;
use super::tile::{Sweep, Tile};
use crate::simd;

impl Sweep {
    /// A block's rows stay in cache from one plane to the next, so each is read from memory once.
    ///
    /// # Safety
    /// The planes must be interior ones, which no other thread writes.
    pub unsafe fn planes(self, planes: Range<usize>) {
        let Shape { n, plane, .. } = self.shape;
        let block = self.tuning.block.min(n);
        // Streaming stores must be aligned in every plane of a jam.
        let jam = match self.tuning.bypass && plane % self.isa.lanes() != 0 {
            true => 1,
            false => self.tuning.jam,
        };
        for first in (0..n).step_by(block) {
            let mut z = planes.start;
            while z < planes.end {
                let rows = first..n.min(first + block);
                // SAFETY: each arm takes no more planes than are left.
                z += unsafe {
                    match jam.min(planes.end - z) {
                        4.. => self.tile::<4>(rows, z),
                        2.. => self.tile::<2>(rows, z),
                        _ => self.tile::<1>(rows, z),
                    }
                };
            }
        }
        simd::fence();
    }

    /// Returns how many planes it did.
    unsafe fn tile<const JAM: usize>(self, rows: Range<usize>, z: usize) -> usize {
        let (isa, sweep) = (self.isa, self);
        // SAFETY: the caller's.
        unsafe {
            match self.tuning.bypass {
                true => isa.run(Tile::<true, JAM> { sweep, rows, z }),
                false => isa.run(Tile::<false, JAM> { sweep, rows, z }),
            }
        }
        JAM
    }
}
