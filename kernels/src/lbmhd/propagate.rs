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
        // SAFETY: the caller's. Vectors are aligned, and only those that stay in the row are loaded.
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
                // A line that wraps round is put together first, so that it is written whole.
                let mut wrapped = [0.0; LINE];
                let source = if cx > 0 && x == 0 {
                    wrapped[0] = *from.add(n - 1);
                    from.copy_to_nonoverlapping(wrapped.as_mut_ptr().add(1), LINE - 1);
                    wrapped.as_ptr()
                } else if cx < 0 && x + LINE == n {
                    from.add(x + 1)
                        .copy_to_nonoverlapping(wrapped.as_mut_ptr(), LINE - 1);
                    wrapped[LINE - 1] = *from;
                    wrapped.as_ptr()
                } else {
                    from.add(x).offset(-cx as isize)
                };
                for lane in (0..LINE).step_by(V::LANES) {
                    V::load(source.add(lane)).put::<STREAM>(to.add(x + lane));
                }
            }
        }
    }
}
