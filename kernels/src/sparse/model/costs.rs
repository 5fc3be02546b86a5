//! The price of each cause, and how they add up to a time.

use serde::{Deserialize, Serialize};

use super::samples::Sample;
use super::work::{CALIBRATED, FIRST_TILED, Work};
use crate::sparse::fit::{fit, median};

/// In nanoseconds, where they are times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// A byte from each distance: for kernels that stream an index with each value, and for
    /// tiles. Kernels share them, so that noise in one sample cannot outweigh a difference in bytes.
    streamed: [[f64; 5]; 2],
    /// What a scattered read adds at each distance of [`Work::scattered`]: at the two that L2
    /// serves, and at all but the first.
    near: [f64; 2],
    far: [f64; 4],
    collision: f64,
    /// 0 if the core and the stream took turns, and infinite if they overlapped fully.
    overlap: f64,
    kernels: [KernelCosts; CALIBRATED.len()],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct KernelCosts {
    call: f64,
    group: f64,
    trip: f64,
    long_row: f64,
    single: f64,
    misprediction: f64,
    /// Products repeat, so the branch predictor learns about this many surprises by heart.
    learnt: f64,
    /// These scale the shared costs of scattered reads, since loops differ in how many they overlap.
    near: f64,
    far: f64,
}

impl Costs {
    /// Where a fit starts, and where a cost stays that no sample shows.
    pub const TYPICAL: Self = Self {
        streamed: [[0.007, 0.028, 0.035, 0.045, 0.06]; 2],
        near: [0.3, 0.3],
        far: [0.2, 0.5, 1.0, 2.0],
        collision: 1.0,
        overlap: 2.0,
        kernels: [KernelCosts {
            call: 30.0,
            group: 1.0,
            trip: 3.0,
            long_row: 2.0,
            single: 0.5,
            misprediction: 5.0,
            learnt: 4000.0,
            near: 1.0,
            far: 1.0,
        }; CALIBRATED.len()],
    };

    /// Those that best explain the samples, and their median relative error.
    pub fn fit(samples: &[Sample]) -> (Self, f64) {
        const STEPS: usize = 60;
        let with = |prices: &[f64]| {
            let mut costs = Self::TYPICAL;
            (costs.each().zip(prices)).for_each(|(cost, price)| *cost = *price);
            costs
        };
        let ratios = |prices: &[f64]| -> Vec<f64> {
            let costs = with(prices);
            (samples
                .iter()
                .map(|it| costs.seconds(&it.work) / it.seconds))
            .collect()
        };
        let typical = Vec::from_iter(Self::TYPICAL.clone().each().map(|cost| *cost));
        let prices = fit(&typical, &vec![1.0; samples.len()], STEPS, ratios);
        let errors = ratios(&prices).into_iter().map(|ratio| (ratio - 1.0).abs());
        (with(&prices), median(errors))
    }

    pub fn seconds(&self, work: &Work) -> f64 {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let own = &self.kernels[work.kernel];
        let forgotten = 1.0 / (1.0 + (own.learnt / work.all_mispredictions).powi(2));
        let core = own.call * work.calls
            + own.group * work.groups
            + own.trip * work.trips
            + own.long_row * work.long_rows
            + own.single * work.singles
            + self.collision * work.collisions;
        let is_tiled = work.kernel >= FIRST_TILED;
        let stream = dot(&self.streamed[usize::from(is_tiled)], &work.streamed);
        let (longer, power) = (core.max(stream).max(f64::MIN_POSITIVE), 1.0 + self.overlap);
        let both = longer * (1.0 + (core.min(stream) / longer).powf(power)).powf(1.0 / power);
        // Scattered reads hold the buffers that the stream needs, and a core that starts over asks
        // for no data. So nothing hides them.
        let stalls = own.near * dot(&self.near, &work.scattered[..2])
            + own.far * dot(&self.far, &work.scattered[1..])
            + own.misprediction * work.mispredictions * forgotten;
        1e-9 * (both + stalls)
    }

    pub fn each(&mut self) -> impl Iterator<Item = &mut f64> {
        let own = self.kernels.iter_mut().flat_map(|own| {
            [
                &mut own.call,
                &mut own.group,
                &mut own.trip,
                &mut own.long_row,
                &mut own.single,
                &mut own.misprediction,
                &mut own.learnt,
                &mut own.near,
                &mut own.far,
            ]
        });
        let reads = self.near.iter_mut().chain(&mut self.far);
        let shared = self.streamed.iter_mut().flatten().chain(reads);
        shared
            .chain([&mut self.collision, &mut self.overlap])
            .chain(own)
    }

    pub fn is_valid(&self) -> bool {
        self.clone().each().all(|cost| (1e-12..1e12).contains(cost))
    }
}
