//! Warnings about markers that were unbalanced or over a limit.

use rprof_resident::U32;

use super::layout::{MAX_DEPTH, MAX_LABELS, MAX_NAME_BYTES, MAX_REGIONS, MAX_THREADS, Region};
use super::{RegionId, Regions};
use crate::measure::RunWarning;

impl Regions {
    /// Regions that are open only count against a program that has `ended`.
    pub fn warnings(&self, ended: bool) -> Vec<RunWarning> {
        let session = self.session();
        let flagged = |flag: fn(&Region) -> &U32| self.names(|id| flag(self.region(id)).get() != 0);
        // It lasts until the exit, which a static program does not tell the collector of.
        let is_meant_to = |id| self.name(id) == "ITT resumed";
        let left_open = self.names(|id| ended && self.read(id, || 0).is_open && !is_meant_to(id));
        let when = |flag: &U32, warning| (flag.get() != 0).then_some(warning);
        let warnings = [
            flagged(|it| &it.stray_ends).map(RunWarning::StrayEnd),
            left_open.map(RunWarning::LeftOpen),
            flagged(|it| &it.was_reset).map(RunWarning::NotReset),
            flagged(|it| &it.name_was_cut).map(|names| RunWarning::NameCut(names, MAX_NAME_BYTES)),
            flagged(|it| &it.too_deep).map(|names| RunWarning::TooDeep(names, MAX_DEPTH)),
            flagged(|it| &it.unlabelled).map(|names| RunWarning::TooManyPaths(names, MAX_LABELS)),
            when(
                &session.too_many_regions,
                RunWarning::TooManyRegions(MAX_REGIONS),
            ),
            when(
                &session.too_many_threads,
                RunWarning::TooManyThreads(MAX_THREADS),
            ),
            when(&session.could_not_connect, RunWarning::MarkersNotConnected),
        ];
        warnings.into_iter().flatten().collect()
    }

    /// `None` if there are none.
    fn names(&self, is_so: impl Fn(RegionId) -> bool) -> Option<Vec<String>> {
        let names = Vec::from_iter(self.ids().filter(|&id| is_so(id)).map(|id| self.name(id)));
        (!names.is_empty()).then_some(names)
    }
}
