//! The figures of one region, function or loop, or of the whole program.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A figure that was not measured is `None`, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub id: String,
    pub name: String,
    /// The source file of a function or loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The executable or library that holds a function or loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// For a loop, how often it was entered.
    pub calls: Option<u64>,
    /// A loop's iterations, over all its calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u64>,
    /// How many threads worked in the row at once.
    pub threads: Option<u32>,
    pub seconds: Option<f64>,
    pub cpu_seconds: Option<f64>,
    pub system_seconds: Option<f64>,
    /// The part of `seconds` that markers took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marker_seconds: Option<f64>,
    /// `seconds` includes the slowdown of tracing, so no rate follows from it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub distorted: bool,
    pub flops: Option<u64>,
    /// Keys: `f64`, `f32`, `f16`, `bf16`, `x87`.
    pub flops_by_precision: BTreeMap<String, u64>,
    /// Keys: `scalar`, `64`, `128`, `256`, `512`, `tile`.
    pub flops_by_width: BTreeMap<String, u64>,
    /// Keys: `add`, `multiply`, `fma`, `divide`, `sqrt`, `minmax`, `estimate`, `dot`,
    /// `transcendental`.
    pub flops_by_operation: BTreeMap<String, u64>,
    pub instructions: Option<u64>,
    pub load_bytes: Option<u64>,
    pub store_bytes: Option<u64>,
    /// Keyed by [`Level::name`]. A level that the machine lacks has no key.
    pub bytes: BTreeMap<String, Option<u64>>,
    /// Keyed by `seconds`, `flops` or a level's name, as `error` is.
    pub source: BTreeMap<String, Source>,
    /// Relative, at 95%. At 1 or more the figure is only known to be below `1 + error` times its
    /// value. An exact figure has no key.
    pub error: BTreeMap<String, f64>,
}

impl Row {
    pub fn bytes_at(&self, level: Level) -> Option<u64> {
        self.bytes.get(level.name()).copied().flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    L1,
    L2,
    L3,
    Dram,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::L1, Self::L2, Self::L3, Self::Dram];

    pub fn name(self) -> &'static str {
        match self {
            Self::L1 => "L1",
            Self::L2 => "L2",
            Self::L3 => "L3",
            Self::Dram => "DRAM",
        }
    }
}

/// How a figure was obtained.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Native,
    Sampled,
    Counters,
    Estimated,
    Instrumented,
    Simulated,
    /// Written by a later version.
    #[serde(untagged)]
    Other(String),
}
