//! A machine as it is saved in profiles and machine files.
//!
//! Only `compute` and `bandwidth` are required, so that a machine can be typed by hand.
//!
//! This crate is internal to rprof: its API may change in any release.

mod gpu;
mod lookup;

pub use gpu::{Gpu, MemoryLevel, SparseKernel, SparseModel};
pub use lookup::roof_at;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    /// The name of the processor, which may be a GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<String>,
    /// Set if the roofs are a GPU's. They are then of the whole device, with `threads` of 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<Gpu>,
    /// When the roofs were measured, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_at: Option<u64>,
    /// Roofs and in-core ceilings: the highest for a precision and thread count is the roof.
    pub compute: Vec<ComputeRoof>,
    /// The highest for a level and thread count is the roof.
    pub bandwidth: Vec<BandwidthRoof>,
    /// Data caches, nearest to the core first.
    #[serde(default)]
    pub caches: Vec<Cache>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clocks: Vec<Clock>,
    /// Instructions a cycle on one core.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue_width: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<InstructionTiming>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub penalties: Vec<Penalty>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bandwidth_ceilings: Vec<BandwidthCeiling>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub latencies: Vec<Latency>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub size_sweep: Vec<SizePoint>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub intensity_sweep: Vec<IntensityPoint>,
    /// What limits how far these figures can be trusted.
    #[serde(rename = "caveats", default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComputeRoof {
    /// An instruction set and a mix, such as `avx2 fma` or `scalar chain`.
    pub name: String,
    /// `f64`, `f32`, `f16` or `bf16`.
    pub precision: String,
    pub threads: u32,
    pub gflops: f64,
    /// Clock x lanes x units x FLOPs an operation x cores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub theoretical_gflops: Option<f64>,
    /// How far the best of a typical fifth of the repeats fell below the best of all, as a share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<f64>,
    /// Set when only one kind of core of a hybrid CPU was used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core_type: Option<String>,
}

impl ComputeRoof {
    /// Such as `avx2`.
    pub fn isa(&self) -> &str {
        self.name.split(' ').next().unwrap_or_default()
    }

    /// Such as `fma`. A roof that was typed by hand may have none.
    pub fn mix(&self) -> Option<&str> {
        Some(self.name.split_once(' ')?.1)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BandwidthRoof {
    /// `L1`, `L2`, `L3` or `DRAM`.
    pub level: String,
    /// `load`, `store`, `copy`, `update` or `triad`; `-nt` marks streaming stores, and `-line`
    /// one access a cache line.
    pub pattern: String,
    pub threads: u32,
    pub gbytes_per_s: f64,
    /// The same run as STREAM counts it, without write-allocates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream_gbytes_per_s: Option<f64>,
    /// Over all threads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_set_bytes: Option<u64>,
    /// As [`ComputeRoof::spread`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core_type: Option<String>,
    /// The working set could not be kept clear of the level before, so this may be too high.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub doubtful: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Where the size sweep leaves this level's plateau, if it has a clear one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_bytes: Option<u64>,
    /// What the OS said, if the sweep corrected `bytes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claimed_bytes: Option<u64>,
}

/// What the probes ran on. Counts are of the CPUs that they used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Conditions {
    /// The roofs, and only the ceilings of one thread that predictions need.
    pub quick: bool,
    pub seconds: f64,
    /// In the kernel's list format, such as `0-3,8`.
    pub cpus: String,
    pub sockets: u32,
    pub numa_nodes: u32,
    pub cores: u32,
    pub threads: u32,
    /// Whether the kernel gave the working sets huge pages.
    pub huge_pages: bool,
    /// The share of those CPUs' time that other work took.
    pub other_load: f64,
}

/// The core frequency, from a chain of dependent additions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clock {
    /// The instruction set whose arithmetic ran beside the chain.
    pub load: String,
    pub threads: u32,
    pub ghz: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InstructionTiming {
    /// `scalar`, `sse`, `avx`, `avx2` or `avx512`.
    pub isa: String,
    /// `add`, `multiply`, `fma`, `divide`, `sqrt`, `load` or `store`.
    pub operation: String,
    pub precision: String,
    pub latency_cycles: Option<f64>,
    /// Independent instructions a cycle on one core.
    pub per_cycle: f64,
}

/// The cycles from one event to the next, in a loop that has nothing else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Penalty {
    /// `misprediction`, `reload`, `integer reload`, `subnormal`, `subnormal chain`,
    /// `integer divide`, `gathered lane`, `masked store`, `atomic`, `contended atomic`,
    /// `contended store`, `conflict load`, `conflict update` or `page walk`.
    pub event: String,
    pub cycles: f64,
}

/// A bandwidth under a handicap. Bytes beyond L1 are whole lines, however little of each is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BandwidthCeiling {
    pub level: String,
    pub pattern: String,
    /// Such as `8-byte accesses`, `no prefetch`, `stride 256`, `random` or `small pages`.
    pub condition: String,
    pub threads: u32,
    pub gbytes_per_s: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<f64>,
    /// How many times longer the median repeat took than the best. A long loop gets the median.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typical_slowdown: Option<f64>,
}

/// The time of one load that depends on the one before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Latency {
    pub level: String,
    /// `small pages` or `remote node`; otherwise local memory, in huge pages if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    pub nanoseconds: f64,
    pub cycles: f64,
}

/// One thread's load bandwidth over a working set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SizePoint {
    pub bytes: u64,
    pub gbytes_per_s: f64,
}

/// A point of the empirical roofline, in double precision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntensityPoint {
    pub threads: u32,
    /// FLOPs a byte of DRAM traffic.
    pub intensity: f64,
    pub gflops: f64,
}

/// Something that limits how far a profile or a machine's roofs can be trusted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    pub kind: String,
    pub message: String,
}

impl Warning {
    /// The kind that says that other work shared the CPUs.
    pub const MACHINE_BUSY: &str = "machine-busy";

    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            message: message.into(),
        }
    }
}
