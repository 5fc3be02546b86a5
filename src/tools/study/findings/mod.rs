//! What follows from a study's points. Every function here is pure.

mod ranking;
mod scaling;
mod summary;
mod sweep;

pub use ranking::{Candidate, Ranking};
pub use scaling::{Scaling, Step};
use schemars::JsonSchema;
use serde::Serialize;
pub use summary::Summary;
pub use sweep::{Outgrown, Sweep};

use super::{Kind, Study};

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
