//! Compares what was counted in the self-check's loops with what they did.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::profile::{Level, Row, Source};

const FLOPS_TOLERANCE: f64 = 0.01;
/// Scaling from turns is less exact. A wrong weight is still far outside this.
const MULTIPLEXED_FLOPS_TOLERANCE: f64 = 0.05;
/// What may be counted in a loop that has none.
const STRAY_FLOPS: f64 = 1000.0;
/// Of the true traffic. Caches keep a little, and prefetchers and other programs add a little. Half
/// of the channels or one direction, missed or counted twice, falls outside.
const TRAFFIC_RANGE: RangeInclusive<f64> = 0.7..=1.35;
/// An estimate is shown as a lower limit. It may leave out the writes, but not the reads.
const MOST_ESTIMATED: f64 = 1.1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The first fault in each figure that has one.
    pub faults: BTreeMap<String, String>,
    /// The largest relative error in any loop's FLOPs.
    pub flops_error: f64,
    /// The least share of a loop's true DRAM traffic that was counted, if any was judged.
    #[serde(deserialize_with = "Option::deserialize")]
    pub least_dram_share: Option<f64>,
}

impl Verdict {
    pub fn failed(why: String) -> Self {
        Self {
            faults: [("flops".into(), why)].into(),
            ..Self::default()
        }
    }

    pub fn fault(&self, figure: &str) -> Option<&str> {
        self.faults.get(figure).map(String::as_str)
    }

    /// Whether DRAM traffic came out whole, and not just as a lower limit.
    pub fn has_right_dram(&self) -> bool {
        let is_whole = |share| TRAFFIC_RANGE.contains(&share);
        self.fault(Level::Dram.name()).is_none() && self.least_dram_share.is_some_and(is_whole)
    }

    /// A loop's traffic is judged at the levels that were counted where it ran.
    pub fn of(loops: &[Known], rows: &[Row], is_counted: impl Fn(&Known, Level) -> bool) -> Self {
        if loops.is_empty() {
            return Self::failed("no loop ran".into());
        }
        let mut verdict = Self::default();
        for known in loops {
            let missing = Row::default();
            let row = rows
                .iter()
                .find(|row| row.name == known.region)
                .unwrap_or(&missing);
            let flops = ("flops", verdict.flops_fault(known, row));
            if let Some((counted, truth)) = row.bytes_at(Level::Dram).zip(known.bytes) {
                let share = counted as f64 / truth.max(1) as f64;
                verdict.least_dram_share =
                    Some(share.min(verdict.least_dram_share.unwrap_or(share)));
            }
            let traffic = Level::ALL
                .into_iter()
                .filter(|&level| is_counted(known, level))
                .map(|level| (level.name(), traffic_fault(known, row, level)));
            let instructions = ("instructions", instructions_fault(known, row));
            for (figure, fault) in [flops, instructions].into_iter().chain(traffic) {
                if let Some(fault) = fault {
                    let fault = format!("the loop \"{}\" {fault}", known.region);
                    verdict.faults.entry(figure.into()).or_insert(fault);
                }
            }
        }
        verdict
    }

    fn flops_fault(&mut self, known: &Known, row: &Row) -> Option<String> {
        let Some(counted) = row.flops.value() else {
            // Events that take turns give no figure where they see nothing.
            return (known.flops > 0).then(|| "was not counted".into());
        };
        let tolerance = match row.flops.coverage().is_some() {
            true => MULTIPLEXED_FLOPS_TOLERANCE,
            false => FLOPS_TOLERANCE,
        };
        // Events that count all the time have an error only if unequal weights were merged.
        let error = row.flops.error().filter(|_| row.flops.coverage().is_none());
        let margin = error.map_or(0.0, |error| error * counted as f64);
        let expected = known.flops as f64;
        let is_wrong = |flops: u64| {
            (flops as f64 - expected).abs() > margin + (expected * tolerance).max(STRAY_FLOPS)
        };
        if known.flops > 0 && error.is_none() {
            self.flops_error = self
                .flops_error
                .max((counted as f64 / expected - 1.0).abs());
        }
        if is_wrong(counted) {
            return Some(format!("counted {counted} of its {} FLOPs", known.flops));
        }
        [
            (&row.flops_by_precision, &known.precision),
            (&row.flops_by_width, &known.width),
        ]
        .into_iter()
        .find_map(|(parts, key)| {
            // FLOPs that are under no key are under no wrong one.
            let key = key.as_ref()?;
            let others: u64 = parts.iter().filter(|it| it.0 != key).map(|it| it.1).sum();
            is_wrong(counted.saturating_sub(others)).then(|| format!("did not count as {key}"))
        })
    }
}

/// No instruction does more than 64 FLOPs.
fn instructions_fault(known: &Known, row: &Row) -> Option<String> {
    let instructions = row
        .instructions
        .value()
        .filter(|&it| it < known.flops / 64)?;
    Some(format!(
        "counted {instructions} instructions for {} FLOPs",
        known.flops
    ))
}

fn traffic_fault(known: &Known, row: &Row, level: Level) -> Option<String> {
    let expected = known.bytes?;
    let Some(counted) = row.bytes_at(level) else {
        return Some("was not counted".into());
    };
    let range = match row.traffic(level).source() {
        Some(Source::Estimated) => {
            let reads = 1.0 - known.written_bytes as f64 / expected as f64;
            reads * TRAFFIC_RANGE.start()..=MOST_ESTIMATED
        }
        _ => TRAFFIC_RANGE,
    };
    (!range.contains(&(counted as f64 / expected as f64)))
        .then(|| format!("counted {counted} of its {expected} bytes"))
}

/// What one region did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Known {
    pub region: String,
    pub flops: u64,
    pub precision: Option<String>,
    pub width: Option<String>,
    /// At every level, for a loop that streams through memory.
    pub bytes: Option<u64>,
    /// The part of `bytes` that is write-backs.
    pub written_bytes: u64,
    /// Where it ran, if there are several kinds of core.
    pub cpu: Option<u32>,
}
