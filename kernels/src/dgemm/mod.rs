//! `C += A B`, with square matrices stored by rows.

mod product;

use product::{Product, Tuning};

use crate::simd::{Isa, LINE};
use crate::{
    Array, Cost, Error, Instance, Kernel, LADDER, Parameter, Settings, Setup, Shared, Size, Step,
    compare, sample, share,
};

pub struct Dgemm;

impl Kernel for Dgemm {
    fn name(&self) -> &'static str {
        "dgemm"
    }

    fn summary(&self) -> &'static str {
        "dense matrix times matrix, naive to blocked"
    }

    fn size(&self) -> Size {
        Size::new("rows", 480)
    }

    fn parameters(&self) -> Vec<Parameter> {
        let block = "edge of the block of B that is kept in cache, or 0";
        let tile = "rows x vectors of C that are kept in registers";
        vec![
            Parameter::number("block", block, &[0, 48, 96, 144, 240, 336], 0..=1 << 20),
            Parameter::choice("tile", tile, &["1x1", "4x2", "6x2", "8x3"]),
            Parameter::switch("pack", "copy each block of B into the order of its use"),
        ]
    }

    fn ladder(&self) -> Vec<Step> {
        // As many sums as the registers hold: there are 32 of AVX-512's and 16 of the others.
        let (tile, block) = match Isa::best() {
            Isa::Avx512 => ("8x3", 240),
            _ => ("6x2", 144),
        };
        vec![
            Step::threads().on("pin").on("first-touch"),
            Step::new("blocking").set("block", 48).on("huge-pages"),
            Step::new("register-tiles").set("tile", "4x2"),
            Step::simd().set("tile", tile),
            Step::new("packing").on("pack").set("block", block),
        ]
    }

    fn default_variant(&self) -> &'static str {
        LADDER
    }

    fn memory(&self, size: f64, settings: &Settings) -> f64 {
        let packed = Tuning::new(settings).packed_edge(size as usize) as f64;
        8.0 * (3.0 * size * size + settings.number("threads") as f64 * packed * packed)
    }

    fn effort(&self, size: f64) -> f64 {
        4.0 * size.powi(3)
    }

    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error> {
        let (n, tuning) = (setup.size, Tuning::new(&setup.settings));
        let packed = tuning.packed_edge(n).pow(2).next_multiple_of(LINE);
        Ok(Box::new(Matrices {
            setup,
            tuning,
            a: setup.array(n * n, |i| sample(1, i))?,
            b: setup.array(n * n, |i| sample(2, i))?,
            c: setup.array(n * n, |i| sample(3, i))?,
            packed: setup.untouched(packed * setup.team.threads())?,
        }))
    }
}

struct Matrices<'a> {
    setup: &'a Setup,
    tuning: Tuning,
    a: Array<f64>,
    b: Array<f64>,
    c: Array<f64>,
    /// A block for each thread.
    packed: Array<f64>,
}

impl Instance for Matrices<'_> {
    fn cost(&self, _: usize) -> Cost {
        let n = self.setup.size as u64;
        Cost {
            flops: 2 * n.pow(3),
            bytes: 32 * n * n,
            pattern: "triad".into(),
        }
    }

    fn run(&mut self, _: usize) {
        let Setup {
            team, isa, size, ..
        } = self.setup;
        let (tuning, threads) = (self.tuning, team.threads());
        let (a, b, c) = (&*self.a, &*self.b, Shared::new(&mut self.c));
        let (each, packed) = (self.packed.len() / threads, Shared::new(&mut self.packed));
        team.run(|thread| {
            let product = Product {
                n: *size,
                a: a.as_ptr(),
                b: b.as_ptr(),
                c: c.get(),
                packed: packed.get().wrapping_add(thread * each),
                rows: share(*size, tuning.tile.0, thread, threads),
                tuning,
            };
            // SAFETY: the sizes agree, and each thread has rows and a block of its own.
            unsafe { isa.run(product) }
        });
    }

    /// Freivalds's test: both sides times a vector, which takes no second product.
    fn check(&mut self, repeats: u64) -> Result<(), String> {
        let (n, repeats) = (self.setup.size, repeats as f64);
        let times = |matrix: &dyn Fn(usize) -> f64, vector: &[f64]| -> Vec<f64> {
            let row = |i: usize| (0..n).map(|j| matrix(i * n + j) * vector[j]).sum();
            (0..n).map(row).collect()
        };
        let probe: Vec<f64> = (0..n).map(|i| sample(4, i)).collect();
        let added = times(&|i| self.a[i], &times(&|i| self.b[i], &probe));
        let (before, after) = (
            times(&|i| sample(3, i), &probe),
            times(&|i| self.c[i], &probe),
        );
        (0..n).try_for_each(|i| {
            let expected = before[i] + repeats * added[i];
            let tolerance = 1e-15 * n as f64 * repeats * expected;
            let what = || format!("the checksum of row {i}");
            compare(what, after[i], expected, tolerance)
        })
    }
}
