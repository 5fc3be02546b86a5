//! What every kind of study says of a point.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::spread::Quartiles;
use crate::model::{Interval, judge};
use crate::profile::Machine;
use crate::tools::study::Timed;

/// A region at one point.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Summary {
    pub seconds: Option<Quartiles>,
    pub gflops: Option<f64>,
    pub bound: Option<&'static str>,
}

impl Summary {
    pub(super) fn of(timed: &Timed, machine: &Machine) -> Self {
        let verdict = judge(&timed.row, machine);
        Self {
            seconds: timed.quartiles(),
            gflops: verdict.gflops.and_then(Interval::estimate),
            bound: verdict.bound().map(|bound| bound.name()),
        }
    }
}

/// The FLOPs of `timed` over those of `base`, if both did some.
pub(super) fn work_ratio(timed: &Timed, base: &Timed) -> Option<f64> {
    let flops = |timed: &Timed| Some(timed.row.flops.value().filter(|&flops| flops > 0)? as f64);
    Some(flops(timed)? / flops(base)?)
}
