//! What the runs at one setting measured.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::model::spread::{Quartiles, median};
use crate::profile::{Profile, Row, Source, Warning};

/// In place of a warning that speaks of `--twice`.
const OTHER_WORK: &str = "The run that counted seems to have done other work than a native one, so \
    its rates come from its own time. Make the program do the same on every run.";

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
    #[serde(flatten, deserialize_with = "flattened_row")]
    pub row: Row,
}

/// `flatten` keeps the keys of maps as text, where a row has some that are numbers. A JSON value
/// converts them.
fn flattened_row<'de, D: Deserializer<'de>>(from: D) -> Result<Row, D::Error> {
    Row::deserialize(serde_json::Value::deserialize(from)?).map_err(de::Error::custom)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunFailure {
    /// `build`, `exit`, `timeout`, `no-region` or `region-left-open`.
    pub kind: String,
    pub message: String,
    /// 128 + n after signal n.
    pub exit_code: Option<i32>,
    /// The end of what it printed.
    pub output: String,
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
            timed.runs.extend(row.seconds.value());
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
            let source = timed.row.seconds.source();
            if matches!(source, Some(Source::Native | Source::Counters)) {
                timed
                    .row
                    .seconds
                    .set_value(timed.seconds().or(timed.row.seconds.value()));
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
