//! The price of each cause, and how they add up to a time.

use serde::{Deserialize, Serialize};

use super::work::{CALIBRATED, FIRST_TILED, Work};

/// In nanoseconds, where they are times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// A byte from each distance: for kernels that stream an index with each value, and for
    /// tiles. Kernels share them, so that noise in one sample cannot outweigh a difference in bytes.
    streamed: [[f64; 4]; 2],
    /// What each further distance adds to a scattered read.
    scattered: [f64; 5],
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
    /// Scales the shared costs of scattered reads, since loops differ in how many they overlap.
    scatter: f64,
}

impl Costs {
    /// Where a fit starts, and where a cost stays that no sample shows.
    pub const TYPICAL: Self = Self {
        streamed: [[0.007, 0.028, 0.035, 0.06]; 2],
        scattered: [0.3, 0.3, 1.5, 2.0, 5.0],
        overlap: 2.0,
        kernels: [KernelCosts {
            call: 30.0,
            group: 1.0,
            trip: 3.0,
            long_row: 2.0,
            single: 0.5,
            misprediction: 5.0,
            learnt: 4000.0,
            scatter: 1.0,
        }; CALIBRATED.len()],
    };

    pub fn seconds(&self, work: &Work) -> f64 {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let own = &self.kernels[work.kernel];
        let forgotten = 1.0 / (1.0 + (own.learnt / work.surprises).powi(2));
        let core = own.call
            + own.group * work.groups
            + own.trip * work.trips
            + own.long_row * work.long_rows
            + own.single * work.singles
            + own.misprediction * work.surprises * forgotten
            + own.scatter * dot(&self.scattered, &work.scattered);
        let is_tiled = work.kernel >= FIRST_TILED;
        let stream = dot(&self.streamed[usize::from(is_tiled)], &work.streamed);
        let (longer, power) = (core.max(stream), 1.0 + self.overlap);
        1e-9 * longer * (1.0 + (core.min(stream) / longer).powf(power)).powf(1.0 / power)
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
                &mut own.scatter,
            ]
        });
        let shared = self
            .streamed
            .iter_mut()
            .flatten()
            .chain(&mut self.scattered);
        shared.chain([&mut self.overlap]).chain(own)
    }

    pub fn is_valid(&self) -> bool {
        self.clone().each().all(|cost| (1e-12..1e12).contains(cost))
    }
}
