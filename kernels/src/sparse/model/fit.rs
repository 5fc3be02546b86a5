//! Finds the costs that best explain the samples, by damped Gauss-Newton steps.
//!
//! The unknowns are the logarithms of the costs over the typical ones, which keeps them positive.
//! Residuals are logarithms too, so that short and long samples weigh alike.

use super::costs::Costs;
use super::samples::Sample;

/// Residuals beyond this weigh less and less, since a sample may have been disturbed throughout.
const NOISE: f64 = 0.05;
/// The pull of each cost towards the typical one.
const PRIOR: f64 = 4e-4;
const DAMPING: f64 = 0.01;
const LONGEST_STEP: f64 = 0.5;
const STEPS: usize = 60;

/// Returns the costs, and their median relative error.
pub fn fit(samples: &[Sample]) -> (Costs, f64) {
    let mut logs = vec![0.0; Costs::TYPICAL.clone().each().count()];
    for _ in 0..STEPS {
        let step = step(&logs, samples);
        let longest = step
            .iter()
            .fold(LONGEST_STEP, |most, it| it.abs().max(most));
        for (log, step) in logs.iter_mut().zip(step) {
            *log += step * LONGEST_STEP / longest;
        }
    }
    let mut errors = residuals(&logs, samples);
    errors.iter_mut().for_each(|it| *it = it.exp_m1().abs());
    errors.sort_by(f64::total_cmp);
    (costs(&logs), errors[errors.len() / 2])
}

fn costs(logs: &[f64]) -> Costs {
    let mut costs = Costs::TYPICAL;
    (costs.each().zip(logs)).for_each(|(cost, log)| *cost *= log.exp());
    costs
}

fn residuals(logs: &[f64], samples: &[Sample]) -> Vec<f64> {
    let costs = costs(logs);
    let residual = |sample: &Sample| (costs.seconds(&sample.work) / sample.seconds).ln();
    samples.iter().map(residual).collect()
}

fn step(logs: &[f64], samples: &[Sample]) -> Vec<f64> {
    const NUDGE: f64 = 1e-5;
    let now = residuals(logs, samples);
    let slope = |unknown: usize| -> Vec<f64> {
        let mut nudged = logs.to_vec();
        nudged[unknown] += NUDGE;
        let then = residuals(&nudged, samples).into_iter().zip(&now);
        then.map(|(then, now)| (then - now) / NUDGE).collect()
    };
    let slopes: Vec<_> = (0..logs.len()).map(slope).collect();
    let weights: Vec<_> = now.iter().map(|it| 1.0 / (it / NOISE).hypot(1.0)).collect();
    let dot = |a: &[f64], b: &[f64]| -> f64 {
        (a.iter().zip(b).zip(&weights).map(|((a, b), w)| a * b * w)).sum()
    };
    let equation = |(unknown, slope): (usize, &Vec<f64>)| {
        let mut terms: Vec<_> = slopes.iter().map(|other| dot(slope, other)).collect();
        terms[unknown] += PRIOR + DAMPING;
        terms.push(-dot(slope, &now) - PRIOR * logs[unknown]);
        terms
    };
    solve(slopes.iter().enumerate().map(equation).collect())
}

/// Gauss-Jordan elimination of rows that end in their right-hand side. The system is positive
/// definite, so it needs no pivoting.
fn solve(mut rows: Vec<Vec<f64>>) -> Vec<f64> {
    for unknown in 0..rows.len() {
        let diagonal = rows[unknown][unknown];
        let pivot: Vec<_> = rows[unknown].iter().map(|term| term / diagonal).collect();
        for row in &mut rows {
            let factor = row[unknown];
            (row.iter_mut().zip(&pivot)).for_each(|(term, pivot)| *term -= factor * pivot);
        }
        rows[unknown] = pivot;
    }
    rows.iter().map(|row| row[rows.len()]).collect()
}
