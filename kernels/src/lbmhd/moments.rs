//! The moments of a vector of sites.

use super::model::*;
use crate::simd::Vector;

/// At a site: the sums of the fluid, those of the field, and the tensors.
pub const MOMENT_FLOPS: u64 = 49 + 42 + 37;

/// Every component must be readable for a whole vector.
pub struct Site {
    pub first: *const f64,
    pub stride: usize,
}

impl Site {
    #[inline(always)]
    pub unsafe fn moments<V: Vector>(&self) -> [V; MOMENTS] {
        let mut all = [V::splat(0.0); MOMENTS];
        // SAFETY: the caller's.
        unsafe {
            // Sums along x, then y, then z, which share their additions.
            let [low, middle, high] = [self.plane::<V>(0), self.plane(9), self.plane(18)];
            for moment in 0..3 {
                all[moment] = low[moment] + middle[moment] + high[moment];
            }
            all[MOMENTUM + 2] = high[0] - low[0];
            for axis in 0..3 {
                let mut sum = self.load::<V>(SCALARS + axis);
                for vector in 1..VECTORS {
                    sum = sum + self.load(SCALARS + 3 * vector + axis);
                }
                all[MAGNETIC + axis] = sum;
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
    unsafe fn plane<V: Vector>(&self, first: usize) -> [V; 3] {
        let (mut mass, mut x) = ([V::splat(0.0); 3], [V::splat(0.0); 3]);
        for row in 0..3 {
            let f = first + 3 * row;
            // SAFETY: the caller's.
            let [back, still, on]: [V; 3] =
                unsafe { [self.load(f), self.load(f + 1), self.load(f + 2)] };
            (mass[row], x[row]) = (back + still + on, on - back);
        }
        [
            mass[0] + mass[1] + mass[2],
            x[0] + x[1] + x[2],
            mass[2] - mass[0],
        ]
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(&self, component: usize) -> V {
        // SAFETY: the caller's.
        unsafe { V::load(self.first.add(component * self.stride)) }
    }
}
