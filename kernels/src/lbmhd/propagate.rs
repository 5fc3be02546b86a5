//! The stream step: every component moves one site along its velocity, in a periodic box.

use std::ops::Range;

use super::model::{COMPONENTS, velocity};
use crate::simd::{self, LINE, Routine, Scalar, Vector};
use crate::stream::Walk;

/// Components are `stride` apart in whole lines, and hold `n` cubed sites with `planes` inside.
pub struct Propagation {
    pub from: *const f64,
    pub to: *mut f64,
    pub stride: usize,
    pub n: usize,
    pub planes: Range<usize>,
    pub walk: Walk,
    pub bypass: bool,
}

/// Where what arrives at `index` with velocity `c` comes from.
#[inline(always)]
pub fn upstream(index: usize, c: i32, n: usize) -> usize {
    match index.wrapping_add_signed(-c as isize) {
        usize::MAX => n - 1,
        beyond if beyond == n => 0,
        inside => inside,
    }
}

impl Routine for Propagation {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let n = self.n;
        let velocities: [_; COMPONENTS] = std::array::from_fn(velocity);
        for (group, velocities) in velocities.chunks(self.walk.streams).enumerate() {
            for (y, z) in self
                .planes
                .clone()
                .flat_map(|z| (0..n).map(move |y| (y, z)))
            {
                for (member, &[cx, cy, cz]) in velocities.iter().enumerate() {
                    let component = (group * self.walk.streams + member) * self.stride;
                    let from = component + (upstream(z, cz, n) * n + upstream(y, cy, n)) * n;
                    let to = component + (z * n + y) * n;
                    // SAFETY: both are rows of this component.
                    unsafe {
                        match self.bypass {
                            true => self.row::<V, true>(from, to, cx),
                            false => self.row::<V, false>(from, to, cx),
                        }
                    }
                }
            }
        }
        simd::fence();
    }
}

impl Propagation {
    #[inline(always)]
    unsafe fn row<V: Vector, const STREAM: bool>(&self, from: usize, to: usize, cx: i32) {
        let n = self.n;
        let first_line = (to.next_multiple_of(LINE) - to).min(n);
        let past_lines = n - (n - first_line) % LINE;
        // SAFETY: the caller's, and the stores are aligned. A load may reach one element past its
        // row, but not past the array: the first component moves to -x, and the last to +x.
        unsafe {
            let (from, to) = (self.from.add(from), self.to.add(to));
            for x in (0..first_line).chain(past_lines..n) {
                Scalar::load(from.add(upstream(x, cx, n))).put::<STREAM>(to.add(x));
            }
            for x in (first_line..past_lines).step_by(LINE) {
                if self.walk.ahead > 0 {
                    simd::prefetch(from.wrapping_add(x + self.walk.ahead));
                    if !STREAM {
                        simd::prefetch(to.wrapping_add(x + self.walk.ahead));
                    }
                }
                for x in (x..x + LINE).step_by(V::LANES) {
                    let mut vector = V::load(from.add(x).offset(-cx as isize));
                    if cx > 0 && x == 0 {
                        vector = vector.with_lane(0, *from.add(n - 1));
                    } else if cx < 0 && x + V::LANES == n {
                        vector = vector.with_lane(V::LANES - 1, *from);
                    }
                    vector.put::<STREAM>(to.add(x));
                }
            }
        }
    }
}
