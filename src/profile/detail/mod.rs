//! What a row's code executed and how it used memory: the evidence for its own ceilings.

mod code;
mod mix;
mod role;
mod sparse;
mod sums;

use std::collections::BTreeMap;

pub use code::{Call, Chain, Events, Hazards, Instruction, LoopShape};
pub use mix::{Arithmetic, Mix};
pub use role::Role;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sparse::{is_default, sparse};

use super::Source;

sparse! {
    pub struct Detail {
        /// The loops and other code that take the row's time, longest first.
        pub parts: Vec<Part>,
        pub team: Option<Team>,
        /// Summed over threads: ready to run, but with no CPU.
        pub starved_seconds: f64,
        /// Of the whole run: how many of its CPUs other work kept busy, if that was notable.
        pub taken_cpus: f64,
        pub page_faults: Option<u64>,
        pub system_calls: Option<u64>,
    }
}

sparse! {
    /// Threads that shared a row's work.
    pub struct Team {
        pub threads: u32,
        /// The busiest thread's work over the mean: 1 if even.
        pub busiest_over_mean: f64,
    }
}

sparse! {
    /// A loop without its inner loops, or the code of a function that is in no loop.
    pub struct Part {
        pub name: String,
        pub file: Option<String>,
        pub line: Option<u32>,
        pub module: Option<String>,
        /// Of its first instruction in the module.
        pub offset: Option<u64>,
        /// The `offset` of the part around a loop.
        pub outer: Option<u64>,
        /// The offset of its function.
        pub function: Option<u64>,
        /// The compiler and its flags, as the debug information has them.
        pub compiler: Option<String>,
        /// From samples.
        pub cpu_seconds: Option<f64>,
        pub mix: Mix,
        /// `sampled` if the mix is that of the decoded code, scaled to the FLOPs that samples found in
        /// it. Otherwise it is exact.
        pub source: Option<Source>,
        /// Of the counts in a sampled mix: relative, at 95%.
        pub error: Option<f64>,
        /// No FLOPs told how often the code ran, so the mix is that of one pass through it.
        pub is_one_pass: bool,
        /// Only an innermost loop has one.
        pub recurrence: Option<Recurrence>,
        pub memory: Option<Memory>,
        pub hazards: Hazards,
        pub calls: Vec<Call>,
        /// Only in a function's own row, for the parts that take most of its time.
        pub listing: Vec<Instruction>,
    }
}

sparse! {
    /// How a loop's instructions wait for each other.
    pub struct Recurrence {
        pub iterations: u64,
        pub entries: Option<u64>,
        /// The longest chain from one iteration to the next.
        pub carried: Chain,
        /// The longest chain within an iteration.
        pub inner: Chain,
        /// Some address is read from an array.
        pub indirect: bool,
        /// The separate places in memory that it moves along.
        pub streams: u32,
        pub shape: Option<LoopShape>,
    }
}

sparse! {
    /// A part's traffic beyond L1, from the cache model.
    pub struct Memory {
        /// Keyed as a row's `bytes`.
        pub levels: BTreeMap<String, Flow>,
        /// The share of each line fetched into L1 that was used.
        pub line_use: Option<f64>,
        /// In bytes, if some accesses skip lines at a fixed distance.
        pub stride: Option<u64>,
        pub placement: Option<Placement>,
        /// The other loop that fetches most of the `shared` lines, and how many bytes they are.
        pub partner: Events,
    }
}

sparse! {
    /// The bytes at one level. The other fields are parts of `bytes`, and may overlap.
    pub struct Flow {
        pub bytes: u64,
        /// Write-backs and streaming stores.
        pub written: u64,
        pub streamed: u64,
        /// Fetched only to be stored to.
        pub allocated: u64,
        /// Moved by accesses that skip lines at a fixed distance.
        pub strided: u64,
        /// Moved by accesses in no order.
        pub scattered: u64,
        /// Moved again within one pass over the data, because the cache is too small.
        pub capacity: u64,
        /// Moved again because the lines compete for a few of the cache's sets.
        pub conflict: u64,
        /// Fetched after another loop had them.
        pub shared: u64,
        /// The part of `shared` that the other loop wrote.
        pub produced: u64,
        /// Fetched from the cache of another core, which had written it. Only beyond L2.
        pub from_other_cores: u64,
    }
}

sparse! {
    /// Where the memory was that a part fetched.
    pub struct Placement {
        /// The share of it in huge pages.
        pub huge_pages: f64,
        /// The share on each NUMA node, if the machine has several.
        pub pages_by_node: BTreeMap<u32, f64>,
        /// The share of the running threads on each.
        pub threads_by_node: BTreeMap<u32, f64>,
    }
}
