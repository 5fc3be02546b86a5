//! The passes of butterflies.

use std::ops::Range;

use crate::simd::{LINE, Routine, Vector};

/// The length of the transforms that the first pass does.
pub const FIRST_POINTS: usize = 16;

#[derive(Clone, Copy)]
struct Complex<V> {
    re: V,
    im: V,
}

/// An array of complex numbers.
#[derive(Clone, Copy)]
pub struct Split {
    re: *mut f64,
    im: *mut f64,
}

impl Split {
    pub fn new(re: *mut f64, distance: usize) -> Self {
        let im = re.wrapping_add(distance);
        Self { re, im }
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(self, at: usize) -> Complex<V> {
        // SAFETY: the caller's.
        let (re, im) = unsafe { (V::load(self.re.add(at)), V::load(self.im.add(at))) };
        Complex { re, im }
    }

    #[inline(always)]
    unsafe fn splat<V: Vector>(self, at: usize) -> Complex<V> {
        // SAFETY: the caller's.
        let (re, im) = unsafe { (V::splat(*self.re.add(at)), V::splat(*self.im.add(at))) };
        Complex { re, im }
    }

    #[inline(always)]
    unsafe fn store<V: Vector>(self, at: usize, value: Complex<V>) {
        // SAFETY: the caller's.
        unsafe {
            value.re.store(self.re.add(at));
            value.im.store(self.im.add(at));
        }
    }
}

/// `a + w b` and `a - w b`, with `w` times `-i` if `turned`.
#[inline(always)]
fn butterfly<V: Vector>(x: &mut [Complex<V>], [a, b]: [usize; 2], w: Complex<V>, turned: bool) {
    let re = w.re * x[b].re - w.im * x[b].im;
    let im = w.re.mul_add(x[b].im, w.im * x[b].re);
    let old = x[a];
    if turned {
        (x[a].re, x[a].im) = (old.re + im, old.im - re);
        (x[b].re, x[b].im) = (old.re - im, old.im + re);
    } else {
        (x[a].re, x[a].im) = (old.re + re, old.im + im);
        (x[b].re, x[b].im) = (old.re - re, old.im - im);
    }
}

/// `index` with its bits reversed, among `count` indices.
#[inline(always)]
fn reversed(index: usize, count: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - count.ilog2())
}

/// Transforms columns of the input, seen as 16 rows. `columns` must be in whole lines.
pub struct First {
    pub input: Split,
    pub output: Split,
    pub twiddles: Split,
    pub n: usize,
    pub columns: Range<usize>,
}

impl Routine for First {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let width = self.n / FIRST_POINTS;
        let mut buffer = [0.0; 2 * FIRST_POINTS * LINE];
        let turned = Split::new(buffer.as_mut_ptr(), FIRST_POINTS * LINE);
        for column in self.columns.clone().step_by(V::LANES) {
            // SAFETY: the columns are in the input, and the buffer holds 16 of any vector.
            unsafe {
                let mut x = [self.input.load::<V>(column); FIRST_POINTS];
                for (row, x) in x.iter_mut().enumerate().skip(1) {
                    *x = self
                        .input
                        .load(column + reversed(row, FIRST_POINTS) * width);
                }
                self.stage::<V, 1>(&mut x);
                self.stage::<V, 2>(&mut x);
                self.stage::<V, 4>(&mut x);
                self.stage::<V, 8>(&mut x);
                for (row, x) in x.into_iter().enumerate() {
                    turned.store(row * V::LANES, x);
                }
                // Each lane is a transform, and goes to a place of its own.
                for lane in 0..V::LANES {
                    let to = reversed(column + lane, width) * FIRST_POINTS;
                    for row in 0..FIRST_POINTS {
                        *self.output.re.add(to + row) = *turned.re.add(row * V::LANES + lane);
                        *self.output.im.add(to + row) = *turned.im.add(row * V::LANES + lane);
                    }
                }
            }
        }
    }
}

impl First {
    #[inline(always)]
    unsafe fn stage<V: Vector, const SPAN: usize>(&self, x: &mut [Complex<V>; FIRST_POINTS]) {
        let half = SPAN.div_ceil(2);
        for pair in 0..FIRST_POINTS / 2 {
            let k = pair % SPAN;
            let a = 2 * (pair - k) + k;
            // SAFETY: the table has at least eight entries.
            let w = unsafe { self.twiddles.splat(SPAN / 2 + k % half) };
            butterfly(x, [a, a + SPAN], w, k >= half);
        }
    }
}

/// Works on quads: four points, `quarter` apart.
#[derive(Clone, Copy)]
pub struct Pass {
    pub quarter: usize,
    /// Does the stage of span `quarter` before that of twice the span.
    pub fused: bool,
}

/// `quads` must be in whole lines, and below a quarter of the data's length.
pub struct Later {
    pub data: Split,
    pub twiddles: Split,
    pub pass: Pass,
    pub quads: Range<usize>,
}

impl Routine for Later {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Pass { quarter, fused } = self.pass;
        for quad in self.quads.clone().step_by(V::LANES) {
            let k = quad & (quarter - 1);
            let at = 4 * (quad - k) + k;
            // SAFETY: the caller's.
            unsafe {
                match (fused, k >= quarter / 2) {
                    (false, _) => self.quad::<V>(at, k, None),
                    (true, false) => self.quad::<V>(at, k, Some((quarter / 2 + k, false))),
                    (true, true) => self.quad::<V>(at, k, Some((k, true))),
                }
            }
        }
    }
}

impl Later {
    /// `earlier` is the twiddle factor of a fused stage, and whether it is turned.
    #[inline(always)]
    unsafe fn quad<V: Vector>(&self, at: usize, k: usize, earlier: Option<(usize, bool)>) {
        let quarter = self.pass.quarter;
        // SAFETY: the caller's.
        unsafe {
            let mut x = [
                self.data.load::<V>(at),
                self.data.load(at + quarter),
                self.data.load(at + 2 * quarter),
                self.data.load(at + 3 * quarter),
            ];
            if let Some((index, turned)) = earlier {
                let w = self.twiddles.load(index);
                butterfly(&mut x, [0, 1], w, turned);
                butterfly(&mut x, [2, 3], w, turned);
            }
            let w = self.twiddles.load(quarter + k);
            butterfly(&mut x, [0, 2], w, false);
            butterfly(&mut x, [1, 3], w, true);
            for (index, x) in x.into_iter().enumerate() {
                self.data.store(at + index * quarter, x);
            }
        }
    }
}
