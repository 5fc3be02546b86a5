//! A complex FFT by decimation in time, out of place, with real and imaginary parts apart.
//!
//! The first pass reads the input in bit-reversed order and does four stages. The rest work in the
//! output, so no other array is needed. Every butterfly is a full one, of ten FLOPs.

mod passes;

use std::f64::consts::TAU;

use passes::{FIRST_POINTS, First, Later, Pass, Split};

use crate::simd::LINE;
use crate::{
    Array, Cost, Error, Instance, Kernel, Parameter, Settings, Setup, Shared, Size, Step, compare,
    sample, share,
};

/// Doubles between the real and imaginary parts, which would otherwise compete for sets.
const GAP: usize = 17 * LINE;

pub struct Fft;

impl Kernel for Fft {
    fn name(&self) -> &'static str {
        "fft"
    }

    fn summary(&self) -> &'static str {
        "complex FFT, out of place"
    }

    fn size(&self) -> Size {
        Size {
            least: FIRST_POINTS * LINE,
            power_of_two: true,
            ..Size::new("points", 1 << 18)
        }
    }

    fn parameters(&self) -> Vec<Parameter> {
        let block = "points that go through their stages while in cache, or 0";
        vec![
            Parameter::choice("stages", "stages in one pass over the data", &[1, 2]),
            Parameter::choice("block", block, &[0, 1024, 4096, 16384, 65536]),
        ]
    }

    fn ladder(&self) -> Vec<Step> {
        vec![
            Step::threads(),
            Step::affinity(),
            Step::huge_pages(),
            Step::simd(),
            Step::new("fused-stages").set("stages", 2),
            Step::new("blocking").set("block", 16384),
        ]
    }

    fn memory(&self, size: f64, _: &Settings) -> f64 {
        40.0 * size
    }

    fn effort(&self, size: f64) -> f64 {
        8.0 * size * size.log2()
    }

    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error> {
        let n = setup.size;
        let complex = |len: usize, value: &(dyn Fn(usize) -> (f64, f64) + Sync)| {
            let mut array = setup.untouched(2 * len + GAP)?;
            setup.fill(&mut array[..len], |i| value(i).0);
            setup.fill(&mut array[len + GAP..], |i| value(i).1);
            Ok::<_, Error>(array)
        };
        let each = n / setup.team.threads().next_power_of_two();
        let block = setup.settings.number("block").min(each);
        let passes = plan(n, setup.settings.number("stages") == 2);
        Ok(Box::new(Transform {
            setup,
            in_block: passes.partition_point(|pass| 4 * pass.quarter <= block),
            block,
            passes,
            input: complex(n, &signal)?,
            output: complex(n, &|_| (0.0, 0.0))?,
            twiddles: complex(n / 2, &twiddle)?,
        }))
    }
}

fn signal(index: usize) -> (f64, f64) {
    // Squared, since evenly spread samples would have nearly all their energy in a few bins.
    let scrambled = index.wrapping_mul(index);
    (
        sample(1, scrambled) - 1.0,
        sample(2, scrambled + index) - 1.0,
    )
}

/// `exp(-2 pi i turns)`.
fn root(turns: f64) -> (f64, f64) {
    let (sin, cos) = (-TAU * turns).sin_cos();
    (cos, sin)
}

/// The stage of span `h` has its first `h / 2` factors from `h / 2` on. The others are those
/// times `-i`. Entry 0 serves the stage of span 1.
fn twiddle(index: usize) -> (f64, f64) {
    let half = 1 << index.max(1).ilog2();
    root((index % half) as f64 / (4 * half) as f64)
}

fn plan(n: usize, fuse: bool) -> Vec<Pass> {
    let mut passes = Vec::new();
    let mut span = FIRST_POINTS;
    while span < n {
        let fused = fuse && 4 * span <= n;
        let quarter = if fused { span } else { span / 2 };
        passes.push(Pass { quarter, fused });
        span = 4 * quarter;
    }
    passes
}

struct Transform<'a> {
    setup: &'a Setup,
    passes: Vec<Pass>,
    block: usize,
    /// How many of the passes stay inside a block.
    in_block: usize,
    input: Array<f64>,
    output: Array<f64>,
    twiddles: Array<f64>,
}

impl Instance for Transform<'_> {
    fn cost(&self, _: usize) -> Cost {
        let n = self.setup.size as u64;
        Cost {
            flops: 5 * n * u64::from(n.ilog2()),
            // The input, the output with its write-allocate, and the twiddle factors.
            bytes: (16 + 32 + 8) * n,
            pattern: "copy".into(),
        }
    }

    fn run(&mut self, _: usize) {
        let Setup {
            team, isa, size, ..
        } = self.setup;
        let (n, threads, block) = (*size, team.threads(), self.block);
        let [input, output, twiddles] =
            [&mut self.input, &mut self.output, &mut self.twiddles].map(|a| Shared::new(a));
        let split = |array: &Shared<f64>, len| Split::new(array.get(), len + GAP);
        team.run(|thread| {
            let first = First {
                input: split(&input, n),
                output: split(&output, n),
                twiddles: split(&twiddles, n / 2),
                n,
                columns: share(n / FIRST_POINTS, LINE, thread, threads),
            };
            // SAFETY: the arrays have these sizes, and each column has its own place in the output.
            unsafe { isa.run(first) }
        });
        let run = |pass, quads| {
            let later = Later {
                data: split(&output, n),
                twiddles: split(&twiddles, n / 2),
                pass,
                quads,
            };
            // SAFETY: threads have different quads, which are in whole lines and in the output.
            unsafe { isa.run(later) }
        };
        let (in_block, across) = self.passes.split_at(self.in_block);
        if !in_block.is_empty() {
            team.run(|thread| {
                for first in share(n / 4, block / 4, thread, threads).step_by(block / 4) {
                    in_block
                        .iter()
                        .for_each(|&pass| run(pass, first..first + block / 4));
                }
            });
        }
        for &pass in across {
            team.run(|thread| run(pass, share(n / 4, LINE, thread, threads)));
        }
    }

    /// Parseval's theorem covers every bin, and some are held against the definition.
    fn check(&mut self, _: u64) -> Result<(), String> {
        let n = self.setup.size;
        let energy = |data: &[f64]| data.iter().map(|x| x * x).sum::<f64>();
        let (found, expected) = (energy(&self.output), n as f64 * energy(&self.input));
        compare(|| "the energy".into(), found, expected, 1e-9 * expected)?;
        let bins = ((1 << 18) / n).clamp(2, n);
        for bin in (1..=bins).map(|index| index * 2_654_435_761 % n) {
            let (mut re, mut im) = (0.0, 0.0);
            for i in 0..n {
                let (x, w) = (signal(i), root((bin.wrapping_mul(i) % n) as f64 / n as f64));
                re += x.0 * w.0 - x.1 * w.1;
                im += x.0 * w.1 + x.1 * w.0;
            }
            let error = (self.output[bin] - re).hypot(self.output[n + GAP + bin] - im);
            compare(
                || format!("the error of bin {bin}"),
                error,
                0.0,
                1e-13 * n as f64,
            )?;
        }
        Ok(())
    }
}
