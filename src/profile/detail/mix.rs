//! Counts of instructions, by kind.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sparse::{is_default, sparse};

sparse! {
    /// Executed instructions.
    pub struct Mix {
        pub instructions: u64,
        pub arithmetic: Vec<Arithmetic>,
        /// By size in bytes. Each lane of a gather or scatter is one access.
        pub loads: BTreeMap<u32, u64>,
        pub stores: BTreeMap<u32, u64>,
        /// The loads and stores that were of the stack.
        pub stack_accesses: u64,
        pub branches: u64,
        /// Branches that the processor issues together with the instruction before.
        pub fused_branches: u64,
        /// Calls and returns.
        pub calls: u64,
        /// Adds that take the result of a multiply.
        pub unfused_pairs: u64,
        pub shuffles: u64,
        /// Logic, blends and compares in vector registers.
        pub vector_logic: u64,
        pub gathered_lanes: u64,
        pub masked_stores: u64,
        pub atomics: u64,
        pub integer_vectors: u64,
        pub integer_divides: u64,
        /// String instructions, such as `rep movsb`. Each counts as one access.
        pub strings: u64,
        pub prefetches: u64,
        pub pauses: u64,
    }
}

sparse! {
    /// Floating-point instructions of one kind, named as in a row's `flops_by_` maps.
    pub struct Arithmetic {
        pub operation: String,
        pub precision: String,
        pub width: String,
        pub instructions: u64,
    }
}
