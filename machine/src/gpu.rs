//! What a machine file says of a GPU, besides its roofs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gpu {
    /// Such as `8.0`.
    pub compute_capability: String,
    pub multiprocessors: u32,
    /// How many threads all of them hold at once.
    pub resident_threads: u32,
    /// The caches that they share, nearest first, and then the device's memory.
    pub levels: Vec<MemoryLevel>,
    /// Of an empty kernel, in a run of such launches.
    pub launch_seconds: f64,
    pub sparse_model: SparseModel,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryLevel {
    /// The `level` of its bandwidth roofs.
    pub name: String,
    pub bytes: u64,
}

/// The calibration from which `rprof spmv --gpu` predicts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SparseModel {
    /// Of the kernels and the model. Prices of another version predict nothing.
    pub version: u32,
    /// The median relative error on its own samples.
    pub error: f64,
    pub kernels: Vec<SparseKernel>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SparseKernel {
    pub format: String,
    /// How many threads share a row.
    pub group: u32,
    /// The size of thread block that was fastest.
    pub block_threads: u32,
    /// Seconds for each cause of time, and `overlap`, which has no unit.
    pub prices: BTreeMap<String, f64>,
}
