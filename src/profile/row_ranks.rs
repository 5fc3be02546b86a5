//! How a row's figures are spread over the ranks of a job.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a row's figures are spread over the ranks that entered it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RowRanks {
    /// How many ranks entered the row.
    pub count: u32,
    pub seconds: Option<Spread>,
    pub flops: Option<Spread>,
    /// The ranks' summed CPU time over their summed time in the row, where `seconds` is from another run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_per_second: Option<f64>,
    /// For the total and the regions of a job of up to 256 ranks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub each: Vec<RankRow>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// By how much `max` exceeds `mean`, as a share of `mean`.
    pub imbalance: f64,
    pub min_rank: u32,
    pub max_rank: u32,
    /// The relative error of `mean` or of `max`, whichever is larger.
    pub error: f64,
}

/// One rank's part of a row. The fields mean what they do in a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RankRow {
    pub rank: u32,
    pub calls: Option<u64>,
    pub threads: Option<u32>,
    pub seconds: Option<f64>,
    pub cpu_seconds: Option<f64>,
    pub flops: Option<u64>,
    pub bytes: BTreeMap<String, Option<u64>>,
    pub error: BTreeMap<String, f64>,
}
