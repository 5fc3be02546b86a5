//! Warnings about markers that were unbalanced or over a limit.

use super::layout::{MAX_DEPTH, MAX_LABELS, MAX_NAME_BYTES, MAX_REGIONS, MAX_THREADS};
use super::{RegionId, Regions};
use crate::measure::Concern;

impl Regions {
    /// Regions that are open only count against a program that has `ended`.
    pub fn concerns(&self, ended: bool) -> Vec<Concern> {
        let mut concerns = Vec::new();
        let mut about = |is_so: &dyn Fn(RegionId) -> bool, concern: fn(Vec<String>) -> Concern| {
            let names: Vec<_> = self
                .ids()
                .filter(|&id| is_so(id))
                .map(|id| self.name(id))
                .collect();
            concerns.extend((!names.is_empty()).then(|| concern(names)));
        };
        about(
            &|id| self.region(id).stray_ends.get() != 0,
            Concern::StrayEnd,
        );
        about(
            &|id| ended && self.read(id, || 0).is_open,
            Concern::LeftOpen,
        );
        about(
            &|id| self.region(id).was_reset.get() != 0,
            Concern::NotReset,
        );
        about(&|id| self.region(id).name_was_cut.get() != 0, |names| {
            Concern::NameCut(names, MAX_NAME_BYTES)
        });
        about(&|id| self.region(id).too_deep.get() != 0, |names| {
            Concern::TooDeep(names, MAX_DEPTH)
        });
        about(&|id| self.region(id).unlabelled.get() != 0, |names| {
            Concern::TooManyPaths(names, MAX_LABELS)
        });
        concerns.extend(
            (self.session().too_many_regions.get() != 0)
                .then_some(Concern::TooManyRegions(MAX_REGIONS)),
        );
        concerns.extend(
            (self.session().too_many_threads.get() != 0)
                .then_some(Concern::TooManyThreads(MAX_THREADS)),
        );
        concerns.extend(
            (self.session().could_not_connect.get() != 0).then_some(Concern::MarkersNotConnected),
        );
        concerns
    }
}
