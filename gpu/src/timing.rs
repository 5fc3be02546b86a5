//! Times work that repeats, with the device's events.

use rprof_kernels::sparse::fit::median;
use serde::{Deserialize, Serialize};

use crate::{Device, Error};

/// Of one repeat.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// In the fastest round.
    pub seconds: f64,
    pub median_seconds: f64,
}

/// How long to measure.
#[derive(Clone, Copy)]
pub struct Effort {
    pub rounds: u32,
    /// Events tick every half microsecond, so a round must be far longer.
    pub round_seconds: f64,
}

impl Effort {
    pub const BRIEF: Self = Self {
        rounds: 2,
        round_seconds: 3e-4,
    };
    pub const FULL: Self = Self {
        rounds: 15,
        round_seconds: 2e-3,
    };
}

/// `queue` gives the device one repeat. The first is not timed: it fills the cache.
pub fn time(
    device: &Device,
    effort: Effort,
    queue: impl Fn() -> Result<(), Error>,
) -> Result<Timing, Error> {
    /// A repeat that queues nothing still takes a tick.
    const TICK: f64 = 5e-7;
    /// One thread may take seconds over a huge row.
    const PATIENCE_SECONDS: f64 = 1.0;
    queue()?;
    let once = device.seconds(&queue)?.max(TICK);
    let repeats = (effort.round_seconds / once).ceil() as u64;
    let rounds = effort.rounds.min((PATIENCE_SECONDS / once).ceil() as u32);
    let round = |_| {
        let seconds = device.seconds(|| (0..repeats).try_for_each(|_| queue()))?;
        Ok(seconds.max(TICK) / repeats as f64)
    };
    let times: Vec<f64> = (0..rounds).map(round).collect::<Result<_, _>>()?;
    Ok(Timing {
        seconds: times.iter().copied().fold(f64::INFINITY, f64::min),
        median_seconds: median(times),
    })
}
