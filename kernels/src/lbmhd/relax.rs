//! Relaxes one pair of opposite components over a block of sites.

use super::block::Block;
use super::model::Rule;
use crate::simd::{self, LINE, Routine, Vector};

/// # Safety
/// The block must have its moments.
pub unsafe fn relax<const STREAM: bool>(block: &Block, rule: &Rule) {
    macro_rules! with {
        ($($shape:literal),*) => {
            block.isa.run(Relaxation::<STREAM, $($shape),*> { block, rule })
        };
    }
    // SAFETY: the caller's.
    unsafe {
        match (rule.width(), rule.even.len(), rule.odd.len()) {
            (1, 1, _) => with!(1, 1, 0),
            (1, ..) => with!(1, 4, 0),
            (_, 1, 0) => with!(2, 1, 0),
            (_, 1, 1) => with!(2, 1, 1),
            (_, 1, _) => with!(2, 1, 2),
            (_, 4, _) => with!(2, 4, 1),
            (_, 5, _) => with!(2, 5, 2),
            _ => with!(2, 7, 3),
        }
    }
}

struct Relaxation<'a, const STREAM: bool, const WIDTH: usize, const EVEN: usize, const ODD: usize> {
    block: &'a Block,
    rule: &'a Rule,
}

impl<const STREAM: bool, const WIDTH: usize, const EVEN: usize, const ODD: usize> Routine
    for Relaxation<'_, STREAM, WIDTH, EVEN, ODD>
{
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let (block, rule) = (*self.block, self.rule);
        let starts = rule.components.map(|component| component * block.stride);
        let from = starts.map(|start| block.from.wrapping_add(start));
        let to = starts.map(|start| block.to.wrapping_add(start));
        let keep = V::splat(rule.keep);
        let even = Sum::<V, EVEN>::new(&rule.even);
        let odd = Sum::<V, ODD>::new(&rule.odd);
        // The second of two vectors, which have one even term, was asked for with the moments.
        let unfetched = if EVEN == 1 { 1 } else { WIDTH };
        let mut line = 0;
        while line < block.sites {
            if block.ahead > 0 {
                for from in &from[..unfetched] {
                    simd::prefetch(from.wrapping_add(line + block.ahead));
                }
                if !STREAM && block.from != block.to {
                    for to in &to[..WIDTH] {
                        simd::prefetch(to.wrapping_add(line + block.ahead));
                    }
                }
            }
            for lane in block.lanes::<V>(line) {
                // SAFETY: the caller's.
                unsafe {
                    let moments = block.moments(line).add(lane).map_addr(simd::opaque);
                    let mut values = [even.of(moments); WIDTH];
                    for (value, from) in values.iter_mut().zip(from) {
                        *value = keep.mul_add(V::load(from.add(line + lane)), *value);
                    }
                    if ODD > 0 {
                        let odd = odd.of(moments);
                        (values[0], values[WIDTH - 1]) = (values[0] + odd, values[WIDTH - 1] - odd);
                    }
                    for (value, to) in values.into_iter().zip(to) {
                        value.put::<STREAM>(to.add(line + lane));
                    }
                }
            }
            line = simd::opaque(line + LINE);
        }
    }
}

/// Multiples of moments: where each is among those of a line, and its factor.
struct Sum<V, const TERMS: usize>([(usize, V); TERMS]);

impl<V: Vector, const TERMS: usize> Sum<V, TERMS> {
    #[inline(always)]
    fn new(terms: &[(usize, f64)]) -> Self {
        let mut sum = [(0, V::splat(0.0)); TERMS];
        for (term, &(moment, factor)) in sum.iter_mut().zip(&terms[..TERMS]) {
            *term = (moment * LINE, V::splat(factor));
        }
        Self(sum)
    }

    #[inline(always)]
    unsafe fn of(&self, moments: *const f64) -> V {
        let ((moment, factor), rest) = (self.0[0], &self.0[1..]);
        // SAFETY: the caller's.
        unsafe {
            let mut sum = factor * V::load(moments.add(moment));
            for &(moment, factor) in rest {
                sum = factor.mul_add(V::load(moments.add(moment)), sum);
            }
            sum
        }
    }
}
