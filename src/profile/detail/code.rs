//! What a part's code is like, beyond its counts: its shape, its calls and its instructions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mix::Mix;
use super::sparse::{is_default, sparse};

sparse! {
    /// What stands between an innermost loop and vector code.
    pub struct LoopShape {
        /// Branches whose two sides both stay in the loop.
        pub choices: u32,
        /// Ways out, beside the one that ends the loop.
        pub early_exits: u32,
        /// Branches to a call that was never made, such as the one that sets `errno`.
        pub guarded_calls: u32,
        /// Loops within it that never got to a second iteration.
        pub skipped_loops: u32,
        /// What iterations branched around, and vector code would have to execute.
        pub skipped: Mix,
        /// A load of one variable through a pointer, on one side of a branch. A compiler dare not
        /// move it out of the loop, since the pointer may be good only on that side.
        pub guarded_scalar: Events,
        /// Loads in each iteration whose address depends on data or on a branch.
        pub irregular_loads: u32,
        pub irregular_stores: u32,
        /// It stores through one pointer and loads through another.
        pub may_alias: bool,
        /// Its carried chain goes through one place in memory, and not along an array.
        pub has_fixed_recurrence: bool,
        /// Divides in each iteration by a value that an earlier one has divided by.
        pub repeated_divisors: u32,
    }
}

sparse! {
    /// Events that cost more than their instructions show: rates in bursts, times exact counts.
    pub struct Hazards {
        /// By a simulated predictor.
        pub mispredictions: Events,
        /// What the branch that is missed most must wait for, before the miss is found.
        pub condition: Chain,
        /// Multiplies and divides in blocks that had a subnormal operand or result.
        pub subnormals: Events,
        /// Stores to lines that another thread keeps writing.
        pub contended_stores: Events,
        /// Those of them whose bytes the other thread does not write.
        pub falsely_shared: u64,
        /// What most of them are to, if it has a symbol.
        pub contended_variable: Option<String>,
        /// Its distance from the start of the module, until it has been looked up.
        #[serde(skip)]
        pub contended_offset: u64,
    }
}

sparse! {
    /// How often something happened, and the instruction at which it did most often.
    pub struct Events {
        pub count: u64,
        /// An offset in the module.
        pub offset: u64,
        pub file: Option<String>,
        pub line: Option<u32>,
    }
}

sparse! {
    /// A call that is made often.
    pub struct Call {
        pub site: Events,
        pub callee: Option<String>,
        /// The offset of the callee, of its stub, or of the pointer to it.
        pub target: u64,
        /// The callee is in another module.
        pub is_imported: bool,
        /// The share of the calls that had the floating-point arguments of the one before.
        pub repeated: f64,
        /// The second floating-point argument, if it never changed.
        pub constant: Option<f64>,
    }
}

sparse! {
    pub struct Instruction {
        /// As objdump gives it.
        pub address: u64,
        pub text: String,
        pub line: Option<u32>,
        pub executions: u64,
        /// It is a link of the loop's `carried` chain, or of its `inner` one.
        pub in_carried: bool,
        pub in_inner: bool,
        pub mispredictions: u64,
    }
}

sparse! {
    /// Dependent instructions in one iteration.
    pub struct Chain {
        pub adds: u32,
        pub multiplies: u32,
        pub fmas: u32,
        /// Those of the FMAs that multiply the value, and do not merely add to it.
        pub scalings: u32,
        /// And square roots.
        pub divides: u32,
        pub loads: u32,
        /// Values that are stored and loaded again.
        pub reloads: u32,
        /// The usual latency of all others.
        pub other_cycles: u32,
    }
}
