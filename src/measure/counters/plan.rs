//! What each thread counts, in which groups, and how the figures follow from that.

use std::collections::BTreeMap;

use super::pmu::Code;
use super::set::Quantity;
use crate::measure::reading::{MOST_FLOPS_A_NANOSECOND, Turn};
use crate::profile::Level;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub groups: Vec<Vec<Code>>,
    /// The first group never waits for a turn.
    pub is_first_pinned: bool,
    pub turn: Turn,
    pub cores: Vec<Core>,
    /// There are several kinds of core, even if some are not in `cores`.
    pub is_hybrid: bool,
    /// The CPUs that can count FLOPs, if the program may also run on others.
    pub only_cpus_with_flops: Option<Vec<u32>>,
    /// How many FLOPs a sample stands for, if all the events for them take samples.
    pub flops_per_sample: Option<u64>,
}

/// A kind of core that the program may run on.
#[derive(Clone, Debug, Default)]
pub struct Core {
    /// One of its CPUs, if there are other kinds.
    pub cpu: Option<u32>,
    pub formulas: BTreeMap<Quantity, Vec<Term>>,
    /// Levels at which its events miss some traffic.
    pub estimated: Vec<Level>,
}

#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub weight: u32,
    /// How far the weight may be off, as a share of it.
    pub error: f64,
    pub group: usize,
    pub member: usize,
}

impl Core {
    pub fn formulas_of(&self, figure: &str) -> impl Iterator<Item = (&Quantity, &Vec<Term>)> {
        let formulas = self.formulas.iter();
        formulas.filter(move |(quantity, _)| quantity.figure() == figure)
    }

    pub fn counts(&self, figure: &str) -> bool {
        self.formulas_of(figure).next().is_some()
    }
}

impl Plan {
    pub fn counts(&self, figure: &str) -> bool {
        self.cores.iter().any(|core| core.counts(figure))
    }

    /// All those that some kind of core counts.
    pub fn figures(&self) -> impl Iterator<Item = &'static str> {
        let all = ["flops", "instructions", "cycles"].into_iter();
        let all = all.chain(Level::ALL.map(Level::name));
        all.filter(|figure| self.counts(figure))
    }

    /// The kernel stops a counter until its next tick once it has taken a tick's share of
    /// `samples_a_second`, and the counter's times do not show that. So samples must be rarer.
    pub fn avoid_throttling(&mut self, samples_a_second: u64, has_tickless_cpus: bool) {
        // Below this, a tick's share may be one. Without ticks, any share is used up in the end.
        const LEAST_SAMPLES_A_SECOND: u64 = 2000;
        let can_sample = samples_a_second >= LEAST_SAMPLES_A_SECOND && !has_tickless_cpus;
        self.flops_per_sample = self.flops_per_sample.filter(|_| can_sample).map(|flops| {
            // A multiple of the set's number is no rounder than that.
            (MOST_FLOPS_A_NANOSECOND * 1_000_000_000 / samples_a_second).next_multiple_of(flops)
        });
    }

    /// For each member of a group, the counts from one sample to the next, or 0 for no samples.
    /// So the events that count FLOPs also sample them, and that takes no more counters.
    pub fn periods(&self, group: usize) -> Vec<u64> {
        let mut periods = vec![0; self.groups[group].len()];
        let formulas = self.cores.iter().flat_map(|core| core.formulas_of("flops"));
        let terms = formulas.flat_map(|(_, terms)| terms);
        for term in terms.filter(|term| term.group == group) {
            let period = |flops: u64| flops.div_ceil(term.weight.into());
            periods[term.member] = self.flops_per_sample.map_or(0, period);
        }
        periods
    }

    pub fn is_multiplexed(&self) -> bool {
        !self.is_hybrid && self.groups.len() > 1
    }
}
