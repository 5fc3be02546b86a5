//! What repeated timings of one thing say.

use schemars::JsonSchema;
use serde::Serialize;

/// A gap this wide needs no statistics.
const PLAIN_GAP: f64 = 1.25;
/// The same, for a single run, which one hiccup can spoil.
const PLAIN_GAP_OF_ONE_RUN: f64 = 2.0;
/// A smaller gap comes and goes with the layout of memory, however often it is measured.
const LEAST_GAP: f64 = 1.01;
/// 0.5% on one side. It is strict since a search looks again after every run.
const CONVINCING_Z: f64 = 2.58;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Quartiles {
    pub lower: f64,
    pub median: f64,
    pub upper: f64,
}

impl Quartiles {
    pub fn of(values: &[f64]) -> Option<Self> {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let at = |share: f64| {
            let place = share * sorted.len().checked_sub(1)? as f64;
            let (below, above) = (sorted[place as usize], sorted[place.ceil() as usize]);
            Some(below + (above - below) * place.fract())
        };
        Some(Self {
            lower: at(0.25)?,
            median: at(0.5)?,
            upper: at(0.75)?,
        })
    }
}

pub fn median(values: &[f64]) -> Option<f64> {
    Quartiles::of(values).map(|quartiles| quartiles.median)
}

/// The standard error of the median, relative to it. One value has none.
pub fn error_of_median(values: &[f64]) -> Option<f64> {
    // The quartiles of a normal distribution are 1.35 deviations apart, but those of a few values
    // are closer. A median varies 1.25 times as much as a mean.
    let quartiles = Quartiles::of(values).filter(|_| values.len() > 1)?;
    let count = values.len() as f64;
    let deviation = (quartiles.upper - quartiles.lower) / (1.35 * (1.0 - 1.1 / count));
    Some(1.25 * deviation / count.sqrt() / quartiles.median).filter(|error| error.is_finite())
}

/// Whether `times` are longer than `others` beyond noise: by a wide gap, or by the Mann-Whitney
/// test, which outliers do not sway.
pub fn clearly_slower(times: &[f64], others: &[f64]) -> bool {
    let (Some(own), Some(other)) = (Quartiles::of(times), Quartiles::of(others)) else {
        return false;
    };
    let gap = match times.len() {
        1 => PLAIN_GAP_OF_ONE_RUN,
        _ => PLAIN_GAP,
    };
    if times.iter().all(|&time| time > gap * other.upper) {
        return true;
    }
    let mut sorted = others.to_vec();
    sorted.sort_by(f64::total_cmp);
    let beaten_by = |time: &f64| sorted.partition_point(|other| other < time);
    let losses = times.iter().map(beaten_by).sum::<usize>() as f64;
    let (m, n) = (times.len() as f64, others.len() as f64);
    let z = (losses - m * n / 2.0) / (m * n * (m + n + 1.0) / 12.0).sqrt();
    z > CONVINCING_Z && own.median > LEAST_GAP * other.median
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_are_those_of_numpy() {
        let found = Quartiles::of(&[7.0, 1.0, 3.0, 15.0]).unwrap();
        assert_eq!((found.lower, found.median, found.upper), (2.5, 5.0, 9.0));
        assert_eq!(median(&[4.0]), Some(4.0));
        assert_eq!(median(&[]), None);
    }

    #[test]
    fn a_small_gap_needs_many_runs_and_a_wide_one_few() {
        let runs = |from: f64, count: u32| -> Vec<f64> {
            (0..count)
                .map(|run| from + 0.001 * f64::from(run))
                .collect()
        };
        assert!(!clearly_slower(&runs(1.05, 3), &runs(1.0, 3)));
        assert!(clearly_slower(&runs(1.05, 5), &runs(1.0, 5)));
        assert!(clearly_slower(&runs(1.5, 2), &runs(1.0, 2)));
        assert!(!clearly_slower(&runs(1.5, 1), &runs(1.0, 2)));
        assert!(!clearly_slower(&runs(1.0, 9), &runs(1.5, 9)));
    }
}
