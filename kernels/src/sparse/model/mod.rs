//! Predicts the time of each format from a matrix's structure and a calibration of the machine.
//!
//! `work` counts the causes of time, and `costs` puts the prices on them that best explain the
//! `samples`. `split` looks for row blocks that are faster in different formats.

mod branches;
mod costs;
mod samples;
mod split;
mod structure;
mod work;

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use structure::{Structure, Workload};
pub use work::Capacities;

use super::blocks::STRIPS;
use super::pace::{ReferenceProduct, TOLERANCE};
use super::{Block, Format, Matrix};
use crate::{Error, Team};

/// Raised whenever a change to the kernels or the model makes saved calibrations wrong.
pub const VERSION: u32 = 3;
/// The name of a matrix in several blocks.
pub const SPLIT: &str = "split";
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

/// A format in its best layout, or blocks of rows in several.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub blocks: Vec<Block>,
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
    pub fn memory(threads: usize, capacities: Capacities) -> f64 {
        threads as f64 * samples::memory(capacities)
    }

    /// Takes some seconds. `progress` is told the share that is done.
    pub fn measure(
        threads: usize,
        capacities: Capacities,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, Error> {
        let (samples, pace) = samples::measure(capacities, threads, progress)?;
        let (costs, error) = costs::Costs::fit(&samples);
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
        let pace = ReferenceProduct::new(&team, self.pace, Duration::from_secs(8))?.wait();
        Ok((1.0 / TOLERANCE..=TOLERANCE).contains(&(pace / self.pace)))
    }

    /// For each of [`Format::ALL`], and for a split if that wins. They must be stored in at most
    /// `free_bytes`. No product runs.
    pub fn predict(&self, matrix: &Matrix, free_bytes: u64) -> Vec<Prediction> {
        let structure = self.structure(matrix, &[matrix.all_rows()]);
        let predict = |layout| {
            let rows = matrix.all_rows();
            self.predict_blocks(matrix, &structure, vec![Block { rows, layout }], free_bytes)
        };
        let best = |format: Format| {
            let layouts = format.layouts(matrix).into_iter();
            layouts.map(predict).min_by(Prediction::fastest_first)
        };
        let mut predictions = Vec::from_iter(Format::ALL.into_iter().filter_map(best));
        let times = predictions.iter().filter_map(|it| it.seconds.ok());
        let to_beat = times.reduce(f64::min);
        predictions.extend(to_beat.and_then(|seconds| self.split(matrix, seconds, free_bytes)));
        predictions
    }

    fn structure<'a>(&self, matrix: &'a Matrix, blocks: &[Range<usize>]) -> Structure<'a> {
        Structure::new(matrix, blocks, self.threads, STRIPS, self.capacities)
    }

    fn predict_blocks(
        &self,
        matrix: &Matrix,
        structure: &Structure,
        blocks: Vec<Block>,
        free_bytes: u64,
    ) -> Prediction {
        let workload = structure.workload(&Vec::from_iter(blocks.iter().map(|it| it.layout)));
        let seconds = if is_too_padded(workload.values, matrix.entries() as u64) {
            Err(Skip::Padding)
        } else if workload.bytes > free_bytes {
            Err(Skip::Memory)
        } else {
            Ok(self.seconds(&workload))
        };
        Prediction {
            blocks,
            index_bits: if structure.is_narrow() { 16 } else { 32 },
            values: workload.values,
            bytes: workload.bytes,
            seconds,
        }
    }

    /// Of the slowest thread.
    fn seconds(&self, workload: &Workload) -> f64 {
        let strip = |work| self.costs.seconds(work);
        let threads = workload.work.iter().map(|it| it.iter().map(strip).sum());
        threads.fold(0.0, f64::max)
    }
}

pub fn is_too_padded(values: u64, entries: u64) -> bool {
    values > MOST_FILL * entries + FREE_PADDING
}

impl Prediction {
    pub fn name(&self) -> &'static str {
        match &self.blocks[..] {
            [whole] => whole.layout.format().name(),
            _ => SPLIT,
        }
    }

    /// Those that are skipped come last.
    pub fn fastest_first(&self, other: &Self) -> std::cmp::Ordering {
        let seconds = |it: &Self| it.seconds.unwrap_or(f64::INFINITY);
        (seconds(self).total_cmp(&seconds(other))).then(self.bytes.cmp(&other.bytes))
    }
}

#[cfg(test)]
mod tests;
