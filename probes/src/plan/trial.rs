//! One thing to time, and when and where to time it.

use std::time::Duration;

use super::sizes::WorkingSet;
use super::teams::Team;
use crate::Processor;
use crate::kernel::{Kernel, Precision};
use crate::system::arena::Placement;
use crate::topology::Cpu;

/// What a trial's timing stands for. Of a team's trials for one figure, the fastest counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Figure {
    Compute {
        name: String,
        precision: Precision,
    },
    /// A clock, latency or throughput, which the summary finds by its kernel.
    Timing,
    Bandwidth {
        set: WorkingSet,
        pattern: String,
    },
    Ceiling {
        level: &'static str,
        pattern: &'static str,
        condition: String,
    },
    Latency {
        level: &'static str,
        condition: Option<&'static str>,
    },
    Size(u64),
    Intensity(u64),
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub team: usize,
    /// Indices into the plan's CPUs.
    pub workers: Vec<usize>,
    /// A core that takes every second visit in place of the one worker.
    pub stand_in: Option<usize>,
    pub figure: Figure,
    pub kernel: Kernel,
    pub schedule: Schedule,
}

impl Trial {
    pub fn rivals(&self, other: &Self) -> bool {
        self.team == other.team && self.figure == other.figure && self.figure != Figure::Timing
    }
}

/// Each queue has a share of the time, so brief trials are repeated far more often than slow ones.
///
/// They need it: another guest on the SMT sibling can halve a core's speed, with only brief gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    /// Peaks, and the bandwidth of a core's own caches.
    Roof,
    /// All else that takes under a millisecond.
    Brief,
    Slow,
    /// No trial's own: further visits to those that are ahead at their level, and so set its roof.
    Leading,
}

/// How each worker runs a kernel on one visit to its trial.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub queue: Queue,
    pub placement: Placement,
    /// The kernel takes this many blocks of [`sizes::BLOCK`] in turn, going on where the last
    /// trial stopped so that nothing is read twice in short order. Otherwise 0.
    pub blocks: u64,
    /// First read the second half of this much local memory, to empty the caches of all else.
    pub evict: u64,
    /// Passes before timing starts.
    pub warm_passes: u64,
    /// The best of `windows` spans of this length counts.
    pub window: Duration,
    pub windows: u32,
}

impl Schedule {
    /// Short windows, so that some fall between a neighbour's bursts.
    pub const BRIEF: Self = Self {
        queue: Queue::Brief,
        placement: Placement::Local,
        blocks: 0,
        evict: 0,
        warm_passes: 1,
        window: Duration::from_micros(100),
        windows: 3,
    };

    pub(super) const ROOF: Self = Self {
        queue: Queue::Roof,
        ..Self::BRIEF
    };

    /// Shared levels see bursts of their own, which a longer window evens out.
    pub(super) const fn slow(window: Duration) -> Self {
        Self {
            queue: Queue::Slow,
            window,
            windows: 1,
            ..Self::BRIEF
        }
    }
}

/// A team and what it has to work with.
pub struct Bench<'a> {
    pub processor: &'a Processor,
    pub cpus: &'a [Cpu],
    pub index: usize,
    pub team: &'a Team,
    /// Nearest first; the last is DRAM.
    pub sets: Vec<WorkingSet>,
    /// Other memory than local that the workers have, as large as the DRAM working set.
    pub placements: Vec<Placement>,
}
