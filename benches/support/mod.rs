//! What the benchmarks share.
#![allow(dead_code)] // Each benchmark uses a part.

pub mod runner;

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The lowest, the median and the highest.
pub fn range(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
    let values = sorted(values);
    let (lowest, highest) = (values[0], values[values.len() - 1]);
    [lowest, median(values), highest]
}

/// The median between the ends of its 95% confidence interval, whatever the distribution. The
/// number of values below the true median is binomial, which gives the ranks of the ends.
pub fn median_interval(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
    let values = sorted(values);
    let count = values.len() as f64;
    let outside = ((count - 1.96 * count.sqrt() - 1.0) / 2.0).max(0.0) as usize;
    let (low, high) = (values[outside], values[values.len() - 1 - outside]);
    [low, median(values), high]
}
