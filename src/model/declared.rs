//! How near a reference kernel comes to the bound that its declaration sets.

use super::limits::pattern_roof;
use crate::profile::{Declaration, Level, Profile, Row};

/// With less than this share of the declared traffic, data stayed in cache and DRAM sets no bound.
const FROM_MEMORY: f64 = 0.8;

/// The least time that the declared FLOPs and bytes allow, over the time taken.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Attained {
    /// Under the DRAM roof, which is the best of all patterns.
    pub of_roof: Option<f64>,
    /// Under the DRAM bandwidth of the kernel's own mix of reads and writes.
    pub of_mix: Option<f64>,
}

pub fn attained(declared: &Declaration, row: &Row, profile: &Profile) -> Attained {
    let (machine, threads) = (&profile.machine, row.threads.unwrap_or(1));
    let least = |part: &Declaration, gbytes_per_s: f64| {
        let computing = part.flops as f64 / machine.compute_roof("f64", threads)?;
        Some(computing.max(part.bytes as f64 / gbytes_per_s) * 1e-9)
    };
    let share = |bandwidth: &dyn Fn(&Declaration) -> Option<f64>| {
        let seconds = row.seconds.value().filter(|&s| s > 0.0 && !row.distorted)?;
        let measured = row.bytes_at(Level::Dram)? as f64;
        let parts = phases(declared, profile).into_iter();
        let least: f64 = (parts.map(|part| least(part, bandwidth(part)?))).sum::<Option<_>>()?;
        (measured >= FROM_MEMORY * declared.bytes as f64).then_some(least / seconds)
    };
    Attained {
        of_roof: share(&|_| machine.bandwidth_roof(Level::Dram.name(), threads)),
        of_mix: share(&|part| pattern_roof(machine, Level::Dram, &part.pattern, threads)),
    }
}

/// The region with the kernel's name covers any others, each of which has a bound of its own.
fn phases<'a>(declared: &'a Declaration, profile: &'a Profile) -> Vec<&'a Declaration> {
    let whole = profile
        .kernel
        .iter()
        .filter(|it| it.name == declared.region);
    let others = whole.flat_map(|kernel| &kernel.declared);
    let phases: Vec<_> = others.filter(|it| it.region != declared.region).collect();
    if phases.is_empty() {
        vec![declared]
    } else {
        phases
    }
}
