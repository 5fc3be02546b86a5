//! A study as it is saved: what was measured, and nothing that follows from it.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Parameter;
use crate::model::scaling::Shape;
use crate::model::spread::{Quartiles, median};
use crate::profile::{Machine, Problem, Profile, ReadError, Row, Source, Warning};

/// In place of a warning that speaks of `--twice`.
const OTHER_WORK: &str = "The run that counted seems to have done other work than a native one, so \
    its rates come from its own time. Make the program do the same on every run.";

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

/// One setting of the parameters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Point {
    /// By parameter.
    pub values: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<RunFailure>,
    pub total: Timed,
    pub regions: Vec<Timed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// A row whose `seconds`, if native, is the median of `runs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timed {
    /// The seconds of each native run.
    #[serde(default)]
    pub runs: Vec<f64>,
    #[serde(flatten)]
    pub row: Row,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunFailure {
    /// `build`, `exit`, `timeout` or `no-region`.
    pub kind: String,
    pub message: String,
    /// 128 + n after signal n.
    pub exit_code: Option<i32>,
    /// The end of what it printed.
    pub output: String,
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
        let pair = |Parameter { name, .. }: &Parameter| {
            Some(format!("{name}={}", point.values.get(name)?))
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

impl Point {
    /// The value, in a study of one parameter.
    pub fn value(&self) -> &str {
        self.values.values().next().map_or("", String::as_str)
    }

    /// A region, or the whole program.
    pub fn timed(&self, region: Option<&str>) -> Option<&Timed> {
        let mut all = self.regions.iter().chain([&self.total]);
        region.map_or(Some(&self.total), |name| all.find(|it| it.row.name == name))
    }

    /// Adds the times of a native run.
    pub fn add_times(&mut self, profile: Profile) {
        self.add(profile, |timed, row| {
            timed.runs.extend(row.seconds);
            if timed.runs.len() == 1 {
                timed.row = row;
            }
        });
    }

    /// Takes work and traffic from a counted run.
    pub fn add_counts(&mut self, profile: Profile) {
        self.add(profile, |timed, row| timed.row = row);
    }

    fn add(&mut self, profile: Profile, join: fn(&mut Timed, Row)) {
        let update = |timed: &mut Timed, row| {
            join(timed, row);
            // Where a run's work is not that of the native runs, it keeps the time that goes with it.
            let source = timed.row.source.get("seconds");
            if matches!(source, Some(Source::Native | Source::Counters)) {
                timed.row.seconds = timed.seconds().or(timed.row.seconds);
            }
        };
        update(&mut self.total, profile.total);
        let names = self.regions.iter().map(|timed| timed.row.name.clone());
        let places: HashMap<_, _> = names.zip(0..).collect();
        for row in profile.regions {
            let place = places.get(&row.name).copied().unwrap_or_else(|| {
                self.regions.push(Timed::default());
                self.regions.len() - 1
            });
            update(&mut self.regions[place], row);
        }
        for mut warning in profile.warnings {
            if warning.kind == "runs-differ" {
                warning.message = OTHER_WORK.into();
            }
            if self.warnings.iter().all(|known| known.kind != warning.kind) {
                self.warnings.push(warning);
            }
        }
    }
}

impl Timed {
    /// The median, if there is one above 0.
    pub fn seconds(&self) -> Option<f64> {
        median(&self.runs).filter(|seconds| seconds.is_normal() && *seconds > 0.0)
    }

    pub fn quartiles(&self) -> Option<Quartiles> {
        Quartiles::of(&self.runs)
    }
}
