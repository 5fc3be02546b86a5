//! The collision: every site relaxes towards its equilibrium.
//!
//! A block of sites gets its moments first. Then the components are relaxed one after another, so
//! that a longer block means fewer pages and cache sets in use at once.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::model::*;
use crate::simd::{self, LINE, Routine, Scalar, Vector};

pub const LONGEST_BLOCK: usize = 512;
/// Of [`Collision::moments`] at a site: the fluid's sums, the magnetic ones, and the tensors.
pub const MOMENT_FLOPS: u64 = 49 + 42 + 37;

#[repr(align(64))]
struct Moments([MaybeUninit<f64>; MOMENTS * LONGEST_BLOCK]);

/// Components are `stride` apart in whole lines, and `to` has the fields after them. `sites` must
/// start on a line, and `block` be whole lines and no more than the longest.
pub struct Collision<'a> {
    pub from: *const f64,
    pub to: *mut f64,
    pub stride: usize,
    pub sites: Range<usize>,
    pub rules: &'a [Rule],
    pub block: usize,
    pub prefetch: bool,
    pub bypass: bool,
}

impl Routine for Collision<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let mut moments = Moments([MaybeUninit::uninit(); _]);
        let moments = moments.0.as_mut_ptr().cast();
        let whole = self.sites.end - self.sites.len() % LINE;
        // SAFETY: the caller's, and no block is longer than `moments` allows.
        unsafe {
            for first in (self.sites.start..whole).step_by(self.block) {
                let sites = first..whole.min(first + self.block);
                match self.bypass {
                    true => self.block::<V, true, LINE>(sites, moments),
                    false => self.block::<V, false, LINE>(sites, moments),
                }
            }
            self.block::<Scalar, false, 1>(whole..self.sites.end, moments);
        }
        simd::fence();
    }
}

impl Collision<'_> {
    /// The sites are a multiple of `STEP`. Each step's moments lie together, moment by moment.
    #[inline(always)]
    unsafe fn block<V: Vector, const STREAM: bool, const STEP: usize>(
        &self,
        sites: Range<usize>,
        moments: *mut f64,
    ) {
        // SAFETY: the caller's.
        unsafe {
            for offset in (0..sites.len()).step_by(V::LANES) {
                let place = moments.add(offset / STEP * STEP * MOMENTS + offset % STEP);
                for (index, value) in self.moments::<V>(sites.start + offset).iter().enumerate() {
                    value.store(place.add(index * STEP));
                }
            }
            for field in 0..FIELDS {
                let to = self
                    .to
                    .add((COMPONENTS + field) * self.stride + sites.start);
                for offset in (0..sites.len()).step_by(V::LANES) {
                    let place = moments.add(offset / STEP * STEP * MOMENTS + offset % STEP);
                    V::load(place.add(field * STEP)).put::<STREAM>(to.add(offset));
                }
            }
            for (component, rule) in self.rules.iter().enumerate() {
                let (at, len) = (component * self.stride + sites.start, sites.len());
                match rule.terms.len() {
                    1 => self.relax::<V, STREAM, STEP, 1>(rule, at, len, moments),
                    2 => self.relax::<V, STREAM, STEP, 2>(rule, at, len, moments),
                    3 => self.relax::<V, STREAM, STEP, 3>(rule, at, len, moments),
                    4 => self.relax::<V, STREAM, STEP, 4>(rule, at, len, moments),
                    5 => self.relax::<V, STREAM, STEP, 5>(rule, at, len, moments),
                    7 => self.relax::<V, STREAM, STEP, 7>(rule, at, len, moments),
                    _ => self.relax::<V, STREAM, STEP, 10>(rule, at, len, moments),
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn moments<V: Vector>(&self, site: usize) -> [V; MOMENTS] {
        let mut all = [V::splat(0.0); MOMENTS];
        // SAFETY: the caller's.
        unsafe {
            // Sums along x, then y, then z, which share their additions.
            let [low, middle, high] = [
                self.plane::<V>(site, 0),
                self.plane(site, 9),
                self.plane(site, 18),
            ];
            for moment in 0..3 {
                all[moment] = low[moment] + middle[moment] + high[moment];
            }
            all[MOMENTUM + 2] = high[0] - low[0];
            for axis in 0..3 {
                let mut sum = self.load::<V>(site, SCALARS + axis);
                for vector in 1..VECTORS {
                    sum = sum + self.load(site, SCALARS + 3 * vector + axis);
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
    unsafe fn plane<V: Vector>(&self, site: usize, first: usize) -> [V; 3] {
        let (mut mass, mut x) = ([V::splat(0.0); 3], [V::splat(0.0); 3]);
        for row in 0..3 {
            let f = first + 3 * row;
            // SAFETY: the caller's.
            let [back, still, on]: [V; 3] = unsafe {
                [
                    self.load(site, f),
                    self.load(site, f + 1),
                    self.load(site, f + 2),
                ]
            };
            (mass[row], x[row]) = (back + still + on, on - back);
        }
        [
            mass[0] + mass[1] + mass[2],
            x[0] + x[1] + x[2],
            mass[2] - mass[0],
        ]
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(&self, site: usize, component: usize) -> V {
        // SAFETY: the caller's.
        unsafe { V::load(self.from.add(component * self.stride + site)) }
    }

    /// Prefetching the next block here keeps reads in flight all through the writes.
    #[inline(always)]
    unsafe fn relax<V: Vector, const STREAM: bool, const STEP: usize, const TERMS: usize>(
        &self,
        rule: &Rule,
        at: usize,
        len: usize,
        moments: *const f64,
    ) {
        let (keep, mut terms) = (V::splat(rule.keep), [(0, V::splat(0.0)); TERMS]);
        for (term, &(moment, factor)) in terms.iter_mut().zip(&rule.terms[..TERMS]) {
            *term = (moment * STEP, V::splat(factor));
        }
        for step in (0..len).step_by(STEP) {
            if self.prefetch {
                simd::prefetch(self.from.wrapping_add(at + step + self.block));
                if !STREAM {
                    simd::prefetch(self.to.wrapping_add(at + step + self.block));
                }
            }
            for lane in (0..STEP).step_by(V::LANES) {
                // SAFETY: the caller's, and `block` has stored these sites' moments.
                unsafe {
                    let moments = moments.add(step * MOMENTS + lane);
                    let mut value = keep * V::load(self.from.add(at + step + lane));
                    for (moment, factor) in terms {
                        value = factor.mul_add(V::load(moments.add(moment)), value);
                    }
                    value.put::<STREAM>(self.to.add(at + step + lane));
                }
            }
        }
    }
}
