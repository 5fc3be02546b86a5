//! The dot product of two vectors.

use std::hint::black_box;
use std::ops::Range;

use crate::simd::{self, LINE, Routine, Scalar, Vector};
use crate::stream::{Walk, streams, vector_ladder, vector_size};
use crate::{
    Array, Cost, Error, Instance, Kernel, Parameter, Settings, Setup, Shared, Size, Step, compare,
    sample, share,
};

/// Independent sums, which hide the latency of an addition.
const SUMS: usize = 4;

pub struct Dot;

impl Kernel for Dot {
    fn name(&self) -> &'static str {
        "dot"
    }

    fn summary(&self) -> &'static str {
        "s = a . b"
    }

    fn size(&self) -> Size {
        vector_size()
    }

    fn parameters(&self) -> Vec<Parameter> {
        vec![streams(), Parameter::prefetch()]
    }

    fn ladder(&self) -> Vec<Step> {
        vector_ladder()
    }

    fn memory(&self, size: f64, _: &Settings) -> f64 {
        16.0 * size
    }

    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error> {
        Ok(Box::new(Vectors {
            setup,
            walk: Walk::new(&setup.settings),
            a: setup.array(setup.size, |i| sample(1, i))?,
            b: setup.array(setup.size, |i| sample(2, i))?,
            partial: vec![0.0; setup.team.threads() * LINE],
            result: 0.0,
        }))
    }
}

struct Vectors<'a> {
    setup: &'a Setup,
    walk: Walk,
    a: Array<f64>,
    b: Array<f64>,
    /// Each thread's sum, a line apart.
    partial: Vec<f64>,
    result: f64,
}

impl Instance for Vectors<'_> {
    fn cost(&self, _: usize) -> Cost {
        let reduction = self.setup.team.threads() * (SUMS * self.setup.isa.lanes() + 1);
        Cost {
            flops: (2 * self.a.len() + reduction) as u64,
            bytes: 16 * self.a.len() as u64,
            pattern: "load".into(),
        }
    }

    fn run(&mut self, _: usize) {
        let Setup { team, isa, .. } = self.setup;
        let (a, b, walk) = (&*self.a, &*self.b, self.walk);
        let (partial, threads) = (Shared::new(&mut self.partial), team.threads());
        team.run(|thread| {
            let part = share(a.len(), LINE, thread, threads);
            // SAFETY: the part is inside both arrays, and each thread has a slot of its own.
            unsafe { *partial.get().add(thread * LINE) = isa.run(Product { a, b, part, walk }) }
        });
        let sums = self.partial.iter().step_by(LINE);
        self.result = sums.fold(black_box(0.0), |total, sum| total + sum);
    }

    fn check(&mut self, _: u64) -> Result<(), String> {
        let size = self.a.len();
        let expected: f64 = (0..size).map(|i| sample(1, i) * sample(2, i)).sum();
        // Less than the smallest term, so that a missing one shows.
        let tolerance = (1e-15 * size as f64 * expected).min(0.2);
        compare(|| "the sum".into(), self.result, expected, tolerance)
    }
}

/// `part` must be inside both arrays.
struct Product<'a> {
    a: &'a [f64],
    b: &'a [f64],
    part: Range<usize>,
    walk: Walk,
}

impl Routine for Product<'_> {
    type Output = f64;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> f64 {
        const STEP: usize = SUMS * LINE;
        let (start, length) = (self.part.start, self.walk.length(&self.part, STEP));
        // Hidden from the compiler, which could otherwise skip the reduction of an empty part.
        let mut sums = [V::splat(black_box(0.0)); SUMS];
        for first in (start..start + length).step_by(STEP) {
            for stream in 0..self.walk.streams {
                let at = first + stream * length;
                if self.walk.ahead > 0 {
                    (0..SUMS).for_each(|line| self.prefetch(at + line * LINE));
                }
                for round in 0..LINE / V::LANES {
                    for (index, sum) in sums.iter_mut().enumerate() {
                        // SAFETY: inside the part.
                        *sum = unsafe { self.add(at + (round * SUMS + index) * V::LANES, *sum) };
                    }
                }
            }
        }
        let mut rest = Scalar(black_box(0.0));
        for at in start + self.walk.streams * length..self.part.end {
            // SAFETY: inside the part.
            rest = unsafe { self.add(at, rest) };
        }
        let mut total = rest.0;
        for sum in sums {
            total = sum.add_to(total);
        }
        total
    }
}

impl Product<'_> {
    #[inline(always)]
    fn prefetch(&self, at: usize) {
        simd::prefetch(self.a.as_ptr().wrapping_add(at + self.walk.ahead));
        simd::prefetch(self.b.as_ptr().wrapping_add(at + self.walk.ahead));
    }

    #[inline(always)]
    unsafe fn add<V: Vector>(&self, at: usize, sum: V) -> V {
        // SAFETY: the caller's.
        unsafe { V::load(self.a.as_ptr().add(at)).mul_add(V::load(self.b.as_ptr().add(at)), sum) }
    }
}
