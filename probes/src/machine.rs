//! A machine as it is saved in profiles and machine files.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<String>,
    /// When the roofs were measured, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_at: Option<u64>,
    pub compute: Vec<ComputeRoof>,
    pub bandwidth: Vec<BandwidthRoof>,
    /// Data caches, nearest to the core first.
    #[serde(default)]
    pub caches: Vec<Cache>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComputeRoof {
    pub name: String,
    /// `f64`, `f32`, `f16` or `bf16`.
    pub precision: String,
    pub threads: u32,
    pub gflops: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BandwidthRoof {
    /// `L1`, `L2`, `L3` or `DRAM`.
    pub level: String,
    pub pattern: String,
    pub threads: u32,
    pub gbytes_per_s: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    pub level: u8,
    /// The size of one instance.
    pub bytes: u64,
    pub ways: u32,
    pub line_bytes: u32,
    /// How many instances the usable CPUs have between them.
    pub instances: u32,
    /// Filled by evictions from the level before, so that their capacities add up.
    #[serde(default)]
    pub victim: bool,
}
