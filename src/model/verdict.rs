//! Where a row sits on the roofline, and what holds it there.

use super::limits::{Limit, limits};
use super::time::{kernel_share, waiting_share};
use super::{Interval, ROUGH, Roof};
use crate::profile::{Level, Machine, Row};

/// Less traffic than this share of L1's is cold misses; an intensity from it says nothing.
const COLD_MISSES: f64 = 0.001;

/// Traffic under this share of what its level could move in the row's time is too small to matter.
pub const NEGLIGIBLE_TRAFFIC: f64 = 0.02;

/// A row this near a roof is held by it, whatever the traffic at an unknown level.
pub const AT_THE_ROOF: f64 = 0.75;

/// Roofs within this factor of each other bind together, so naming either is right.
const TIE: f64 = 1.1;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// The thread count whose roofs apply.
    pub threads: u32,
    pub gflops: Option<Interval>,
    /// The level that binds, or else the deepest with real traffic.
    pub level: Option<Level>,
    /// FLOPs a byte at `level`.
    pub intensity: Option<Interval>,
    /// At `level`.
    pub gbytes_per_s: Option<Interval>,
    pub binding: Option<Binding>,
    /// The levels beyond L1 whose traffic is negligible, even at the top of its error bar.
    pub negligible: Vec<Level>,
    /// `Kernel` or `Waiting` and its share of the time, if that is most of it.
    pub elsewhere: Option<(Bound, f64)>,
}

/// The roof that a row comes nearest to, of those for which its figures are known.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub roof: Roof,
    pub share: Interval,
    /// Roofs that may bind instead, within the error bars.
    pub rivals: Vec<Roof>,
    /// A rival's figure is missing or only a bound, so `roof` is not even the best guess.
    pub blind: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Roof(Roof),
    Kernel,
    Waiting,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Self::Roof(roof) => roof.name(),
            Self::Kernel => "kernel",
            Self::Waiting => "waiting",
        }
    }
}

impl Verdict {
    pub fn bound(&self) -> Option<Bound> {
        match (self.elsewhere, &self.binding) {
            (Some((bound, _)), _) => Some(bound),
            (_, Some(binding)) if !binding.blind => Some(Bound::Roof(binding.roof)),
            _ => None,
        }
    }

    /// Whether all there is to say of the row's traffic at `level` is that it is negligible.
    pub fn is_only_negligible(&self, row: &Row, level: Level) -> bool {
        self.negligible.contains(&level) && is_rough(row, level)
    }
}

pub fn judge(row: &Row, machine: &Machine) -> Verdict {
    let threads = threads(row);
    let seconds = Interval::seconds(row).filter(|_| !row.distorted);
    let limits = limits(row, machine, threads);
    let binding = seconds.and_then(|seconds| binding(&limits, seconds));
    // Code that waits for one miss at a time is held by a level that moves very little.
    let binds = |roof| binding.as_ref().is_some_and(|it| it.roof == roof);
    let negligible: Vec<_> = (limits.iter().filter(|it| !binds(it.roof)))
        .filter_map(|it| negligible_level(it, seconds?))
        .collect();
    let level = match binding.as_ref().map(|binding| binding.roof) {
        Some(Roof::Bandwidth(level)) => Some(level),
        _ => deepest_busy_level(row, &negligible),
    };
    let (flops, bytes) = (
        Interval::flops(row),
        level.and_then(|level| Interval::bytes(row, level)),
    );
    let billions_a_second = |amount: Option<Interval>| amount?.divided_by(1e9).over(seconds?);
    Verdict {
        threads,
        gflops: billions_a_second(flops),
        level,
        intensity: flops
            .zip(bytes)
            .and_then(|(flops, bytes)| flops.over(bytes)),
        gbytes_per_s: billions_a_second(bytes),
        binding,
        negligible,
        elsewhere: seconds.and_then(|_| elsewhere(row)),
    }
}

/// The row's own count, or else as many as its CPU time implies.
fn threads(row: &Row) -> u32 {
    let implied = || Some((row.cpu_seconds? / row.seconds.value()?).round() as u32);
    row.threads.or_else(implied).unwrap_or(1).max(1)
}

fn negligible_level(limit: &Limit, seconds: Interval) -> Option<Level> {
    match limit.roof {
        Roof::Compute | Roof::Bandwidth(Level::L1) => None,
        Roof::Bandwidth(level) => {
            (limit.seconds.high < NEGLIGIBLE_TRAFFIC * seconds.value).then_some(level)
        }
    }
}

fn is_rough(row: &Row, level: Level) -> bool {
    Interval::bytes(row, level).is_none_or(|bytes| bytes.error() > ROUGH)
}

fn binding(limits: &[Limit], seconds: Interval) -> Option<Binding> {
    let is_known = |limit: &Limit| limit.seconds.estimate().is_some();
    let nearest = limits
        .iter()
        .filter(|limit| limit.seconds.at_least().is_some_and(|least| least > 0.0))
        .max_by(|a, b| a.seconds.value.total_cmp(&b.seconds.value))?;
    let mut share = nearest.seconds.over(seconds)?;
    // Where traffic is only estimated, the row may be at that level's roof already.
    if limits
        .iter()
        .any(|limit| limit.seconds.at_least().is_some() && !is_known(limit))
    {
        share.high = f64::INFINITY;
    }
    let rivals: Vec<_> = limits
        .iter()
        .filter(|limit| limit.roof != nearest.roof && share.low < AT_THE_ROOF)
        .filter(|limit| limit.seconds.high > nearest.seconds.low * TIE)
        .filter(|limit| negligible_level(limit, seconds).is_none())
        .collect();
    Some(Binding {
        roof: nearest.roof,
        share,
        blind: !rivals.iter().all(|limit| is_known(limit)),
        rivals: rivals.iter().map(|limit| limit.roof).collect(),
    })
}

fn deepest_busy_level(row: &Row, negligible: &[Level]) -> Option<Level> {
    let estimate = |level| Interval::bytes(row, level).and_then(Interval::at_least);
    let cold_misses = Level::ALL.into_iter().find_map(estimate).unwrap_or(0.0) * COLD_MISSES;
    let is_busy = |&level: &Level| {
        estimate(level).is_some_and(|bytes| bytes > cold_misses)
            && !(negligible.contains(&level) && is_rough(row, level))
    };
    let nearest_measured = || row.levels().find(|&level| row.bytes_at(level).is_some());
    row.levels().rfind(is_busy).or_else(nearest_measured)
}

fn elsewhere(row: &Row) -> Option<(Bound, f64)> {
    [
        (Bound::Waiting, waiting_share(row)),
        (Bound::Kernel, kernel_share(row)),
    ]
    .into_iter()
    .find_map(|(bound, share)| Some((bound, share.filter(|&share| share > 0.5)?)))
}
