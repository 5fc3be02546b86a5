//! What a group has counted, and what that says about the time in which it did not count.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// With fewer turns than this, nothing can be said about the time between them.
const FEWEST_TURNS: f64 = 2.0;
/// A group that ran for this share of the time was not multiplexed.
pub const WHOLE: f64 = 0.999;
/// Over twice what any core does. No other event comes faster.
pub const MOST_FLOPS_A_NANOSECOND: u64 = 1000;

/// For how many nanoseconds the kernel lets a group count while others wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turn(pub f64);

impl Turn {
    pub fn times(self, turns: f64) -> Duration {
        Duration::from_nanos((self.0 * turns) as u64)
    }
}

/// For a PMU that does not say: the longest tick that a kernel can be built with.
impl Default for Turn {
    fn default() -> Self {
        Self(10e6)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// For how many nanoseconds the group should have counted: for a thread's, its CPU time.
    pub enabled: u64,
    /// For how many it had the counters.
    pub running: u64,
    pub counts: Vec<u64>,
}

impl Reading {
    /// Adds what was counted from `earlier` to `later`.
    fn add_change(&mut self, earlier: &Self, later: &Self) {
        let add =
            |sum: &mut u64, from: u64, to: u64| *sum = sum.saturating_add(to.saturating_sub(from));
        add(&mut self.enabled, earlier.enabled, later.enabled);
        add(&mut self.running, earlier.running, later.running);
        self.counts
            .resize(self.counts.len().max(later.counts.len()), 0);
        for (index, (sum, &to)) in self.counts.iter_mut().zip(&later.counts).enumerate() {
            add(sum, earlier.count(index), to);
        }
    }

    fn count(&self, index: usize) -> u64 {
        self.counts.get(index).copied().unwrap_or(0)
    }

    pub fn coverage(&self) -> f64 {
        match self.enabled {
            0 => 1.0,
            enabled => (self.running as f64 / enabled as f64).min(1.0),
        }
    }

    pub fn unscaled(&self, index: usize, weight: u32) -> Estimate {
        Estimate::exact(self.count(index).saturating_mul(weight.into()))
    }

    /// A member's count over the whole time. `None` if the group ran too little.
    pub fn estimate(&self, index: usize, weight: u32, turn: Turn) -> Option<Estimate> {
        let (seen, coverage) = (self.unscaled(index, weight), self.coverage());
        if coverage >= WHOLE {
            return Some(seen);
        }
        let turns = self.running as f64 / turn.0;
        let value = seen.value as f64 / coverage;
        self.can_be_scaled(turn).then(|| Estimate {
            value: value.round() as u64,
            // Turns are samples of a rate that is taken to vary by as much as its mean.
            margin: value * 1.96 * ((1.0 - coverage) / turns).sqrt(),
            coverage,
        })
    }

    fn can_be_scaled(&self, turn: Turn) -> bool {
        self.coverage() >= WHOLE || self.running as f64 >= FEWEST_TURNS * turn.0
    }

    /// The nanoseconds in which a burst of work would go unseen: those between two of its turns,
    /// or all that it missed if it had too few.
    fn gap(&self, turn: Turn) -> f64 {
        match self.coverage() {
            WHOLE.. => 0.0,
            coverage if self.can_be_scaled(turn) => turn.0 * (1.0 - coverage) / coverage,
            _ => self.enabled.saturating_sub(self.running) as f64,
        }
    }
}

/// One group's readings on all threads.
///
/// Threads differ both in their work and in their turns: a new one always starts with the first
/// group, and another profiler may hold a counter on one CPU alone. So each is scaled by itself.
pub struct Tally {
    pub sum: Reading,
    /// The last is the sum of the threads that had too few turns of their own.
    parts: Vec<Reading>,
    turn: Turn,
}

impl Tally {
    pub fn of<'a>(threads: impl Iterator<Item = &'a Reading>, turn: Turn) -> Self {
        let (nothing, mut parts) = (Reading::default(), Vec::new());
        let (mut sum, mut rest) = (nothing.clone(), nothing.clone());
        for thread in threads {
            sum.add_change(&nothing, thread);
            match thread.can_be_scaled(turn) {
                true => parts.push(thread.clone()),
                false => rest.add_change(&nothing, thread),
            }
        }
        parts.push(rest);
        Self { sum, parts, turn }
    }

    /// A member's count over the whole time. `None` if the group ran too little.
    pub fn estimate(&self, index: usize, weight: u32) -> Option<Estimate> {
        let pooled = self.sum.estimate(index, weight, self.turn)?;
        if pooled.coverage >= WHOLE {
            return Some(pooled);
        }
        let parts = self.parts.iter().map(|part| {
            part.estimate(index, weight, self.turn)
                .unwrap_or(part.unscaled(index, weight))
        });
        Some(Estimate {
            value: parts.clone().sum::<Estimate>().value,
            margin: parts.map(|part| part.margin).fold(0.0, f64::hypot),
            coverage: pooled.coverage,
        })
    }

    /// The longest time in which a burst of work would go unseen, in nanoseconds.
    pub fn gap(&self) -> f64 {
        match self.sum.coverage() {
            WHOLE.. => 0.0,
            _ => self
                .parts
                .iter()
                .map(|it| it.gap(self.turn))
                .fold(0.0, f64::max),
        }
    }

    /// AMD's paired counters can jump by 2^47 in a virtual machine.
    pub fn is_impossible(&self, index: usize) -> bool {
        // Counts and times are not taken at quite the same moment.
        const SLACK_NANOSECONDS: u64 = 1_000_000;
        self.parts.iter().any(|part| {
            let least_nanoseconds = part.count(index) / MOST_FLOPS_A_NANOSECOND;
            least_nanoseconds.saturating_sub(SLACK_NANOSECONDS) > part.running
        })
    }
}

/// Adds to each of `sums` the change in the reading at its place.
pub fn add_changes(sums: &mut Vec<Reading>, earlier: &[Reading], later: &[Reading]) {
    sums.resize(sums.len().max(later.len()), Reading::default());
    for (index, (sum, later)) in sums.iter_mut().zip(later).enumerate() {
        sum.add_change(earlier.get(index).unwrap_or(&Reading::default()), later);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: u64,
    /// At 95%, in the value's unit.
    pub margin: f64,
    /// The least share of the time for which any of its events counted.
    pub coverage: f64,
}

impl Estimate {
    pub fn exact(value: u64) -> Self {
        Self {
            value,
            margin: 0.0,
            coverage: 1.0,
        }
    }

    /// Nothing was counted, but not all the time. A relative error cannot say that.
    pub fn is_unsure_zero(&self) -> bool {
        self.value == 0 && self.coverage < 1.0
    }
}

impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::exact(0), |sum, part| Self {
            value: sum.value.saturating_add(part.value),
            margin: sum.margin + part.margin,
            coverage: sum.coverage.min(part.coverage),
        })
    }
}

/// What was counted in one region.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readings {
    /// For each thread, one for each group.
    pub threads: Vec<Vec<Reading>>,
    /// One for each counter of the memory controllers.
    pub uncore: Vec<Reading>,
}
