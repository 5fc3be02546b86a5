//! What each thread counts, in which groups, and how the figures follow from that.

use std::collections::BTreeMap;

use super::pmu::Code;
use super::set::Quantity;
use crate::profile::Level;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub groups: Vec<Vec<Code>>,
    /// The first group never waits for a turn.
    pub is_first_pinned: bool,
    pub cores: Vec<Core>,
    /// There are several kinds of core, even if some are not in `cores`.
    pub is_hybrid: bool,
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

impl Plan {
    pub fn counts(&self, figure: &str) -> bool {
        let mut quantities = self.cores.iter().flat_map(|core| core.formulas.keys());
        quantities.any(|quantity| quantity.figure() == figure)
    }

    /// For each member of a group, the counts from one sample to the next, or 0 for no samples.
    /// So the events that count FLOPs also sample them, and that takes no more counters.
    pub fn periods(&self, group: usize) -> Vec<u64> {
        let mut periods = vec![0; self.groups[group].len()];
        let formulas = self.cores.iter().flat_map(|core| &core.formulas);
        let terms = formulas
            .filter(|(it, _)| it.is_flops())
            .flat_map(|(_, terms)| terms);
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
