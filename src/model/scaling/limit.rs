//! Why more threads gave less than they might. Times alone cannot tell: a saturated memory bus
//! bends the curve just as serial code does. The roofline can.

use rprof_machine::roof_at;
use schemars::JsonSchema;
use serde::Serialize;

use super::Law;
use crate::model::Interval;
use crate::profile::{Level, Machine, Row};

const GOOD_EFFICIENCY: f64 = 0.8;
/// Of a roof, which is that of the best access pattern.
const SATURATED: f64 = 0.6;
/// Of what plain loads reach, which may be only half of that.
const SATURATED_LOADS: f64 = 0.8;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Limit {
    /// It scales well.
    None,
    /// It is near a roof that does not grow with the threads.
    Bandwidth {
        level: &'static str,
        share: f64,
        roof_growth: f64,
    },
    /// Only one thread worked.
    OneThread,
    /// The cost that grows with the threads outweighs the serial part.
    Overhead,
    /// Serial code, or threads that wait for each other.
    Serial,
    /// Other work shared the CPUs, which has the same effect as either.
    Busy,
    /// Without traffic, or without roofs for so many threads, saturation cannot be ruled out.
    Unknown,
}

/// `row` ran on `threads`, and was `speedup` times as fast as on `base`.
pub fn limit(
    row: &Row,
    (base, threads): (u32, u32),
    speedup: f64,
    law: Option<&Law>,
    machine: &Machine,
) -> Limit {
    let ideal = f64::from(threads) / f64::from(base);
    if speedup >= GOOD_EFFICIENCY * ideal {
        return Limit::None;
    } else if row.threads == Some(1) && (0.8..1.2).contains(&speedup) {
        return Limit::OneThread;
    }
    let is_probed = machine.bandwidth.iter().any(|it| it.threads >= threads);
    let saturated = |level: Level| {
        let roof = |threads| machine.bandwidth_roof(level.name(), threads);
        let share = share_of_roof(row, level, roof(threads)?)?.estimate()?;
        let roof_growth = roof(threads)? / roof(base)?;
        let is_held = is_probed
            && share >= saturation(machine, level, threads)
            && roof_growth < GOOD_EFFICIENCY * ideal;
        is_held.then_some(Limit::Bandwidth {
            level: level.name(),
            share,
            roof_growth,
        })
    };
    if let Some(limit) = row.levels().rev().find_map(saturated) {
        return limit;
    }
    // The roof for fewer threads is lower, so a row far below that is not saturated either.
    let dram_share = (machine.bandwidth_roof(Level::Dram.name(), threads))
        .and_then(|roof| share_of_roof(row, Level::Dram, roof));
    let is_clear = dram_share.is_some_and(|share| {
        share.high < saturation(machine, Level::Dram, threads)
            || is_probed && share.estimate().is_some()
    });
    let has_overhead = |law: &Law| law.overhead * law.shape.terms(threads.into())[2] > law.serial;
    match (is_clear, law.is_some_and(has_overhead)) {
        (false, _) => Limit::Unknown,
        (true, true) => Limit::Overhead,
        (true, false) => Limit::Serial,
    }
}

/// The share of a level's roof from which more threads may get no more.
fn saturation(machine: &Machine, level: Level, threads: u32) -> f64 {
    let loads = machine
        .bandwidth
        .iter()
        .filter(|it| it.level == level.name() && it.pattern == "load");
    let loads = roof_at(loads.map(|it| (it.threads, it.gbytes_per_s)), threads);
    let both = loads.zip(machine.bandwidth_roof(level.name(), threads));
    both.map_or(SATURATED, |(loads, roof)| {
        SATURATED.min(SATURATED_LOADS * loads / roof)
    })
}

fn share_of_roof(row: &Row, level: Level, gbytes_per_s: f64) -> Option<Interval> {
    let seconds = Interval::seconds(row).filter(|_| !row.distorted)?;
    let least_seconds = Interval::bytes(row, level)?.divided_by(gbytes_per_s * 1e9);
    least_seconds.over(seconds)
}
