//! A part of a row as plain amounts, which a fix can change.

mod arithmetic;
pub mod chain;
mod changes;
mod recorded;
mod traffic;

use crate::profile::Level;
use crate::profile::detail::{Chain, Placement};
pub use arithmetic::{Arithmetic, Operation};
pub use traffic::Traffic;

pub const LINE_BYTES: f64 = 64.0;

#[derive(Clone, Debug, Default)]
pub struct Work {
    pub arithmetic: Vec<Arithmetic>,
    /// Sizes and counts.
    pub loads: Vec<(u32, f64)>,
    pub stores: Vec<(u32, f64)>,
    pub stack_accesses: f64,
    /// Instructions, of which a compare and its branch are one.
    pub issued: f64,
    pub branches: f64,
    pub calls: f64,
    pub shuffles: f64,
    pub integer_divides: f64,
    pub strings: f64,
    pub prefetches: f64,
    pub vector_logic: f64,
    pub gathered_lanes: f64,
    pub masked_stores: f64,
    pub atomics: f64,
    pub mispredictions: f64,
    /// What a mispredicted branch waits for.
    pub condition: Chain,
    pub subnormals: f64,
    pub contended_stores: f64,
    /// The instructions of other code that run in between its own.
    pub interleaved: f64,
    /// 0 unless it is an innermost loop.
    pub iterations: f64,
    pub entries: Option<f64>,
    pub carried: Chain,
    pub inner: Chain,
    pub indirect: bool,
    /// 0 if it is unknown.
    pub streams: u32,
    /// Nearest first.
    pub traffic: Vec<Traffic>,
    /// `traffic` is all that there was.
    pub has_all_traffic: bool,
    pub line_use: f64,
    pub stride: Option<u64>,
    pub placement: Option<Placement>,
}

impl Work {
    pub fn count(&self, operation: Operation) -> f64 {
        let chosen = self
            .arithmetic
            .iter()
            .filter(|it| it.operation == operation);
        chosen.map(|it| it.count).sum()
    }

    pub fn arithmetic_count(&self) -> f64 {
        self.arithmetic.iter().map(|it| it.count).sum()
    }

    /// Of its multiplies and divides.
    pub fn subnormal_share(&self) -> f64 {
        let products = [Operation::Multiply, Operation::Fma, Operation::Divide];
        (self.subnormals
            / products
                .map(|it| self.count(it))
                .iter()
                .sum::<f64>()
                .max(1.0))
        .min(1.0)
    }

    /// The instructions in an iteration. Code that is no innermost loop is taken to be long.
    pub fn body(&self) -> f64 {
        self.issued.max(1.0) / self.iterations
    }

    pub fn has_calls(&self) -> bool {
        self.calls > 0.1 * self.iterations
    }

    /// The iterations for each entry.
    pub fn trips(&self) -> f64 {
        self.entries
            .map_or(f64::INFINITY, |it| self.iterations / it)
    }

    pub fn flops(&self) -> f64 {
        self.arithmetic.iter().map(Arithmetic::flops).sum()
    }

    /// The kind of instruction that it executes most.
    pub fn usual_arithmetic(&self) -> Option<&Arithmetic> {
        self.arithmetic
            .iter()
            .max_by(|a, b| a.count.total_cmp(&b.count))
    }

    /// `scalar code`, `256-bit vectors`
    pub fn width(&self) -> String {
        match self.usual_arithmetic() {
            Some(usual) if usual.lanes() > 1.0 => format!("{}-bit vectors", 8 * usual.bytes),
            _ => "scalar code".into(),
        }
    }

    /// Arithmetic, and accesses to data. Some are one instruction.
    pub fn essential(&self) -> f64 {
        let to_data = (self.accesses() - self.stack_accesses).max(0.0);
        (self.arithmetic_count() + to_data).min(self.issued)
    }

    /// Code that is not optimised keeps every variable on the stack.
    pub fn lives_on_stack(&self) -> bool {
        self.stack_accesses >= (3.0 * self.iterations).max(0.5 * self.accesses())
    }

    pub fn accesses(&self) -> f64 {
        self.loads.iter().chain(&self.stores).map(|it| it.1).sum()
    }

    pub fn l1_bytes(&self) -> f64 {
        bytes_of(&self.loads) + bytes_of(&self.stores)
    }

    pub fn at(&self, level: Level) -> Option<&Traffic> {
        self.traffic.iter().find(|it| it.level == level)
    }

    /// Some `amount` of the traffic at a level, or 0 if there is none.
    pub fn amount_at(&self, level: Level, amount: impl Fn(&Traffic) -> f64) -> f64 {
        self.at(level).map_or(0.0, amount)
    }

    /// The bytes that no hardware prefetcher sees coming, as it stops at the edge of a page.
    pub fn unprefetched(&self, traffic: &Traffic) -> f64 {
        const LONGEST_FOLLOWED_STRIDE: u64 = 2048;
        let is_far = self.stride.is_some_and(|it| it > LONGEST_FOLLOWED_STRIDE);
        traffic.scattered + if is_far { traffic.strided } else { 0.0 }
    }

    /// Where it is unknown, the usual small pages are assumed.
    pub fn small_page_share(&self) -> f64 {
        self.placement
            .as_ref()
            .map_or(1.0, |it| (1.0 - it.huge_pages).clamp(0.0, 1.0))
    }
}

fn bytes_of(accesses: &[(u32, f64)]) -> f64 {
    accesses
        .iter()
        .map(|&(bytes, count)| f64::from(bytes) * count)
        .sum()
}
