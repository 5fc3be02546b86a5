//! Fits an event set to the counters that are really free.
//!
//! A roofline needs FLOPs and DRAM traffic, so they come first and are counted all the time if
//! the PMU allows. Cache traffic takes turns on what is left. To make room for either, events for
//! FLOPs are merged, which keeps their sum exact and loses some detail.

use std::collections::BTreeMap;
use std::io;

use super::plan::{Core, Plan, Term};
use super::pmu::{Code, Pmus};
use super::set::{EventSet, Formula, Quantity, Section};
use crate::measure::reading::{Reading, WHOLE};
use crate::profile::Level;

const DRAM: Quantity = Quantity::Bytes(Level::Dram);

/// Counts a moment's work with a group, on a CPU if one is given.
pub type Trial<'a> = &'a dyn Fn(&[Code], Option<u32>) -> io::Result<Reading>;

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{0}")]
    Unknown(String),
    #[error("the kernel refused the event {0}: {1}")]
    Refused(String, io::Error),
    #[error("no counter is free for the event {0}")]
    NoCounter(String),
    #[error("the event set has no events for FLOPs on the cores that rprof may use")]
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
            turn: (self.pmus).turn(set.cores.first().and_then(|it| it.pmu.as_deref())),
            ..Plan::default()
        };
        let mut cpus_with_flops = Vec::new();
        for section in &set.cores {
            let own = section.pmu.as_ref().and_then(|pmu| self.pmus.cpus(pmu));
            plan.is_hybrid |= own.is_some() && self.pmus.of_cores().len() > 1;
            let mut cpus = own.unwrap_or_default();
            cpus.retain(|cpu| self.allowed_cpus.contains(cpu));
            if plan.is_hybrid && cpus.is_empty() {
                continue;
            }
            let empty = Layout {
                planner: self,
                section,
                cpu: cpus.first().copied(),
                // On a hybrid CPU, waiting for a turn would look like time on other cores.
                may_take_turns: !plan.is_hybrid,
                is_pinned: false,
                groups: Vec::new(),
                formulas: BTreeMap::new(),
            };
            empty.filled()?.add_to(&mut plan);
            if plan.cores.last().is_some_and(|core| core.counts("flops")) {
                cpus_with_flops.extend(cpus);
            }
        }
        let are_too_few = plan.is_hybrid && cpus_with_flops.len() < self.allowed_cpus.len();
        plan.only_cpus_with_flops = are_too_few.then_some(cpus_with_flops);
        match plan.counts("flops") {
            true => Ok(plan),
            false => Err(PlanError::NoFlops),
        }
    }
}

fn is_cache_level(quantity: Quantity) -> bool {
    matches!(quantity, Quantity::Bytes(_)) && quantity != DRAM
}

/// The groups of one kind of core, as far as they have been filled.
#[derive(Clone)]
struct Layout<'a> {
    planner: &'a Planner<'a>,
    section: &'a Section,
    cpu: Option<u32>,
    may_take_turns: bool,
    /// The first group is closed and always counts, so any other must fit beside it.
    is_pinned: bool,
    groups: Vec<Vec<Code>>,
    formulas: BTreeMap<Quantity, Vec<Term>>,
}

impl Layout<'_> {
    /// Merges as few events as it takes to get FLOPs whole, then DRAM, then few groups for those, and
    /// then the caches.
    fn filled(self) -> Result<Self, PlanError> {
        let dram = self.section.formulas.get(&DRAM);
        let dram = dram.filter(|_| !self.planner.has_uncore);
        let (mut layouts, mut refusal) = (Vec::new(), None);
        for merges in 0..=self.section.merges.len() {
            let mut layout = match self.with_flops(merges) {
                Ok(layout) => layout,
                Err(error) => {
                    refusal.get_or_insert(error);
                    continue;
                }
            };
            let takes_turns = layout.groups.len() > 1;
            let lacks_dram = dram.is_some_and(|it| layout.add(DRAM, it, 0.0, takes_turns).is_err());
            let groups = layout.groups.len();
            let layout = layout.with_the_rest();
            // Without turns, merging would seldom free enough counters to be worth the detail.
            let lacks_levels = if self.may_take_turns {
                layout.levels_lacking()
            } else {
                0
            };
            if !takes_turns && !lacks_dram && lacks_levels == 0 {
                return Ok(layout);
            }
            layouts.push(((takes_turns, lacks_dram, groups, lacks_levels), layout));
        }
        let best = layouts.into_iter().min_by_key(|(cost, _)| *cost);
        best.map(|(_, layout)| layout)
            .ok_or(refusal.unwrap_or(PlanError::NoFlops))
    }

    fn with_flops(&self, merges: usize) -> Result<Self, PlanError> {
        let (mut layout, merges) = (self.clone(), &self.section.merges[..merges]);
        for (&quantity, formula) in &self.section.formulas {
            if quantity.is_flops() && !merges.iter().any(|it| it.replaces.contains(&quantity)) {
                layout.add(quantity, formula, 0.0, true)?;
            }
        }
        for merge in merges {
            layout.add(merge.quantity(), &merge.formula, merge.error, true)?;
        }
        Ok(layout)
    }

    fn with_the_rest(self) -> Self {
        let counted = self.with(false, |it| {
            matches!(it, Quantity::Instructions | Quantity::Cycles)
        });
        let whole = counted.clone().with(false, is_cache_level);
        if whole.levels_lacking() == 0 {
            return whole;
        }
        // Where even FLOPs take turns, the caches join them.
        let is_pinned = counted.groups.len() == 1;
        let in_turns = Self {
            is_pinned,
            ..counted
        }
        .with(true, is_cache_level);
        match in_turns.levels_lacking() < whole.levels_lacking() {
            true => in_turns,
            false => whole,
        }
    }

    fn levels_lacking(&self) -> usize {
        let levels = self
            .section
            .formulas
            .keys()
            .filter(|it| is_cache_level(**it));
        levels.filter(|it| !self.formulas.contains_key(it)).count()
    }

    /// Adds those of the wanted quantities that there is room for.
    fn with(mut self, may_start_groups: bool, is_wanted: impl Fn(Quantity) -> bool) -> Self {
        let formulas = self.section.formulas.iter();
        for (&quantity, formula) in formulas.filter(|(it, _)| is_wanted(**it)) {
            let _ = self.add(quantity, formula, 0.0, may_start_groups);
        }
        self
    }

    /// Adds all of a formula's events, or none.
    fn add(
        &mut self,
        quantity: Quantity,
        formula: &Formula,
        error: f64,
        may_start_groups: bool,
    ) -> Result<(), PlanError> {
        let mut larger = self.clone();
        for (weight, name) in &formula.0 {
            let (event, pmu) = (&self.section.events[name], self.section.pmu.as_deref());
            let code = self.planner.pmus.encode(event, pmu);
            let (group, member) =
                larger.place(name, code.map_err(PlanError::Unknown)?, may_start_groups)?;
            larger.formulas.entry(quantity).or_default().push(Term {
                weight: *weight,
                error,
                group,
                member,
            });
        }
        *self = larger;
        Ok(())
    }

    /// Returns the event's group and its place in it.
    fn place(
        &mut self,
        name: &str,
        code: Code,
        may_start_group: bool,
    ) -> Result<(usize, usize), PlanError> {
        for (index, group) in self.groups.iter().enumerate() {
            if let Some(member) = group.iter().position(|&it| it == code) {
                return Ok((index, member));
            }
        }
        for index in usize::from(self.is_pinned)..self.groups.len() {
            if self.runs(&self.groups[index], code).unwrap_or(false) {
                self.groups[index].push(code);
                return Ok((index, self.groups[index].len() - 1));
            }
        }
        let may_start = self.groups.is_empty() || may_start_group && self.may_take_turns;
        let refused = |error| PlanError::Refused(name.into(), error);
        if !may_start || !self.runs(&[], code).map_err(refused)? {
            return Err(PlanError::NoCounter(name.into()));
        }
        self.groups.push(vec![code]);
        Ok((self.groups.len() - 1, 0))
    }

    /// A group that fits only an idle PMU opens, and then never runs.
    fn runs(&self, group: &[Code], newcomer: Code) -> io::Result<bool> {
        let pinned = self.groups[..self.is_pinned.into()].concat();
        let reading = (self.planner.trial)(&[&pinned, group, &[newcomer]].concat(), self.cpu)?;
        Ok(reading.running > 0 && reading.coverage() >= WHOLE)
    }

    fn add_to(mut self, plan: &mut Plan) {
        if self.formulas.keys().any(|it| it.is_flops()) {
            let own = self.section.flops_per_sample.map(u64::from);
            let agrees = !plan.counts("flops") || plan.flops_per_sample == own;
            plan.flops_per_sample = own.filter(|_| agrees);
        }
        for term in self.formulas.values_mut().flatten() {
            term.group += plan.groups.len();
        }
        plan.is_first_pinned = self.is_pinned && self.groups.len() > 1;
        plan.groups.extend(self.groups);
        plan.cores.push(Core {
            cpu: self.cpu,
            formulas: self.formulas,
            // A core never sees write-backs from the last level.
            estimated: [&self.section.estimated[..], &[Level::Dram]].concat(),
        });
    }
}
