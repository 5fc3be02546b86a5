//! The moments of a vector of sites.

use super::model::*;
use crate::simd::{self, Vector};

/// At a site: the sums of the fluid, those of the field, and the tensors.
pub const MOMENT_FLOPS: u64 = 49 + 42 + 37;

/// Reads the components in order. Each must be readable for a whole vector.
pub struct Site {
    next: *const f64,
    stride: usize,
}

impl Site {
    #[inline(always)]
    pub fn new(first: *const f64, stride: usize) -> Self {
        Self {
            next: first,
            stride,
        }
    }

    #[inline(always)]
    pub unsafe fn moments<V: Vector>(&mut self) -> [V; MOMENTS] {
        let mut all = [V::splat(0.0); MOMENTS];
        // SAFETY: the caller's.
        unsafe {
            // Sums along x, then y, then z, which share their additions.
            let [low, middle, high] = [self.plane::<V>(), self.plane(), self.plane()];
            for moment in 0..3 {
                all[moment] = low[moment] + middle[moment] + high[moment];
            }
            all[MOMENTUM + 2] = high[0] - low[0];
            let magnetic = &mut all[MAGNETIC..][..3];
            magnetic.copy_from_slice(&self.three());
            for _ in 1..VECTORS {
                for (sum, value) in magnetic.iter_mut().zip(self.three()) {
                    *sum = *sum + value;
                }
            }
        }
        let m = [all[MOMENTUM], all[MOMENTUM + 1], all[MOMENTUM + 2]];
        let b = [all[MAGNETIC], all[MAGNETIC + 1], all[MAGNETIC + 2]];
        let inverse = V::splat(1.0) / all[DENSITY];
        let u = [m[0] * inverse, m[1] * inverse, m[2] * inverse];
        let squares = [b[0] * b[0], b[1] * b[1], b[2] * b[2]];
        let pressure = V::splat(0.5) * (squares[0] + squares[1] + squares[2]);
        for (axis, (i, j)) in PAIRS.into_iter().enumerate() {
            all[STRESS + axis] = m[axis].mul_add(u[axis], pressure - squares[axis]);
            all[STRESS + 3 + axis] = m[i] * u[j] - b[i] * b[j];
            all[ELECTRIC + axis] = u[i] * b[j] - b[i] * u[j];
        }
        all
    }

    /// The mass and the x and y momentum of nine scalars.
    #[inline(always)]
    unsafe fn plane<V: Vector>(&mut self) -> [V; 3] {
        let (mut mass, mut x) = ([V::splat(0.0); 3], [V::splat(0.0); 3]);
        for row in 0..3 {
            // SAFETY: the caller's.
            let [back, still, on]: [V; 3] = unsafe { self.three() };
            (mass[row], x[row]) = (back + still + on, on - back);
        }
        [
            mass[0] + mass[1] + mass[2],
            x[0] + x[1] + x[2],
            mass[2] - mass[0],
        ]
    }

    #[inline(always)]
    unsafe fn three<V: Vector>(&mut self) -> [V; 3] {
        let [a, b, c] = self.advance();
        // SAFETY: the caller's.
        unsafe { [V::load(a), V::load(b), V::load(c)] }
    }

    #[inline(always)]
    pub fn prefetch(mut self, components: usize) {
        for _ in 0..components / 3 {
            self.advance().into_iter().for_each(simd::prefetch);
        }
    }

    /// Past three components, which one register addresses.
    #[inline(always)]
    fn advance(&mut self) -> [*const f64; 3] {
        let first = self.next.map_addr(simd::opaque);
        self.next = first.wrapping_add(3 * self.stride);
        [0, 1, 2].map(|component| first.wrapping_add(component * self.stride))
    }
}
