//! Jacobi sweeps of the 7-point Laplacian, from one grid to another.

mod shape;
mod sweep;
mod tile;

use shape::{CENTRE, NEIGHBOUR, Shape};
use tile::{Sweep, Tuning};

use crate::simd::{self, LINE};
use crate::{
    Array, Cost, Error, Instance, Kernel, LADDER, Parameter, Settings, Setup, Shared, Size, Step,
    compare, host, sample, share,
};

/// Doubles by which padding shifts one grid. A load waits for an earlier store to the same offset
/// in another page, and a streaming store keeps it waiting long.
const STAGGER: usize = 16 * LINE;

pub struct Stencil;

impl Kernel for Stencil {
    fn name(&self) -> &'static str {
        "stencil"
    }

    fn summary(&self) -> &'static str {
        "7-point Laplacian, Jacobi, out of place"
    }

    fn size(&self) -> Size {
        let edge = (host().beyond_cache() as f64 / 16.0).cbrt() as usize;
        Size::new("points an edge", edge.next_multiple_of(64).max(256))
    }

    fn parameters(&self) -> Vec<Parameter> {
        let block = "rows of a block that goes through all planes, or 0";
        vec![
            Parameter::switch("pad", "start rows on cache lines, and stagger grids"),
            Parameter::number("block", block, &[0, 16, 32, 64, 128], 0..=1 << 20),
            Parameter::choice("jam", "planes updated at once", &[1, 2, 4]),
            Parameter::prefetch(),
            Parameter::streaming_stores(),
        ]
    }

    fn ladder(&self) -> Vec<Step> {
        vec![
            Step::threads(),
            Step::affinity(),
            Step::new("padding").on("pad"),
            Step::new("blocking").set("block", 64).on("huge-pages"),
            Step::new("unroll-and-jam").set("jam", 4),
            Step::new("prefetch").set("prefetch", 2048),
            Step::simd(),
            Step::streaming_stores(),
        ]
    }

    fn default_variant(&self) -> &'static str {
        LADDER
    }

    fn memory(&self, size: f64, settings: &Settings) -> f64 {
        let padding = if settings.is_on("pad") { LINE } else { 0 };
        16.0 * (size + 2.0 + padding as f64) * (size + 2.0).powi(2)
    }

    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error> {
        let pad = setup.settings.is_on("pad");
        let shape = Shape::new(setup.size, pad);
        // Both grids have the same boundary, which no sweep writes.
        let grid = |skip: usize| {
            let mut grid = setup.untouched(skip + shape.len())?.skip(skip);
            setup.fill(&mut grid, |i| sample(1, i));
            Ok::<_, Error>(grid)
        };
        Ok(Box::new(Grids {
            setup,
            shape,
            tuning: Tuning::new(&setup.settings),
            old: grid(0)?,
            new: grid(if pad { STAGGER } else { 0 })?,
        }))
    }
}

struct Grids<'a> {
    setup: &'a Setup,
    shape: Shape,
    tuning: Tuning,
    old: Array<f64>,
    new: Array<f64>,
}

impl Instance for Grids<'_> {
    fn cost(&self, _: usize) -> Cost {
        let points = (self.shape.n as u64).pow(3);
        let bypass = self.tuning.bypass && simd::CAN_STREAM;
        Cost {
            flops: 8 * points,
            bytes: if bypass { 16 } else { 24 } * points,
            pattern: if bypass { "copy-nt" } else { "copy" }.into(),
        }
    }

    fn run(&mut self, _: usize) {
        std::mem::swap(&mut self.old, &mut self.new);
        let Setup { team, isa, .. } = self.setup;
        let (old, new) = (&*self.old, Shared::new(&mut self.new));
        let (shape, tuning, threads) = (self.shape, self.tuning, team.threads());
        team.run(|thread| {
            let sweep = Sweep {
                old: old.as_ptr(),
                new: new.get(),
                shape,
                tuning,
                isa: *isa,
            };
            // SAFETY: both grids have this shape, and no two threads have the same planes.
            unsafe { sweep.planes(share(shape.n, 1, thread, threads)) }
        });
    }

    /// The last sweep's input is still there.
    fn check(&mut self, _: u64) -> Result<(), String> {
        let Shape { n, row, plane, .. } = self.shape;
        let (old, new) = (&*self.old, &*self.new);
        let mut expected = vec![0.0; n];
        for (y, z) in (0..n).flat_map(|z| (0..n).map(move |y| (y, z))) {
            let at = self.shape.start(y, z);
            let around = [at - 1, at + 1, at - row, at + row, at - plane, at + plane];
            let [a, b, c, d, e, f] = around.map(|start| &old[start..][..n]);
            for (x, (expected, centre)) in expected.iter_mut().zip(&old[at..][..n]).enumerate() {
                *expected = CENTRE * centre + NEIGHBOUR * (a[x] + b[x] + c[x] + d[x] + e[x] + f[x]);
            }
            for (x, (&found, &expected)) in new[at..][..n].iter().zip(&expected).enumerate() {
                compare(|| format!("point ({x}, {y}, {z})"), found, expected, 1e-14)?;
            }
        }
        Ok(())
    }
}
