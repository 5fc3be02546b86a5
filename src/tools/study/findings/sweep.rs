//! Where one region's data outgrows each cache.

use schemars::JsonSchema;
use serde::Serialize;

use super::summary::Summary;
use crate::model::Interval;
use crate::profile::{Level, Row};
use crate::tools::study::{Study, Track};

/// As a share of L1's bytes. Less traffic than this says that the data still fits.
const LEAST_TRAFFIC: f64 = 0.02;
/// How many times over a level's share of the traffic must grow.
const LEAST_RISE: f64 = 4.0;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Sweep {
    pub region: String,
    pub steps: Vec<SweepStep>,
    pub outgrows: Vec<Outgrown>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SweepStep {
    pub value: String,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Outgrown {
    pub cache: &'static str,
    /// The last value that fits.
    pub after: String,
    /// The first that does not.
    pub at: String,
}

impl Sweep {
    pub fn of(track: &Track, study: &Study) -> Self {
        let steps = track.steps.iter().map(|(point, timed)| SweepStep {
            value: point.value().into(),
            summary: Summary::of(timed, &study.machine),
        });
        let has =
            |level: &Level| (track.steps.iter()).any(|it| it.1.row.bytes_at(*level).is_some());
        let levels: Vec<_> = Level::ALL.into_iter().filter(has).collect();
        let outgrows = (levels.windows(2)).filter_map(|pair| outgrown(track, pair[0], pair[1]));
        Self {
            region: track.name.into(),
            steps: steps.collect(),
            outgrows: outgrows.collect(),
        }
    }
}

/// The step from which traffic to the level beyond `cache` stays above half its final share.
fn outgrown(track: &Track, cache: Level, beyond: Level) -> Option<Outgrown> {
    let share = |row: &Row| Interval::bytes(row, beyond)?.over(Interval::bytes(row, Level::L1)?);
    let shares: Vec<_> = (track.steps.iter())
        .filter_map(|(point, timed)| Some((point.value(), share(&timed.row)?)))
        .collect();
    let last = shares.last()?.1.estimate()?;
    let fits = shares.iter().rposition(|it| it.1.value < last / 2.0)?;
    let has_risen = shares.iter().any(|it| it.1.high * LEAST_RISE < last);
    (has_risen && last >= LEAST_TRAFFIC).then(|| Outgrown {
        cache: cache.name(),
        after: shares[fits].0.into(),
        at: shares[fits + 1].0.into(),
    })
}
