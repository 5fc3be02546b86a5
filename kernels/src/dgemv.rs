//! `y += A x`, with `A` square and stored by columns, as in BLAS.

use std::ops::Range;

use crate::simd::{self, LINE, Routine, Scalar, Vector};
use crate::{
    Array, Cost, Error, Instance, Kernel, Parameter, Settings, Setup, Shared, Size, Step, compare,
    host, sample, share,
};

pub struct Dgemv;

impl Kernel for Dgemv {
    fn name(&self) -> &'static str {
        "dgemv"
    }

    fn summary(&self) -> &'static str {
        "dense matrix times vector"
    }

    fn size(&self) -> Size {
        let rows = (host().beyond_cache() / 8).isqrt().next_multiple_of(400);
        Size::new("rows", rows)
    }

    fn parameters(&self) -> Vec<Parameter> {
        let help = "columns added to y at once";
        vec![
            Parameter::choice("jam", help, &[1, 2, 4, 8]),
            Parameter::prefetch(),
        ]
    }

    fn ladder(&self) -> Vec<Step> {
        vec![
            Step::threads(),
            Step::affinity(),
            Step::huge_pages(),
            Step::new("unroll-and-jam").set("jam", 8),
            Step::simd(),
        ]
    }

    fn memory(&self, size: f64, _: &Settings) -> f64 {
        8.0 * size * (size + 2.0)
    }

    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error> {
        let n = setup.size;
        let mut a = setup.untouched(n * n)?;
        // Threads share out the rows, so each touches its part of every column.
        for (column, values) in a.chunks_mut(n).enumerate() {
            setup.fill(values, |row| sample(1, column * n + row));
        }
        Ok(Box::new(Operands {
            setup,
            jam: setup.settings.number("jam"),
            ahead: setup.settings.number("prefetch") / 8,
            a,
            x: setup.array(n, |i| sample(2, i))?,
            y: setup.array(n, |i| sample(3, i))?,
        }))
    }
}

struct Operands<'a> {
    setup: &'a Setup,
    jam: usize,
    ahead: usize,
    a: Array<f64>,
    x: Array<f64>,
    y: Array<f64>,
}

impl Instance for Operands<'_> {
    fn cost(&self, _: usize) -> Cost {
        let n = self.x.len() as u64;
        Cost {
            flops: 2 * n * n,
            bytes: 8 * n * (n + 3),
            pattern: "load".into(),
        }
    }

    fn run(&mut self, _: usize) {
        let Setup { team, isa, .. } = self.setup;
        let (a, x, y) = (&*self.a, &*self.x, Shared::new(&mut self.y));
        let (jam, ahead, threads) = (self.jam, self.ahead, team.threads());
        team.run(|thread| {
            let product = Product {
                a,
                x,
                y: y.get(),
                rows: share(x.len(), LINE, thread, threads),
                jam,
                ahead,
            };
            // SAFETY: the sizes agree, and no two threads have the same rows.
            unsafe { isa.run(product) }
        });
    }

    fn check(&mut self, repeats: u64) -> Result<(), String> {
        let n = self.x.len();
        let mut product = vec![0.0; n];
        for (column, x) in self.a.chunks(n).zip(&*self.x) {
            for (sum, a) in product.iter_mut().zip(column) {
                *sum += a * x;
            }
        }
        (0..n).try_for_each(|i| {
            let expected = sample(3, i) + repeats as f64 * product[i];
            let tolerance = 1e-15 * (n as f64) * repeats as f64 * expected;
            compare(|| format!("y[{i}]"), self.y[i], expected, tolerance)
        })
    }
}

/// `a` must be as long as `x` squared, and `rows` inside both `x` and `y`.
struct Product<'a> {
    a: &'a [f64],
    x: &'a [f64],
    y: *mut f64,
    rows: Range<usize>,
    jam: usize,
    ahead: usize,
}

impl Routine for Product<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let mut column = 0;
        while column < self.x.len() {
            // SAFETY: the caller's, and each arm takes no more columns than are left.
            column += unsafe {
                match self.jam.min(self.x.len() - column) {
                    8.. => self.columns::<V, 8>(column),
                    4.. => self.columns::<V, 4>(column),
                    2.. => self.columns::<V, 2>(column),
                    _ => self.columns::<V, 1>(column),
                }
            };
        }
    }
}

impl Product<'_> {
    /// Returns how many it added.
    #[inline(always)]
    unsafe fn columns<V: Vector, const JAM: usize>(&self, first: usize) -> usize {
        let n = self.x.len();
        let x: [f64; JAM] = std::array::from_fn(|column| self.x[first + column]);
        let a = self.a[first * n..].as_ptr();
        let whole = self.rows.start..self.rows.end - self.rows.len() % LINE;
        for line in whole.clone().step_by(LINE) {
            if self.ahead > 0 {
                let ahead = a.wrapping_add(line + self.ahead);
                (0..JAM).for_each(|column| simd::prefetch(ahead.wrapping_add(column * n)));
            }
            for vector in 0..LINE / V::LANES {
                // SAFETY: inside the rows.
                unsafe { self.add::<V, JAM>(a, &x, line + vector * V::LANES) };
            }
        }
        for row in whole.end..self.rows.end {
            // SAFETY: inside the rows.
            unsafe { self.add::<Scalar, JAM>(a, &x, row) };
        }
        JAM
    }

    #[inline(always)]
    unsafe fn add<V: Vector, const JAM: usize>(&self, a: *const f64, x: &[f64; JAM], row: usize) {
        // SAFETY: the caller's.
        unsafe {
            let mut y = V::load(self.y.add(row));
            for (column, &x) in x.iter().enumerate() {
                y = V::load(a.add(column * self.x.len() + row)).mul_add(V::splat(x), y);
            }
            y.store(self.y.add(row));
        }
    }
}
