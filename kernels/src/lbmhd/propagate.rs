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
        // SAFETY: the caller's.
        unsafe {
            match (self.bypass, self.n.is_multiple_of(LINE)) {
                (true, true) => self.components::<V, true, true>(),
                (true, false) => self.components::<V, true, false>(),
                (false, true) => self.components::<V, false, true>(),
                (false, false) => self.components::<V, false, false>(),
            }
        }
        simd::fence();
    }
}

/// One plane of one component, and the plane that arrives there.
struct Plane {
    from: *const f64,
    to: *mut f64,
    velocity: [i32; 3],
}

impl Propagation {
    /// Rows are `WHOLE` lines, or else any length.
    #[inline(always)]
    unsafe fn components<V: Vector, const STREAM: bool, const WHOLE: bool>(&self) {
        let (n, Walk { streams, ahead }) = (self.n, self.walk);
        let mut group = Vec::with_capacity(streams);
        for first in (0..COMPONENTS).step_by(streams) {
            for z in self.planes.clone() {
                group.clear();
                group.extend((first..COMPONENTS.min(first + streams)).map(|it| self.plane(it, z)));
                for y in 0..n {
                    for plane in &group {
                        let [cx, cy, _] = plane.velocity;
                        // SAFETY: both are rows of this component.
                        unsafe {
                            let from = plane.from.add(upstream(y, cy, n) * n);
                            let row = Row::<STREAM> {
                                from,
                                to: plane.to.add(y * n),
                                n,
                                ahead,
                            };
                            match cx {
                                0 => row.shift::<V, WHOLE, 0>(),
                                1 => row.shift::<V, WHOLE, 1>(),
                                _ => row.shift::<V, WHOLE, -1>(),
                            }
                        }
                    }
                }
            }
        }
    }

    fn plane(&self, component: usize, z: usize) -> Plane {
        let (n, velocity) = (self.n, velocity(component));
        let start = |z: usize| component * self.stride + z * n * n;
        Plane {
            from: self.from.wrapping_add(start(upstream(z, velocity[2], n))),
            to: self.to.wrapping_add(start(z)),
            velocity,
        }
    }
}

struct Row<const STREAM: bool> {
    from: *const f64,
    to: *mut f64,
    n: usize,
    ahead: usize,
}

impl<const STREAM: bool> Row<STREAM> {
    #[inline(always)]
    unsafe fn shift<V: Vector, const WHOLE: bool, const CX: i32>(&self) {
        let n = self.n;
        let mut lines = 0..n;
        // SAFETY: the caller's, and the lines are aligned.
        unsafe {
            if !WHOLE {
                lines.start = self.to.align_offset(8 * LINE).min(n);
                lines.end -= lines.len() % LINE;
                for x in (0..lines.start).chain(lines.end..n) {
                    Scalar::load(self.from.add(upstream(x, CX, n))).put::<STREAM>(self.to.add(x));
                }
            }
            if CX > 0 && lines.contains(&0) {
                self.line::<V, CX, true>(0);
                lines.start = LINE;
            }
            let wraps = CX < 0 && lines.contains(&(n - 1));
            lines.end -= if wraps { LINE } else { 0 };
            while !lines.is_empty() {
                self.line::<V, CX, false>(lines.start);
                lines.start += LINE;
            }
            if wraps {
                self.line::<V, CX, true>(lines.end);
            }
        }
    }

    /// One that `WRAPS` takes an element from the other end of the row. Its load reaches one past
    /// the row, but not past the array: the first component moves to -x, and the last to +x.
    #[inline(always)]
    unsafe fn line<V: Vector, const CX: i32, const WRAPS: bool>(&self, x: usize) {
        if self.ahead > 0 {
            simd::prefetch(self.from.wrapping_add(x + self.ahead));
            if !STREAM {
                simd::prefetch(self.to.wrapping_add(x + self.ahead));
            }
        }
        for lane in (0..LINE).step_by(V::LANES) {
            // SAFETY: the caller's.
            unsafe {
                let mut vector = V::load(self.from.add(x + lane).offset(-CX as isize));
                if WRAPS && CX > 0 && lane == 0 {
                    vector = vector.with_lane(0, *self.from.add(self.n - 1));
                } else if WRAPS && CX < 0 && lane + V::LANES == LINE {
                    vector = vector.with_lane(V::LANES - 1, *self.from);
                }
                vector.put::<STREAM>(self.to.add(x + lane));
            }
        }
    }
}
