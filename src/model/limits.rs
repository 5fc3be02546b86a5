//! How long a row's work and traffic would take at each of a machine's roofs.

use std::collections::BTreeMap;

use super::Interval;
use crate::profile::{Level, Machine, Row};

/// A stray FLOP in a precision that has no roof should not cost a row its verdict.
const NEGLIGIBLE_FLOP_SHARE: f64 = 0.01;

/// At worst, each byte that the core touches fills a 64-byte line and evicts a dirty one.
const MOST_TRAFFIC_PER_L1_BYTE: f64 = 128.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roof {
    Compute,
    Bandwidth(Level),
}

impl Roof {
    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Bandwidth(level) => level.name(),
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Compute => "GFLOP/s",
            Self::Bandwidth(_) => "GB/s",
        }
    }
}

/// The least time that one roof allows a row.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub roof: Roof,
    pub seconds: Interval,
}

/// One limit for compute, and one for each level that has a roof.
pub fn limits(row: &Row, machine: &Machine, threads: u32) -> Vec<Limit> {
    let at_most = |high| Interval {
        value: high,
        low: 0.0,
        high,
    };
    let compute = match (Interval::flops(row), compute_roof(row, machine, threads)) {
        (Some(flops), _) if flops.value == 0.0 => flops,
        (Some(flops), Some(gflops)) => flops.divided_by(gflops * 1e9),
        _ => at_most(f64::INFINITY),
    };
    let most_bytes = Interval::bytes(row, Level::L1)
        .map_or(f64::INFINITY, |bytes| bytes.high * MOST_TRAFFIC_PER_L1_BYTE);
    let bandwidth = row.levels().filter_map(|level| {
        let gbytes_per_s = machine.bandwidth_roof(level.name(), threads)?;
        let bytes = Interval::bytes(row, level).unwrap_or(at_most(most_bytes));
        Some(Limit {
            roof: Roof::Bandwidth(level),
            seconds: bytes.divided_by(gbytes_per_s * 1e9),
        })
    });
    let compute = Limit {
        roof: Roof::Compute,
        seconds: compute,
    };
    std::iter::once(compute).chain(bandwidth).collect()
}

/// The GB/s of one probe's pattern of accesses.
pub(super) fn pattern_roof(
    machine: &Machine,
    level: Level,
    pattern: &str,
    threads: u32,
) -> Option<f64> {
    let roofs = machine.bandwidth.iter();
    let roofs = roofs.filter(|it| it.level == level.name() && it.pattern == pattern);
    rprof_machine::roof_at(roofs.map(|it| (it.threads, it.gbytes_per_s)), threads)
}

/// GFLOP/s for the row's mix of precisions. Their times add, so the mean is harmonic.
fn compute_roof(row: &Row, machine: &Machine, threads: u32) -> Option<f64> {
    let (mut time, mut roofless) = (0.0, 0.0);
    for (precision, share) in precision_shares(row) {
        match machine.compute_roof(precision, threads) {
            Some(gflops) => time += share / gflops,
            None => roofless += share,
        }
    }
    (roofless <= NEGLIGIBLE_FLOP_SHARE).then(|| 1.0 / time)
}

/// The share of a row's FLOPs under each precision's roof. Without a breakdown, all are f64.
pub fn precision_shares(row: &Row) -> BTreeMap<&str, f64> {
    let all: f64 = row
        .flops_by_precision
        .values()
        .map(|&flops| flops as f64)
        .sum();
    if all == 0.0 {
        return BTreeMap::from([("f64", 1.0)]);
    }
    let mut shares = BTreeMap::new();
    for (precision, &flops) in row
        .flops_by_precision
        .iter()
        .filter(|(_, flops)| **flops > 0)
    {
        *shares.entry(roof_precision(precision)).or_default() += flops as f64 / all;
    }
    shares
}

/// x87 has no roof of its own: the way to speed it up is to use f64.
fn roof_precision(precision: &str) -> &str {
    if precision == "x87" { "f64" } else { precision }
}
