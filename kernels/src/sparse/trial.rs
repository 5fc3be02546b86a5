//! Runs several layouts of one matrix inside markers.

use std::time::Duration;

use rprof_markers::region;
use serde::{Deserialize, Serialize};

use super::model::{Calibration, Prediction};
use super::pace::ReferenceProduct;
use super::{Block, Input, Matrix, Options, Product};
use crate::{Error, Team, host};

/// Starts the names of the regions that show the cores' pace in each round.
pub const PACE_REGION: &str = "pace";
/// Enough that markers and interrupts do not count.
const PACE_REPEATS: u32 = 8;

/// Layouts take turns in short rounds, so that each meets the same disturbances and has a quiet
/// round.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub candidates: Vec<Candidate>,
    pub rounds: u32,
    /// Products of each layout in each round.
    pub repeats: u64,
    /// The cores' pace at full speed, which rounds wait for. A trial without it is
    /// for counting: it reads no clock, so that two runs do the same, and checks no results.
    pace: Option<f64>,
    threads: usize,
    /// How many layouts memory holds at once.
    together: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub name: String,
    pub blocks: Vec<Block>,
    /// Products before each round, which give the caches and branch predictors back to it.
    warm_ups: u64,
}

impl Candidate {
    pub fn region(&self, round: u32) -> String {
        format!("{} round {}", self.name, round + 1)
    }
}

/// Enough for some hundred microseconds. They follow from the size alone, so that the regions of
/// all formats, and of all runs, can be compared.
fn repeats(matrix: &Matrix, threads: usize) -> u64 {
    const ENTRIES_IN_A_ROUND: usize = 600_000;
    // Starting a product takes as long as so many entries.
    let start = if threads == 1 { 80 } else { 1500 };
    ENTRIES_IN_A_ROUND.div_ceil(start + (matrix.entries() + matrix.rows()) / threads) as u64
}

impl Trial {
    /// Of the layouts that are not skipped, where `free_bytes` hold them, each with its y.
    pub fn new(
        calibration: &Calibration,
        predictions: &[Prediction],
        matrix: &Matrix,
        free_bytes: u64,
    ) -> Self {
        const TRIAL_SECONDS: f64 = 1.0;
        let repeats = repeats(matrix, calibration.threads);
        let (mut candidates, mut sizes, mut round_seconds) = (Vec::new(), Vec::new(), 0.0);
        for prediction in predictions {
            let Ok(seconds) = prediction.seconds else {
                continue;
            };
            let is_cached = prediction.bytes < host().cache_bytes as u64;
            let warm_ups = if is_cached { repeats + 2 } else { 0 };
            round_seconds += seconds * (warm_ups + repeats) as f64;
            sizes.push(prediction.bytes + 8 * matrix.rows() as u64);
            candidates.push(Candidate {
                name: prediction.name().into(),
                blocks: prediction.blocks.clone(),
                warm_ups,
            });
        }
        let fits = |heat: &[u64]| heat.iter().sum::<u64>() <= free_bytes;
        let together = (1..=sizes.len()).rfind(|&count| sizes.chunks(count).all(fits));
        Self {
            candidates,
            repeats,
            threads: calibration.threads,
            pace: Some(calibration.pace),
            rounds: (TRIAL_SECONDS / round_seconds).clamp(9.0, 60.0) as u32,
            together: together.unwrap_or(1),
        }
    }

    /// How many times slower than at full speed the cores were in a pace region of `seconds`.
    pub fn slowdown(&self, seconds: f64) -> Option<f64> {
        Some(seconds / (self.pace? * f64::from(PACE_REPEATS)))
    }

    /// One round, which is enough to count FLOPs and bytes.
    pub fn for_counting(&self) -> Self {
        Self {
            rounds: 1,
            pace: None,
            ..self.clone()
        }
    }

    /// Fails if a product differs from the reference.
    pub fn run(&self, matrix: &Matrix) -> Result<(), Error> {
        const PATIENCE: Duration = Duration::from_secs(8);
        let (team, options) = (Team::new(self.threads, true)?, Options::tuned());
        let x = Input::new(matrix.cols(), &options)?;
        let reference = self
            .pace
            .map(|pace| ReferenceProduct::new(&team, pace, PATIENCE));
        let mut reference = reference.transpose()?;
        for heat in self.candidates.chunks(self.together.max(1)) {
            let build = |candidate: &Candidate| {
                Product::of_blocks(matrix, &candidate.blocks, options, &team)
            };
            let products: Vec<_> = heat.iter().map(build).collect::<Result<_, _>>()?;
            for round in 0..self.rounds {
                if let Some(reference) = &mut reference {
                    reference.wait();
                    let name = format!("{PACE_REGION} of {}", heat[0].region(round));
                    let _region = region(&name);
                    (0..PACE_REPEATS).for_each(|_| reference.work());
                }
                for (candidate, product) in heat.iter().zip(&products) {
                    let name = candidate.region(round);
                    product.multiply(&x, &team, candidate.warm_ups);
                    let _region = region(&name);
                    product.multiply(&x, &team, self.repeats);
                }
            }
            for (candidate, product) in heat.iter().zip(&products).filter(|_| reference.is_some()) {
                let region = candidate.name.clone();
                (product.check(matrix)).map_err(|fault| Error::Wrong { region, fault })?;
            }
        }
        Ok(())
    }
}
