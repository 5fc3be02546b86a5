//! Names what really holds a row back, which may lie far below its nearest roof.

use std::collections::BTreeMap;

use super::split::{Slice, Split};
use super::times::Resource;
use crate::model::{AT_THE_ROOF, Roof, Verdict};

/// A limit must account for this share of a row's time.
pub const EXPLAINED: f64 = 0.5;
/// The mean thread then waits for a third of the time.
const DECISIVE_IMBALANCE: f64 = 1.5;

/// `None` if the model cannot explain the time.
pub fn limit(split: Option<&Split>, verdict: &Verdict) -> Option<&'static str> {
    if let Some((bound, _)) = verdict.elsewhere {
        return Some(bound.name());
    }
    if let Some(binding) = &verdict.binding
        && binding.share.at_least().is_some_and(|it| it >= AT_THE_ROOF)
        && !binding.blind
    {
        return Some(binding.roof.name());
    }
    let split = split?;
    if split
        .parallel_team()
        .is_some_and(|it| it.busiest_over_mean >= DECISIVE_IMBALANCE)
    {
        return Some("imbalance");
    }
    let mut shares = BTreeMap::<_, f64>::new();
    for slice in split.sound_slices() {
        if slice.is_explained() {
            *shares.entry(of_slice(slice)).or_default() += slice.share;
        }
    }
    let is_explained = shares.values().sum::<f64>() >= EXPLAINED;
    let largest = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
    largest.filter(|_| is_explained).map(|(name, _)| name)
}

fn of_slice(slice: &Slice) -> &'static str {
    let is_scalar = (slice.work.usual_arithmetic()).is_some_and(|it| it.lanes() <= 1.0);
    match slice.times.busiest().0 {
        Resource::Arithmetic if is_scalar => "scalar",
        Resource::Arithmetic => Roof::Compute.name(),
        Resource::Divider => "divider",
        Resource::Issue => "instructions",
        Resource::Chain => "dependency",
        Resource::Level(level) => level.name(),
        Resource::Latency => "latency",
        Resource::Branches => "branches",
        Resource::Subnormals => "denormals",
        Resource::Sharing => "sharing",
    }
}
