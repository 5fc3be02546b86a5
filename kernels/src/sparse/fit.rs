//! Finds the prices that best explain measured times, by damped Gauss-Newton steps.
//!
//! The unknowns are the logarithms of the prices over typical ones, which keeps them positive.
//! Residuals are logarithms too, so that short and long samples weigh alike.

/// Residuals beyond this weigh less and less, since a sample may have been disturbed throughout.
const NOISE: f64 = 0.05;
/// The pull of each price towards the typical one.
const PRIOR: f64 = 4e-4;
const DAMPING: f64 = 0.01;
const LONGEST_STEP: f64 = 0.5;

/// `ratios` gives each sample's predicted time over its measured one, at some prices.
pub fn fit(
    typical: &[f64],
    weights: &[f64],
    steps: usize,
    ratios: impl Fn(&[f64]) -> Vec<f64>,
) -> Vec<f64> {
    let prices = |logs: &[f64]| -> Vec<f64> {
        (typical
            .iter()
            .zip(logs)
            .map(|(price, log)| price * log.exp()))
        .collect()
    };
    let residuals = |logs: &[f64]| ratios(&prices(logs)).into_iter().map(f64::ln).collect();
    let mut logs = vec![0.0; typical.len()];
    for _ in 0..steps {
        let step = step(&logs, weights, &residuals);
        let longest = (step.iter()).fold(LONGEST_STEP, |most, it| it.abs().max(most));
        for (log, step) in logs.iter_mut().zip(step) {
            *log += step * LONGEST_STEP / longest;
        }
    }
    prices(&logs)
}

/// The upper one of two, and NaN of none.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

fn step(logs: &[f64], weights: &[f64], residuals: &dyn Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    const NUDGE: f64 = 1e-5;
    let now = residuals(logs);
    let slope = |unknown: usize| -> Vec<f64> {
        let mut nudged = logs.to_vec();
        nudged[unknown] += NUDGE;
        let then = residuals(&nudged).into_iter().zip(&now);
        then.map(|(then, now)| (then - now) / NUDGE).collect()
    };
    let slopes: Vec<_> = (0..logs.len()).map(slope).collect();
    let weight = |(residual, weight): (&f64, &f64)| weight / (residual / NOISE).hypot(1.0);
    let weights: Vec<_> = now.iter().zip(weights).map(weight).collect();
    let dot = |a: &[f64], b: &[f64]| -> f64 {
        (a.iter().zip(b).zip(&weights).map(|((a, b), w)| a * b * w)).sum()
    };
    let equation = |(unknown, slope): (usize, &Vec<f64>)| {
        let mut terms: Vec<_> = slopes.iter().map(|other| dot(slope, other)).collect();
        terms[unknown] += PRIOR + DAMPING;
        terms.push(-dot(slope, &now) - PRIOR * logs[unknown]);
        terms
    };
    let mut rows = Vec::from_iter(slopes.iter().enumerate().map(equation));
    crate::eliminate(&mut rows);
    rows.iter().map(|row| row[logs.len()]).collect()
}
