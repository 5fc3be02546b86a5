//! Lattice Boltzmann magnetohydrodynamics in a periodic box.

mod block;
mod collide;
mod lattice;
mod model;
mod moments;
mod propagate;
mod relax;
#[cfg(test)]
mod tests;

use std::f64::consts::TAU;

use lattice::Lattice;
use model::{COMPONENTS, FIELDS, Fluid};

use crate::simd::LINE;
use crate::stream::streams;
use crate::{Error, Instance, Kernel, LADDER, Parameter, Settings, Setup, Size, Step, host};

const SITE_BYTES: usize = 8 * (2 * COMPONENTS + FIELDS);

pub struct Lbmhd;

impl Kernel for Lbmhd {
    fn name(&self) -> &'static str {
        "lbmhd"
    }

    fn summary(&self) -> &'static str {
        "lattice Boltzmann magnetohydrodynamics"
    }

    fn size(&self) -> Size {
        let edge = ((host().beyond_cache() / SITE_BYTES) as f64).cbrt() as usize;
        Size::new("sites an edge", edge.next_multiple_of(32).clamp(64, 128))
    }

    fn parameters(&self) -> Vec<Parameter> {
        let pad = "cache lines between one component's array and the next";
        let block = "sites that collide component by component";
        let blocks = [LINE, 32, 64, 128, 256, 512];
        vec![
            Parameter::number("pad", pad, &[0, 1, 9, 17, 33, 65], 0..=1 << 16),
            Parameter::number("block", block, &blocks, LINE..=collide::LONGEST_BLOCK),
            streams(),
            Parameter::prefetch(),
            Parameter::streaming_stores(),
            Parameter::switch("in-place", "a collision overwrites its input"),
        ]
    }

    fn ladder(&self) -> Vec<Step> {
        vec![
            Step::threads(),
            Step::affinity(),
            Step::new("padding").set("pad", 17),
            Step::new("blocking")
                .set("block", host().preset(64, 128))
                .on("huge-pages"),
            Step::new("prefetch")
                .set("prefetch", 1024)
                .set("streams", host().preset(8, 4)),
            Step::simd(),
            Step::streaming_stores(),
            Step::new("in-place").on("in-place"),
        ]
    }

    fn default_variant(&self) -> &'static str {
        LADDER
    }

    fn phases(&self) -> &'static [&'static str] {
        &["collision", "stream"]
    }

    fn memory(&self, size: f64, settings: &Settings) -> f64 {
        SITE_BYTES as f64 * (size.powi(3) + (settings.number("pad") * LINE) as f64)
    }

    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error> {
        let angle = |index: usize| TAU * index as f64 / setup.size as f64;
        let lattice = Lattice::new(setup, |x, y| vortex(angle(x), angle(y)))?;
        Ok(Box::new(lattice))
    }
}

/// An Orszag-Tang vortex, on a drift and a guide field so that no total is zero.
fn vortex(x: f64, y: f64) -> Fluid {
    const SPEED: f64 = 0.02;
    Fluid {
        density: 1.0,
        momentum: [0.3 - y.sin(), 0.2 + x.sin(), 0.1].map(|u| SPEED * u),
        magnetic: [0.1 - y.sin(), 0.2 + (2.0 * x).sin(), 0.3].map(|b| SPEED * b),
    }
}
