//! Runs a plan inside markers.

use std::hint::black_box;

use rprof_markers::region;
use serde::{Deserialize, Serialize};

use crate::frame::{Array, Cost, Error, Instance, Setup, host, share};
use crate::plan::{Plan, Variant};

/// What a region did, by its kernel's own account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    pub region: String,
    /// An index into [`Plan::variants`].
    pub variant: usize,
    /// `None` for a region that covers all phases.
    pub phase: Option<String>,
    pub repeats: u64,
    /// Of all repeats together.
    pub cost: Cost,
}

impl Plan {
    /// Runs each variant on fresh data, and checks its result.
    pub fn run(&self) -> Result<Vec<Declared>, Error> {
        let mut ballast = Array::<u64>::zeroed(self.eviction_bytes() / 8, true)?;
        // Pages that were never written are all the same page.
        ballast.fill(1);
        let mut declared = Vec::new();
        for (index, variant) in self.variants.iter().enumerate() {
            let setup = Setup::new(self.size, variant.settings.clone())?;
            let mut instance = self.kernel.prepare(&setup)?;
            let regions = self.declare(index, &*instance);
            let evict = || evict(&setup, &ballast);
            let repeats = self.repeat(&mut *instance, &regions, evict);
            instance.check(repeats).map_err(|fault| Error::Wrong {
                region: format!("{} ({})", self.kernel.name(), variant.name),
                fault,
            })?;
            declared.extend(regions);
        }
        Ok(declared)
    }

    /// Returns how often every phase ran.
    fn repeat(&self, instance: &mut dyn Instance, regions: &[Declared], evict: impl Fn()) -> u64 {
        let phases = self.phase_count();
        let (parts, whole) = regions.split_at(phases);
        let repeats = parts[0].repeats;
        // Once unmarked, to warm the caches, unless that is in vain and a long ladder is waiting.
        let warms_up = !self.is_ladder || self.memory() < host().beyond_cache() as f64;
        if warms_up {
            (0..phases).for_each(|phase| instance.run(phase));
        }
        let in_all = repeats + u64::from(warms_up);
        if phases == 1 && !self.cold {
            // One pair of markers, which would outweigh a repeat that fits in L1.
            let _region = region(&parts[0].region);
            (0..repeats).for_each(|_| instance.run(0));
            return in_all;
        }
        for _ in 0..repeats {
            for (phase, part) in parts.iter().enumerate() {
                if self.cold {
                    evict();
                }
                let _whole = whole.first().map(|whole| region(&whole.region));
                let _part = region(&part.region);
                instance.run(phase);
            }
        }
        in_all
    }

    /// A region for each phase, then one around them if a single variant has several.
    fn declare(&self, variant: usize, instance: &dyn Instance) -> Vec<Declared> {
        let repeats = self.repeats();
        let declare = |phase: Option<&str>, cost: Cost| Declared {
            region: self.region(&self.variants[variant], phase),
            variant,
            phase: phase.map(String::from),
            repeats,
            cost: Cost {
                flops: cost.flops.saturating_mul(repeats),
                bytes: cost.bytes.saturating_mul(repeats),
                ..cost
            },
        };
        let costs = || (0..self.phase_count()).map(|phase| instance.cost(phase));
        let phases = self.kernel.phases();
        let named = phases.iter().zip(costs());
        let mut regions: Vec<_> = named.map(|(name, c)| declare(Some(name), c)).collect();
        if phases.is_empty() || !self.is_ladder {
            let whole = Cost {
                flops: costs().map(|cost| cost.flops).sum(),
                bytes: costs().map(|cost| cost.bytes).sum(),
                ..instance.cost(0)
            };
            regions.push(declare(None, whole));
        }
        regions
    }

    fn region(&self, variant: &Variant, phase: Option<&str>) -> String {
        match (self.is_ladder, phase) {
            (true, Some(phase)) => format!("{phase} {}", variant.name),
            (true, None) => variant.name.into(),
            (false, phase) => phase.unwrap_or(self.kernel.name()).into(),
        }
    }

    fn phase_count(&self) -> usize {
        self.kernel.phases().len().max(1)
    }

    /// From the size alone, never a clock or a parameter: both runs of a measurement, and all
    /// candidates of a search, must do the same work.
    fn repeats(&self) -> u64 {
        const COLD_REPEATS: f64 = 8.0;
        const MOST_REPEATS: f64 = 1e6;
        // Some tens of milliseconds at the speed of memory.
        let bytes = if self.is_ladder { 5e8 } else { 3e9 };
        let most = if self.cold {
            COLD_REPEATS
        } else {
            MOST_REPEATS
        };
        let effort = self.kernel.effort(self.size as f64);
        let enough = (bytes / effort).round().clamp(1.0, most);
        self.repeats.unwrap_or(enough as u64)
    }
}

/// Reads other data, since no instruction that flushes is portable or seen by a cache model.
fn evict(setup: &Setup, ballast: &[u64]) {
    let threads = setup.team.threads();
    setup.team.run(|thread| {
        let part = &ballast[share(ballast.len(), 8, thread, threads)];
        black_box(part.iter().step_by(8).fold(0, |all, word| all ^ word));
    });
}
