//! Fits a law to times, and finds how sure its predictions are by refitting it to noisy copies.

use schemars::JsonSchema;
use serde::Serialize;

use super::least_squares::{Vector, dot, solve};
use super::{Law, Shape};

/// No time is taken to be more exact than this.
const LEAST_NOISE: f64 = 0.002;
/// A law that misses by more, and by several times the noise, predicts nothing.
const WORST_MISFIT: f64 = 0.08;
const REFITS: usize = 400;

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub threads: u32,
    pub seconds: f64,
    /// Relative, if repeats gave one: a standard error.
    pub error: Option<f64>,
}

/// A value and its range at 95%. What is unbounded is infinite, and `null` in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Fit {
    pub law: Law,
    pub serial: Interval,
    /// Where the speed-up peaks.
    pub best_threads: Interval,
    pub half_efficiency_threads: Interval,
    /// The typical relative miss.
    pub misfit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum NoFit {
    TooFewPoints { found: usize, needed: usize },
    Poor { misfit: f64 },
}

/// One shape, fitted.
#[derive(Clone, Copy)]
struct Solution {
    shape: Shape,
    parts: Vector,
    squares: f64,
}

/// Fits the first of `shapes`, or another if that is significantly better. A shape needs one
/// point more than it has unknowns, or nothing would test it.
pub fn fit(timings: &[Timing], shapes: &[Shape]) -> Result<Fit, NoFit> {
    let needed = |shape: &Shape| shape.unknowns() + 1;
    let solutions: Vec<_> = shapes
        .iter()
        .filter(|shape| timings.len() >= needed(shape))
        .filter_map(|&shape| Solution::new(shape, timings))
        .collect();
    let closest = (solutions.iter())
        .min_by(|a, b| a.squares.total_cmp(&b.squares))
        .ok_or(NoFit::TooFewPoints {
            found: timings.len(),
            needed: shapes.iter().map(needed).min().unwrap_or(0),
        })?;

    let noise = Noise::new(closest, timings);
    let tolerated = closest.squares + (noise.t() * noise.deviation).powi(2);
    let mut plausible = solutions.clone();
    plausible.retain(|solution| solution.squares <= tolerated);
    let chosen = (plausible.first())
        .filter(|first| first.shape.unknowns() < closest.shape.unknowns())
        .unwrap_or(closest);
    let misfit = chosen.misfit(timings);
    if misfit > WORST_MISFIT.max(3.0 * noise.of_repeats) {
        return Err(NoFit::Poor { misfit });
    }

    let refits: Vec<_> = (plausible.iter())
        .map(|solution| solution.refits(timings, &noise))
        .collect();
    // A serial fraction means something only within its own law.
    let (law, own_refits) = (chosen.law(), [chosen.refits(timings, &noise)]);
    let base = f64::from(timings.iter().map(|it| it.threads).min().unwrap_or(1));
    Ok(Fit {
        law,
        serial: Interval::of(|law| law.serial, &law, &own_refits),
        best_threads: Interval::of(Law::peak, &law, &refits),
        half_efficiency_threads: Interval::of(|law| law.half_efficiency(base), &law, &refits),
        misfit,
    })
}

impl Solution {
    fn new(shape: Shape, timings: &[Timing]) -> Option<Self> {
        let rows: Vec<_> = (timings.iter())
            .map(|timing| (relative_terms(shape, timing), 1.0))
            .collect();
        Self::of_rows(shape, &rows)
    }

    fn of_rows(shape: Shape, rows: &[(Vector, f64)]) -> Option<Self> {
        let (parts, squares) = solve(rows).filter(|(x, _)| x[0] + x[1] > 0.0)?;
        Some(Self {
            shape,
            parts,
            squares,
        })
    }

    fn law(&self) -> Law {
        let [serial, parallel, overhead] = self.parts;
        Law {
            shape: self.shape,
            serial: serial / (serial + parallel),
            overhead: overhead / (serial + parallel),
        }
    }

    fn misfit(&self, timings: &[Timing]) -> f64 {
        (self.squares / (timings.len() - self.shape.unknowns()) as f64).sqrt()
    }

    /// The laws that other runs of the same study might have given. Seeded, so that a saved study
    /// always shows the same.
    fn refits(&self, timings: &[Timing], noise: &Noise) -> Vec<Law> {
        let mut random = fastrand::Rng::with_seed(1);
        let deviation = noise.deviation * noise.t() / 1.96;
        let mut noisy_row = |timing| {
            let terms = relative_terms(self.shape, timing);
            let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
            let normal = radius * (std::f64::consts::TAU * random.f64()).cos();
            (terms, dot(terms, self.parts) + deviation * normal)
        };
        let refit = |_| {
            let rows: Vec<_> = timings.iter().map(&mut noisy_row).collect();
            Some(Self::of_rows(self.shape, &rows)?.law())
        };
        (0..REFITS).filter_map(refit).collect()
    }
}

/// Divided by what was measured, so that short times count as much as long ones.
fn relative_terms(shape: Shape, timing: &Timing) -> Vector {
    let threads = f64::from(timing.threads);
    let measured = match shape {
        Shape::Gustafson => threads / timing.seconds,
        _ => timing.seconds,
    };
    shape.terms(threads).map(|term| term / measured)
}

/// How far one time may be off, relatively.
struct Noise {
    deviation: f64,
    of_repeats: f64,
    degrees_of_freedom: usize,
}

impl Noise {
    fn new(closest: &Solution, timings: &[Timing]) -> Self {
        let errors: Vec<_> = timings.iter().filter_map(|timing| timing.error).collect();
        let squares: f64 = errors.iter().map(|error| error * error).sum();
        let of_repeats = (squares / errors.len().max(1) as f64).sqrt();
        Self {
            deviation: closest.misfit(timings).max(of_repeats).max(LEAST_NOISE),
            of_repeats,
            degrees_of_freedom: timings.len() - closest.shape.unknowns() + errors.len(),
        }
    }

    /// Student's t at 95%, on both sides.
    fn t(&self) -> f64 {
        match self.degrees_of_freedom {
            ..=1 => 12.71,
            2 => 4.30,
            3 => 3.18,
            more => 1.96 + 2.4 / (more as f64 - 1.06),
        }
    }
}

impl Interval {
    /// Wide enough for each shape that the points allow.
    fn of(figure: impl Fn(&Law) -> f64 + Copy, law: &Law, refits: &[Vec<Law>]) -> Self {
        let value = figure(law);
        let (mut low, mut high) = (value, value);
        for laws in refits.iter().filter(|laws| !laws.is_empty()) {
            let mut values: Vec<_> = laws.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            let tail = values.len() / 40;
            low = low.min(values[tail]);
            high = high.max(values[values.len() - 1 - tail]);
        }
        Self { value, low, high }
    }
}
