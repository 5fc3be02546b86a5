//! The code that sampled stacks pass through.

use std::collections::{BTreeMap, BTreeSet};

use crate::measure::place::Module;
use crate::measure::stacks::{Stacks, Weights};

/// Where in each module stacks have frames, and the module's share of the sampled stacks.
pub struct Callers<'a> {
    by_module: BTreeMap<&'a Module, (BTreeSet<u64>, f64)>,
    interpreters: BTreeSet<&'a Module>,
}

impl<'a> Callers<'a> {
    pub fn of(stacks: &'a Stacks) -> Self {
        let weight = |it: &Weights| it.time_samples + it.work_samples;
        let all: f64 = stacks.samples.values().map(weight).sum();
        let mut modules = BTreeMap::<_, (BTreeSet<_>, f64)>::new();
        for (context, weights) in &stacks.samples {
            let own = context.stack.native.chunk_by(|a, b| a.module == b.module);
            for module in BTreeSet::from_iter(own.map(|it| &it[0].module)) {
                modules.entry(module).or_default().1 += weight(weights) / all;
            }
        }
        for place in stacks.places() {
            let (offsets, _) = modules.entry(&place.module).or_default();
            offsets.insert(place.offset);
        }
        let interpreting = stacks.samples.keys().filter(|it| it.stack.is_interpreting);
        Self {
            by_module: modules,
            interpreters: interpreting.map(|it| &it.stack.native[0].module).collect(),
        }
    }

    pub fn modules(&self) -> impl Iterator<Item = &'a Module> {
        self.by_module.keys().copied()
    }

    pub fn offsets(&self, module: &Module) -> &BTreeSet<u64> {
        static NONE: BTreeSet<u64> = BTreeSet::new();
        self.by_module.get(module).map_or(&NONE, |it| &it.0)
    }

    /// An interpreter is not the user's code, wherever it is.
    pub fn is_installed(&self, module: &Module) -> bool {
        module.is_installed() || self.interpreters.contains(module)
    }

    /// A program that only calls libraries still has the lines that matter.
    pub fn are_worth_lines(&self, module: &Module) -> bool {
        !self.is_installed(module)
            && self
                .by_module
                .get(module)
                .is_some_and(|it| it.1 >= WORTH_LINES)
    }
}

/// Lines are looked up in modules with this share of the time or the FLOPs, as DWARF is slow to load.
pub(super) const WORTH_LINES: f64 = 0.03;
