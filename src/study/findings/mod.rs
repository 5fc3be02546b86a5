//! What follows from a study's points. Every function here is pure.

mod ranking;
mod scaling;
mod sweep;

pub use ranking::{Candidate, Ranking};
pub use scaling::{Scaling, Step};
use schemars::JsonSchema;
use serde::Serialize;
pub use sweep::{Outgrown, Sweep};

use super::{Kind, Study, Timed};
use crate::model::spread::Quartiles;
use crate::model::{Interval, judge};
use crate::profile::Machine;

/// A study with its analysis, as a finished one is saved. Readers work the analysis out anew.
#[derive(Serialize, JsonSchema)]
pub struct Analysed<'a> {
    #[serde(flatten)]
    study: &'a Study,
    analysis: Findings,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Findings {
    Tune(Ranking),
    Scale { regions: Vec<Scaling> },
    Sweep { regions: Vec<Sweep> },
}

impl<'a> Analysed<'a> {
    pub fn new(study: &'a Study) -> Self {
        let tracks = study.tracks();
        let analysis = match study.kind {
            Kind::Tune => Findings::Tune(Ranking::of(study)),
            Kind::Scale => Findings::Scale {
                regions: tracks.iter().map(|it| Scaling::of(it, study)).collect(),
            },
            Kind::Sweep => Findings::Sweep {
                regions: tracks.iter().map(|it| Sweep::of(it, study)).collect(),
            },
        };
        Self { study, analysis }
    }
}

/// A region at one point.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub seconds: Option<Quartiles>,
    pub gflops: Option<f64>,
    pub bound: Option<&'static str>,
}

impl Summary {
    fn of(timed: &Timed, machine: &Machine) -> Self {
        let verdict = judge(&timed.row, machine);
        Self {
            seconds: timed.quartiles(),
            gflops: verdict.gflops.and_then(Interval::estimate),
            bound: verdict.bound().map(|bound| bound.name()),
        }
    }
}

/// The FLOPs of `timed` over those of `base`, if both did some.
fn work_ratio(timed: &Timed, base: &Timed) -> Option<f64> {
    let flops = |timed: &Timed| Some(timed.row.flops.value().filter(|&flops| flops > 0)? as f64);
    Some(flops(timed)? / flops(base)?)
}
