//! What a reference kernel says of itself, to be set beside what was measured.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelRun {
    pub name: String,
    pub size: u64,
    pub working_set_bytes: u64,
    /// The caches were emptied before each repeat.
    pub cold: bool,
    pub declared: Vec<Declaration>,
}

/// The figures are for all of a region's repeats together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Declaration {
    /// The region's id.
    pub region: String,
    pub variant: String,
    /// As `--set` takes them.
    pub parameters: BTreeMap<String, String>,
    pub repeats: u64,
    pub flops: u64,
    /// Compulsory DRAM traffic, with write-allocates, if each repeat starts with no data cached.
    pub bytes: u64,
    /// The machine's bandwidth pattern with the nearest mix of reads and writes.
    pub pattern: String,
}
