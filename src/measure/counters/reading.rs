//! What a group has counted, and what that says about the time in which it did not count.

/// The kernel turns from one group to the next at its timer's tick: 4 ms as most are built.
const TURN_NANOSECONDS: f64 = 4e6;
/// With fewer turns than this, nothing can be said about the time between them.
const FEWEST_TURNS: f64 = 2.0;
/// A group that ran for this share of the time was not multiplexed.
pub const WHOLE: f64 = 0.999;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// For how many nanoseconds the group should have counted: for a thread's, its CPU time.
    pub enabled: u64,
    /// For how many it had the counters.
    pub running: u64,
    pub counts: Vec<u64>,
}

impl Reading {
    /// Adds what was counted from `earlier` to `later`.
    pub fn add_change(&mut self, earlier: &Self, later: &Self) {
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

    pub fn count(&self, index: usize) -> u64 {
        self.counts.get(index).copied().unwrap_or(0)
    }

    pub fn coverage(&self) -> f64 {
        match self.enabled {
            0 => 1.0,
            enabled => (self.running as f64 / enabled as f64).min(1.0),
        }
    }

    /// A member's count over the whole time. `None` if the group ran too little.
    pub fn estimate(&self, index: usize, weight: u32) -> Option<Estimate> {
        let (count, coverage) = (
            self.count(index).saturating_mul(weight.into()),
            self.coverage(),
        );
        if coverage >= WHOLE {
            return Some(Estimate::exact(count));
        }
        let turns = self.running as f64 / TURN_NANOSECONDS;
        let value = count as f64 / coverage;
        (turns >= FEWEST_TURNS).then(|| Estimate {
            value: value.round() as u64,
            // Turns are samples of a rate that is taken to vary by as much as its mean.
            margin: value * 1.96 * ((1.0 - coverage) / turns).sqrt(),
            coverage,
        })
    }

    /// The nanoseconds between two of its turns, in which a burst of work goes unseen.
    pub fn gap(&self) -> f64 {
        match self.coverage() {
            WHOLE.. => 0.0,
            coverage => TURN_NANOSECONDS * (1.0 - coverage) / coverage,
        }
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
