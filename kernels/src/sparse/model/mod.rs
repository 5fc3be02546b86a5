//! Predicts the time of each format from a matrix's structure and a calibration of the machine.
//!
//! `work` counts the causes of time, `costs` puts a price on each, and `fit` finds the prices that
//! best explain the `samples`.

mod branches;
mod costs;
mod fit;
mod reuse;
mod samples;
mod work;

use std::time::Duration;

use serde::{Deserialize, Serialize};
pub use work::Capacities;
use work::{Structure, Work};

use super::pace::{Pacer, TOLERANCE};
use super::{Format, Layout, Matrix};
use crate::{Error, Team};

/// Raised whenever a change to the kernels or the model makes saved calibrations wrong.
pub const VERSION: u32 = 2;
/// A layout may store this many values for each entry.
pub const MOST_FILL: u64 = 4;
/// And this many besides, so that a tiny matrix can fill a tile.
const FREE_PADDING: u64 = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub(super) threads: usize,
    capacities: Capacities,
    costs: costs::Costs,
    /// The seconds that a fixed piece of work took.
    pub(super) pace: f64,
    /// The median error of the model on its own samples, relative.
    pub error: f64,
}

/// A format in its best layout.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub format: Format,
    pub layout: Layout,
    pub index_bits: u32,
    /// Padding included.
    pub values: u64,
    /// Of the stored matrix.
    pub bytes: u64,
    /// Of one product.
    pub seconds: Result<f64, Skip>,
}

/// Why a format is not worth building.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Padding,
    Memory,
}

impl Calibration {
    /// The most bytes that [`Self::measure`] holds.
    pub fn memory(threads: usize, Capacities([_, l2, l3]): Capacities) -> f64 {
        threads as f64 * (30.0 * l3 + 300.0 * l2)
    }

    /// Takes some seconds. `progress` is told the share that is done.
    pub fn measure(
        threads: usize,
        capacities: Capacities,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, Error> {
        let (samples, pace) = samples::measure(capacities, threads, progress)?;
        let (costs, error) = fit::fit(&samples);
        Ok(Self {
            threads,
            capacities,
            costs,
            pace,
            error,
        })
    }

    /// Whether one that was read from a file can be used.
    pub fn is_for(&self, threads: usize, capacities: Capacities) -> bool {
        // Each probe of the machine finds a slightly different size for the last level.
        let mut ratios = (self.capacities.0.iter().zip(capacities.0)).map(|(own, new)| own / new);
        self.threads == threads
            && ratios.all(|ratio| (0.5..=2.0).contains(&ratio))
            && self.pace > 0.0
            && self.costs.is_valid()
    }

    /// Whether the cores run as fast as they did then. Waits some seconds for them to.
    pub fn is_current(&self) -> Result<bool, Error> {
        let team = Team::new(self.threads, true)?;
        let pace = Pacer::new(&team, self.pace, Duration::from_secs(8))?.wait();
        Ok((1.0 / TOLERANCE..=TOLERANCE).contains(&(pace / self.pace)))
    }

    /// For each of [`Format::ALL`], which must be stored in at most `free_bytes`. No product runs.
    pub fn predict(&self, matrix: &Matrix, free_bytes: u64) -> Vec<Prediction> {
        let structure = Structure::new(matrix, self.threads, self.capacities);
        let most_values = MOST_FILL * matrix.entries() as u64 + FREE_PADDING;
        let predict = |format, layout| {
            let survey = structure.survey(layout);
            let thread = |passes: &Vec<Work>| passes.iter().map(|it| self.costs.seconds(it)).sum();
            let seconds = if survey.values > most_values {
                Err(Skip::Padding)
            } else if survey.bytes > free_bytes {
                Err(Skip::Memory)
            } else {
                Ok(survey.work.iter().map(thread).fold(0.0, f64::max))
            };
            Prediction {
                format,
                layout,
                index_bits: if structure.is_narrow() { 16 } else { 32 },
                values: survey.values,
                bytes: survey.bytes,
                seconds,
            }
        };
        let best = |format: Format| {
            let layouts = format.layouts(matrix).into_iter();
            (layouts.map(|layout| predict(format, layout))).min_by(Prediction::fastest_first)
        };
        Format::ALL.into_iter().filter_map(best).collect()
    }
}

impl Prediction {
    /// Those that are skipped come last.
    pub fn fastest_first(&self, other: &Self) -> std::cmp::Ordering {
        let seconds = |it: &Self| it.seconds.unwrap_or(f64::INFINITY);
        (seconds(self).total_cmp(&seconds(other))).then(self.bytes.cmp(&other.bytes))
    }
}

#[cfg(test)]
mod tests;
