//! Event sets: what to count on one kind of CPU, and how the figures follow. `docs/counters.md`
//! describes their files.

mod built_in;
mod cpu;
pub(super) mod event;
mod file;
mod formula;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Context, ensure};
pub use cpu::{Cpu, CpuPattern};
pub use event::Event;
pub use formula::{Formula, Merge, Quantity};

use crate::profile::Level;

const MOST_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct EventSet {
    pub name: String,
    /// Empty if it is for any.
    pub cpus: Vec<CpuPattern>,
    /// The real hardware that it has run on.
    pub tested_on: Option<String>,
    pub sources: Vec<String>,
    pub warnings: Vec<String>,
    /// One for each kind of core.
    pub cores: Vec<Section>,
    /// Alternatives, best first.
    pub uncores: Vec<Section>,
    /// Of its file.
    pub text: String,
}

/// The events of one PMU.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub pmu: Option<String>,
    pub events: BTreeMap<String, Event>,
    pub formulas: BTreeMap<Quantity, Formula>,
    /// Used from the first on, as far as the counters are too few.
    pub merges: Vec<Merge>,
    /// Levels at which the events miss some traffic.
    pub estimated: Vec<Level>,
    pub warnings: Vec<String>,
    /// How many FLOPs a sample stands for, if the events for them can be sampled.
    pub flops_per_sample: Option<NonZeroU64>,
    /// libpfm4's name for the PMU, and why some events differ from its own. Tests use them.
    pub libpfm: Option<String>,
    pub libpfm_differs: BTreeMap<String, String>,
}

impl EventSet {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(MOST_FILE_BYTES + 1)
                .read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MOST_FILE_BYTES, "it is over 1 MiB");
            Ok(encoding_rs::UTF_8.decode(&bytes).0.parse()?)
        };
        read().with_context(|| format!("cannot use the event set {}", path.display()))
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        let parse = |(name, text): &(&str, &str)| {
            text.parse()
                .unwrap_or_else(|error| panic!("events/{name}.toml, {error}"))
        };
        built_in::SETS.iter().map(parse)
    }

    pub fn for_cpu(cpu: &Cpu) -> Option<Self> {
        Self::built_in().find(|set| set.is_for(cpu))
    }

    /// The built-in sets that count FLOPs in the CPU's family, nearest model first.
    pub fn nearest_to(cpu: &Cpu) -> Vec<Self> {
        let distance = |set: &Self| set.cpus.iter().filter_map(|it| it.distance_to(cpu)).min();
        let has_flops = |core: &Section| core.formulas.keys().any(|it| it.is_flops());
        let mut sets = Vec::from_iter(Self::built_in());
        sets.retain(|set| distance(set).is_some() && set.cores.iter().any(has_flops));
        sets.sort_by_key(distance);
        sets
    }

    pub fn is_for(&self, cpu: &Cpu) -> bool {
        self.cpus.is_empty() || self.cpus.iter().any(|pattern| pattern.matches(cpu))
    }

    /// Breakpoints count in one program alone, so no other can show whether they are the right ones.
    pub fn is_for_one_program(&self) -> bool {
        let mut events = self.cores.iter().flat_map(|core| core.events.values());
        events.any(|event| matches!(event, Event::Breakpoint(_)))
    }
}
