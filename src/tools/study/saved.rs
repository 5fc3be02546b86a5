//! A study as it is saved: what was measured, and nothing that follows from it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Parameter, Point, Timed};
use crate::model::scaling::Shape;
use crate::profile::{Machine, Problem, ReadError, Warning};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Study {
    pub format: u32,
    #[serde(rename = "study")]
    pub kind: Kind,
    /// With its placeholders.
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build: Vec<String>,
    pub parameters: Vec<Parameter>,
    /// The one region that is studied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The laws that a scaling study may fit, the simplest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub laws: Vec<Shape>,
    /// How many CPUs the runs could use.
    pub cpus: u32,
    pub ending: Ending,
    /// In the order of their first runs.
    pub points: Vec<Point>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
    pub machine: Machine,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Tune,
    Scale,
    #[default]
    Sweep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Every setting was tried.
    Complete,
    /// No change to one parameter helped.
    Converged,
    AtRoof,
    OutOfTime,
    Interrupted,
    Failed,
    /// It was saved along the way.
    #[default]
    #[serde(other)]
    Unfinished,
}

/// One region, or the whole program, through the points that measured it.
pub struct Track<'a> {
    pub name: &'a str,
    pub steps: Vec<(&'a Point, &'a Timed)>,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tune => "tune",
            Self::Scale => "scale",
            Self::Sweep => "sweep",
        }
    }
}

impl Study {
    /// The study that [`crate::profile::read`] found and refused. Any other error stays.
    pub fn in_place_of_profile(error: ReadError) -> Result<Self, ReadError> {
        let Problem::Study(text) = &error.problem else {
            return Err(error);
        };
        serde_json::from_str(text).map_err(|damage| ReadError {
            problem: Problem::Damaged(damage),
            ..error
        })
    }

    /// The studied region, or else each region, longest first, and then the whole program.
    pub fn tracks(&self) -> Vec<Track<'_>> {
        let points = || self.points.iter().filter(|point| point.failure.is_none());
        let mut regions = BTreeMap::<&str, Vec<_>>::new();
        for point in points() {
            for timed in point.regions.iter().filter(|it| it.seconds().is_some()) {
                let steps = regions.entry(&timed.row.name).or_default();
                steps.push((point, timed));
            }
        }
        let mut tracks: Vec<_> = (regions.into_iter())
            .map(|(name, steps)| Track { name, steps })
            .collect();
        tracks.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        let totals = points().map(|point| (point, &point.total));
        tracks.push(Track {
            name: "total",
            steps: totals.filter(|step| step.1.seconds().is_some()).collect(),
        });
        match (&self.region, self.kind) {
            (Some(region), _) => {
                tracks.retain(|track| track.name == region);
                tracks.truncate(1);
            }
            (None, Kind::Tune) => _ = tracks.drain(..tracks.len() - 1),
            (None, _) => {}
        }
        tracks.retain(|track| !track.steps.is_empty());
        tracks
    }

    /// How many values each parameter has.
    pub fn sizes(&self) -> Vec<usize> {
        self.parameters.iter().map(|it| it.values.len()).collect()
    }

    pub fn is_weak(&self) -> bool {
        self.laws.contains(&Shape::Gustafson)
    }

    /// Such as `block=32 unroll=4`.
    pub fn label(&self, point: &Point) -> String {
        self.difference(point, &Point::default())
    }

    /// The label of `point`. With many parameters, it leaves out the values that `other` has too.
    pub fn difference(&self, point: &Point, other: &Point) -> String {
        const FEW: usize = 3;
        let pair = |Parameter { name, .. }: &Parameter| {
            let value = point.values.get(name)?;
            let is_shown = self.parameters.len() <= FEW || other.values.get(name) != Some(value);
            is_shown.then(|| format!("{name}={value}"))
        };
        let pairs: Vec<_> = self.parameters.iter().filter_map(pair).collect();
        pairs.join(" ")
    }
}

impl Track<'_> {
    fn seconds(&self) -> f64 {
        self.steps.iter().filter_map(|step| step.1.seconds()).sum()
    }
}
