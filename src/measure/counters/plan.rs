//! Fits an event set to the counters that are really free.

use std::collections::BTreeMap;
use std::io;

use super::pmu::{Code, Pmus};
use super::reading::{Reading, WHOLE};
use super::set::{EventSet, Formula, Quantity, Section};
use crate::profile::Level;

/// Counts a moment's work with a group, on a CPU if one is given.
pub type Trial<'a> = &'a dyn Fn(&[Code], Option<u32>) -> io::Result<Reading>;

/// What each thread counts.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub groups: Vec<Vec<Code>>,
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
    pub group: usize,
    pub member: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{0}")]
    Unknown(String),
    #[error("the kernel refused the event {0}: {1}")]
    Refused(String, io::Error),
    #[error("no counter is free for the event {0}")]
    NoCounter(String),
    #[error("the event set has no events for FLOPs")]
    NoFlops,
}

pub struct Planner<'a> {
    pub pmus: &'a Pmus,
    pub allowed_cpus: &'a [u32],
    /// An uncore gives DRAM traffic, so the cores need not estimate it.
    pub has_uncore: bool,
    pub trial: Trial<'a>,
}

impl Planner<'_> {
    pub fn plan(&self, set: &EventSet) -> Result<Plan, PlanError> {
        let mut plan = Plan {
            is_hybrid: set.cores.len() > 1,
            ..Plan::default()
        };
        for section in &set.cores {
            let cpus = section.pmu.as_ref().and_then(|pmu| self.pmus.cpus(pmu));
            let cpu = cpus
                .iter()
                .flatten()
                .find(|cpu| self.allowed_cpus.contains(cpu));
            plan.is_hybrid |= cpus.is_some() && self.pmus.of_cores().len() > 1;
            if !plan.is_hybrid || cpu.is_some() {
                self.add_core(&mut plan, section, cpu.copied())?;
            }
        }
        let mut quantities = plan.cores.iter().flat_map(|core| core.formulas.keys());
        match quantities.any(|it| it.is_flops()) {
            true => Ok(plan),
            false => Err(PlanError::NoFlops),
        }
    }

    fn add_core(
        &self,
        plan: &mut Plan,
        section: &Section,
        cpu: Option<u32>,
    ) -> Result<(), PlanError> {
        const DRAM: Quantity = Quantity::Bytes(Level::Dram);
        let first_group = plan.groups.len();
        let mut core = Core {
            cpu,
            // A core never sees write-backs from the last level.
            estimated: [&section.estimated[..], &[Level::Dram]].concat(),
            ..Core::default()
        };
        // A roofline needs FLOPs and DRAM, so only they may start another group and multiplex.
        let mut formulas: Vec<_> = section.formulas.iter().collect();
        formulas.retain(|(quantity, _)| **quantity != DRAM || !self.has_uncore);
        formulas.sort_by_key(|(quantity, _)| (!quantity.is_flops(), **quantity != DRAM));
        for (&quantity, formula) in formulas {
            // On a hybrid CPU, waiting for a turn would look like time on another kind of core.
            let most_groups = match (plan.is_hybrid, quantity.is_flops() || quantity == DRAM) {
                (true, _) => first_group + 1,
                (false, true) => usize::MAX,
                (false, false) => plan.groups.len(),
            };
            let mut room = Room {
                groups: plan.groups.clone(),
                usable: first_group..most_groups,
                cpu,
            };
            match self.place_formula(&mut room, section, formula) {
                Ok(terms) => {
                    plan.groups = room.groups;
                    core.formulas.insert(quantity, terms);
                }
                Err(error) if quantity.is_flops() => return Err(error),
                Err(_) => {}
            }
        }
        if core.formulas.keys().any(|it| it.is_flops()) {
            let own = section.flops_per_sample.map(u64::from);
            let agrees = !plan.counts("flops") || plan.flops_per_sample == own;
            plan.flops_per_sample = own.filter(|_| agrees);
        }
        plan.cores.push(core);
        Ok(())
    }

    fn place_formula(
        &self,
        room: &mut Room,
        section: &Section,
        formula: &Formula,
    ) -> Result<Vec<Term>, PlanError> {
        let place = |(weight, name): &(u32, String)| {
            let code = self
                .pmus
                .encode(&section.events[name], section.pmu.as_deref());
            let (group, member) = self.place(room, name, code.map_err(PlanError::Unknown)?)?;
            Ok(Term {
                weight: *weight,
                group,
                member,
            })
        };
        formula.0.iter().map(place).collect()
    }

    /// Returns the event's group and its place in it.
    fn place(&self, room: &mut Room, name: &str, code: Code) -> Result<(usize, usize), PlanError> {
        let existing = room.usable.start..room.groups.len();
        for index in existing.clone() {
            if let Some(member) = room.groups[index].iter().position(|&it| it == code) {
                return Ok((index, member));
            }
        }
        // A group that fits only an idle PMU opens, and then never runs.
        let runs = |reading: Reading| reading.running > 0 && reading.coverage() >= WHOLE;
        for index in existing {
            let larger = [&room.groups[index][..], &[code]].concat();
            if (self.trial)(&larger, room.cpu).is_ok_and(runs) {
                let member = larger.len() - 1;
                room.groups[index] = larger;
                return Ok((index, member));
            }
        }
        let alone =
            || (self.trial)(&[code], room.cpu).map_err(|it| PlanError::Refused(name.into(), it));
        if !room.usable.contains(&room.groups.len()) || !runs(alone()?) {
            return Err(PlanError::NoCounter(name.into()));
        }
        room.groups.push(vec![code]);
        Ok((room.groups.len() - 1, 0))
    }
}

/// The groups so far, and the indices that one kind of core may use.
struct Room {
    groups: Vec<Vec<Code>>,
    usable: std::ops::Range<usize>,
    cpu: Option<u32>,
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
