//! What the model gives for a row: its cycles, ceilings, walls and advice.

use crate::model::Roof;
use crate::profile::Level;

/// The model's cycles for one iteration of a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Cycles {
    pub together: f64,
    /// The busiest first.
    pub by_resource: Vec<(&'static str, f64)>,
    /// The slower chain is the one from iteration to iteration.
    pub is_chain_carried: bool,
}

/// A limit under a roof, which follows from what the row itself executed.
#[derive(Clone, Debug, PartialEq)]
pub struct Ceiling {
    pub roof: Roof,
    /// A label for a plot, such as `scalar` or `one chain`.
    pub name: String,
    /// GFLOP/s under the compute roof, and GB/s under a bandwidth roof.
    pub rate: f64,
    /// The least time that it allows the row.
    pub seconds: f64,
    pub evidence: String,
}

/// The intensity that a row would have with only some causes of traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct Wall {
    pub level: Level,
    /// The cause that this wall adds to those on its right.
    pub name: &'static str,
    pub bytes: f64,
    /// `None` for a row without FLOPs.
    pub intensity: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub kind: &'static str,
    pub stage: Stage,
    /// It is about one piece of code, so every row that holds that code has it too.
    pub is_local: bool,
    /// The most that the step can give the row.
    pub speedup: f64,
    /// The same for the whole run, by Amdahl's law.
    pub overall_speedup: Option<f64>,
    /// The likely gain: the model's time over its time after the step. `None` if it promises none.
    pub expected_speedup: Option<f64>,
    pub expected_overall_speedup: Option<f64>,
    /// The place, the evidence, the step, the gain and the next limit.
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// Advice comes in this order, and by gain within each stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Work is shared so unevenly that this comes before any change to the code: its cost is
    /// measured and not modelled, its cure is always allowed, and no other fix makes it smaller.
    Imbalance,
    #[default]
    Code,
    /// No step is left to take on these threads.
    AtRoof,
    MoreThreads,
}

impl Advice {
    /// What the advice of different rows is ranked by.
    pub fn gain_for_the_run(&self) -> f64 {
        self.expected_overall_speedup.unwrap_or(1.0)
    }
}
