//! The collision: every site relaxes towards its equilibrium.
//!
//! A block of sites gets its moments first. Then the components are relaxed pair after pair, so
//! that a longer block means fewer pages and cache sets in use at once.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::model::{FIELDS, MOMENTS, Rule};
use super::moments::Site;
use crate::simd::{self, LINE, Routine, Scalar, Vector};

pub const LONGEST_BLOCK: usize = 512;

#[repr(align(64))]
struct Moments([MaybeUninit<f64>; MOMENTS * LONGEST_BLOCK]);

/// Components and fields are `stride` apart in whole lines, and `to` may be `from`. `sites` must
/// start on a line, and `block` be whole lines and no more than the longest.
pub struct Collision<'a> {
    pub from: *const f64,
    pub to: *mut f64,
    pub fields: *mut f64,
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
                self.block::<V, LINE>(sites, moments, self.bypass);
            }
            self.block::<Scalar, 1>(whole..self.sites.end, moments, false);
        }
        simd::fence();
    }
}

impl Collision<'_> {
    /// The sites are a multiple of `STEP`. Each step's moments lie together, moment by moment.
    #[inline(always)]
    unsafe fn block<V: Vector, const STEP: usize>(
        &self,
        sites: Range<usize>,
        moments: *mut f64,
        bypass: bool,
    ) {
        let place = |offset: usize| offset / STEP * STEP * MOMENTS + offset % STEP;
        // SAFETY: the caller's.
        unsafe {
            for offset in (0..sites.len()).step_by(V::LANES) {
                let site = Site {
                    first: self.from.add(sites.start + offset),
                    stride: self.stride,
                };
                for (index, value) in site.moments::<V>().iter().enumerate() {
                    value.store(moments.add(place(offset) + index * STEP));
                }
            }
            for field in 0..FIELDS {
                let to = self.fields.add(field * self.stride + sites.start);
                for offset in (0..sites.len()).step_by(V::LANES) {
                    let value = V::load(moments.add(place(offset) + field * STEP));
                    match bypass {
                        true => value.stream(to.add(offset)),
                        false => value.store(to.add(offset)),
                    }
                }
            }
            // In place, the stores go to lines that are already in cache.
            match bypass && self.from != self.to {
                true => self.components::<V, true, STEP>(sites, moments),
                false => self.components::<V, false, STEP>(sites, moments),
            }
        }
    }

    #[inline(always)]
    unsafe fn components<V: Vector, const STREAM: bool, const STEP: usize>(
        &self,
        sites: Range<usize>,
        moments: *const f64,
    ) {
        for rule in self.rules {
            // SAFETY: the caller's.
            unsafe {
                match (rule.width(), rule.terms.len()) {
                    (1, 1) => self.relax::<V, STREAM, STEP, 1, 1>(rule, &sites, moments),
                    (1, 4) => self.relax::<V, STREAM, STEP, 1, 4>(rule, &sites, moments),
                    (2, 1) => self.relax::<V, STREAM, STEP, 2, 1>(rule, &sites, moments),
                    (2, 2) => self.relax::<V, STREAM, STEP, 2, 2>(rule, &sites, moments),
                    (2, 3) => self.relax::<V, STREAM, STEP, 2, 3>(rule, &sites, moments),
                    (2, 5) => self.relax::<V, STREAM, STEP, 2, 5>(rule, &sites, moments),
                    (2, 7) => self.relax::<V, STREAM, STEP, 2, 7>(rule, &sites, moments),
                    _ => self.relax::<V, STREAM, STEP, 2, 10>(rule, &sites, moments),
                }
            }
        }
    }

    /// Prefetching the next block here keeps reads in flight all through the writes.
    #[inline(always)]
    unsafe fn relax<
        V: Vector,
        const STREAM: bool,
        const STEP: usize,
        const WIDTH: usize,
        const TERMS: usize,
    >(
        &self,
        rule: &Rule,
        sites: &Range<usize>,
        moments: *const f64,
    ) {
        let starts = rule
            .components
            .map(|component| component * self.stride + sites.start);
        let (keep, terms) = (V::splat(rule.keep), &rule.terms[..TERMS]);
        let terms: [_; TERMS] = std::array::from_fn(|term| terms[term]);
        for step in (0..sites.len()).step_by(STEP) {
            if self.prefetch {
                starts[..WIDTH]
                    .iter()
                    .for_each(|start| self.fetch::<STREAM>(start + step + self.block));
            }
            for site in (step..step + STEP).step_by(V::LANES) {
                // SAFETY: the caller's, and `block` has stored these sites' moments.
                unsafe {
                    let moments = moments.add(step * MOMENTS + site - step);
                    let mut values = [keep; WIDTH];
                    for (value, start) in values.iter_mut().zip(starts) {
                        *value = keep * V::load(self.from.add(start + site));
                    }
                    for (moment, factors) in terms {
                        let moment = V::load(moments.add(moment * STEP));
                        for (value, factor) in values.iter_mut().zip(factors) {
                            *value = V::splat(factor).mul_add(moment, *value);
                        }
                    }
                    for (value, start) in values.into_iter().zip(starts) {
                        value.put::<STREAM>(self.to.add(start + site));
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn fetch<const STREAM: bool>(&self, at: usize) {
        simd::prefetch(self.from.wrapping_add(at));
        if !STREAM && self.from != self.to {
            simd::prefetch(self.to.wrapping_add(at));
        }
    }
}
