//! What the traced windows have shown of each block.

use std::collections::BTreeMap;

use rprof_translator::{BlockId, Labels, Tally};
use rustc_hash::FxHashMap;

use super::causes::Causes;
use crate::cache::{Flow, MAX_LEVELS};

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub touches: u64,
    pub flows: [Flow; MAX_LEVELS],
}

impl std::ops::AddAssign for Sample {
    fn add_assign(&mut self, other: Self) {
        self.touches += other.touches;
        self.flows
            .iter_mut()
            .zip(other.flows)
            .for_each(|(flow, other)| *flow += other);
    }
}

/// Sums over windows, of touches x and bytes y, from which their spread follows.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub windows: u32,
    xx: f64,
    xy: [f64; MAX_LEVELS],
    yy: [f64; MAX_LEVELS],
}

impl Moments {
    /// The error at 95% in the bytes of several windows, which moved `ratio` bytes a touch in all.
    pub fn spread(&self, level: usize, ratio: f64) -> f64 {
        let (windows, freedom) = (f64::from(self.windows), f64::from(self.windows - 1));
        let residual = self.yy[level] - 2.0 * ratio * self.xy[level] + ratio * ratio * self.xx;
        // Student's t, to within a few percent.
        let t = 1.96 + 2.4 / freedom + 8.3 / freedom.powi(4);
        t * (residual.max(0.0) * windows / freedom).sqrt()
    }
}

/// What the windows have shown of one block under one pair of labels.
#[derive(Clone, Default)]
pub struct Evidence {
    /// From the start of windows, while the model's caches caught up.
    pub warming: Sample,
    pub warm: Sample,
    /// Of strided accesses: the lines touched, and how many of them were sampled.
    pub strided: (u64, u64),
    /// Of short runs of lines, by the translator's numbers.
    pub pieces: BTreeMap<usize, Tally>,
    /// Only a block that has missed L1 has any.
    pub causes: Option<Box<Causes>>,
    moments: Moments,
    latest_window: u32,
    latest: Sample,
}

impl Evidence {
    pub fn add(&mut self, window: u32, sample: Sample, is_warm: bool) {
        if window != self.latest_window {
            (self.moments, self.latest, self.latest_window) =
                (self.moments(), Sample::default(), window);
        }
        self.latest += sample;
        *(if is_warm {
            &mut self.warm
        } else {
            &mut self.warming
        }) += sample;
    }

    pub fn add_pieces(&mut self, number: usize, more: Tally) {
        let tally = self.pieces.entry(number).or_default();
        tally.lines += more.lines;
        tally.sampled += more.sampled;
        tally.repeated += more.repeated;
        tally.begun += more.begun;
    }

    pub fn moments(&self) -> Moments {
        let (mut moments, x) = (self.moments, self.latest.touches as f64);
        moments.windows += u32::from(x > 0.0);
        moments.xx += x * x;
        for (level, flow) in self.latest.flows.iter().enumerate() {
            moments.xy[level] += x * flow.bytes as f64;
            moments.yy[level] += (flow.bytes as f64).powi(2);
        }
        moments
    }
}

#[derive(Clone, Default)]
pub struct SpaceEvidence {
    pub blocks: FxHashMap<(Labels, BlockId), Evidence>,
    /// Accesses outside affine loops that `strided` has the samples of, with the lines that each
    /// touches at a time. Such a site shows only in a burst, which a short region may lack, so it
    /// leans under all labels.
    pub leaning_sites: FxHashMap<BlockId, FxHashMap<u32, f64>>,
}
