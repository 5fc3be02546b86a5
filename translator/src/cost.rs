//! What a stretch of code does each time that it runs.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Precision {
    F64,
    F32,
    F16,
    Bf16,
    X87,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    Scalar,
    Bits(u16),
    Tile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Add,
    Multiply,
    Fma,
    Divide,
    Sqrt,
    MinMax,
    /// A reciprocal or reciprocal square root, to a few bits.
    Estimate,
    /// A dot product, complex product or matrix product.
    Dot,
    Transcendental,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FlopKind {
    pub precision: Precision,
    pub width: Width,
    pub operation: Operation,
}

/// What translated code spends its extra time on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Overhead {
    /// Of counters, other than those of unrolled loops.
    pub increments: i64,
    /// Comparisons of an indirect branch's target with a usual one.
    pub guards: i64,
    /// Of a target in the dispatch table.
    pub look_ups: i64,
    /// Parts of writable code that were compared with their translation.
    pub checks: i64,
    /// Lost to fetching and predicting code that is longer than the program's own.
    pub fetch_cycles: i64,
    /// For a translation. Their own time is known, but not what they leave behind.
    pub waits: i64,
    /// Groups of accesses that had their own code to trace them.
    pub probes: i64,
}

impl Overhead {
    pub fn add(&mut self, other: Self, times: i64) {
        let add = |sum: &mut i64, each: i64| *sum = sum.wrapping_add(each.wrapping_mul(times));
        add(&mut self.increments, other.increments);
        add(&mut self.guards, other.guards);
        add(&mut self.look_ups, other.look_ups);
        add(&mut self.checks, other.checks);
        add(&mut self.fetch_cycles, other.fetch_cycles);
        add(&mut self.waits, other.waits);
        add(&mut self.probes, other.probes);
    }
}

/// Fields are signed because the part of a block that a signal cut off is counted negatively.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cost {
    pub instructions: i64,
    /// With calls and returns.
    pub branches: i64,
    pub load_bytes: i64,
    pub store_bytes: i64,
    /// The sizes of the memory operands that a trace shows, a masked one in full.
    pub operand_bytes: i64,
    pub overhead: Overhead,
    pub system_calls: i64,
    /// Instructions in blocks that wait with `pause`.
    pub spinning: i64,
    /// Matrix instructions, whose figures take every tile to be full.
    pub tile_instructions: i64,
    pub flops: Vec<(FlopKind, i64)>,
}

impl Cost {
    /// Arithmetic wraps, since the target can write anything to its counters.
    pub fn add(&mut self, other: &Cost, times: i64) {
        let add = |sum: &mut i64, each: i64| *sum = sum.wrapping_add(each.wrapping_mul(times));
        add(&mut self.instructions, other.instructions);
        add(&mut self.branches, other.branches);
        add(&mut self.load_bytes, other.load_bytes);
        add(&mut self.store_bytes, other.store_bytes);
        add(&mut self.operand_bytes, other.operand_bytes);
        self.overhead.add(other.overhead, times);
        add(&mut self.system_calls, other.system_calls);
        add(&mut self.spinning, other.spinning);
        add(&mut self.tile_instructions, other.tile_instructions);
        for &(kind, each) in &other.flops {
            match self.flops.iter_mut().find(|(known, _)| *known == kind) {
                Some((_, sum)) => add(sum, each),
                None => self.flops.push((kind, each.wrapping_mul(times))),
            }
        }
    }

    pub fn total_flops(&self) -> i64 {
        self.flops
            .iter()
            .fold(0, |sum, (_, flops)| sum.wrapping_add(*flops))
    }

    pub fn bytes(&self) -> i64 {
        self.load_bytes.wrapping_add(self.store_bytes)
    }
}
