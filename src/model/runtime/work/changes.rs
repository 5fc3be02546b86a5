//! Changes to a part's work that several fixes make.

use super::{Arithmetic, Work};

impl Work {
    /// Takes in a `share` of the instructions of other code.
    pub fn add(&mut self, other: &Self, share: f64) {
        for kind in &other.arithmetic {
            self.add_kind(*kind, kind.count * share);
        }
        let scaled = |&(bytes, count): &(u32, f64)| (bytes, count * share);
        self.loads.extend(other.loads.iter().map(scaled));
        self.stores.extend(other.stores.iter().map(scaled));
        self.stack_accesses += share * other.stack_accesses;
        self.issued += share * other.issued;
        self.branches += share * other.branches;
        self.shuffles += share * other.shuffles;
        self.vector_logic += share * other.vector_logic;
        self.integer_divides += share * other.integer_divides;
        self.mispredictions += share * other.mispredictions;
    }

    /// In scalar double precision.
    pub fn add_arithmetic(&mut self, operation: &str, count: f64) {
        if let Some(kind) = Arithmetic::new(operation, "f64", "scalar", count) {
            self.add_kind(kind, count);
            self.issued += count;
        }
    }

    fn add_kind(&mut self, kind: Arithmetic, count: f64) {
        self.arithmetic.push(Arithmetic { count, ..kind });
    }

    /// With no variable on the stack.
    pub fn in_registers(&self) -> Self {
        let mut after = self.clone();
        let kept = (1.0 - self.stack_accesses / self.accesses().max(1.0)).max(0.0);
        (after.loads.iter_mut().chain(&mut after.stores)).for_each(|it| it.1 *= kept);
        after.issued = (self.issued - self.stack_accesses).max(self.essential());
        after.stack_accesses = 0.0;
        if self.stack_accesses >= 2.0 * self.iterations {
            (after.carried.reloads, after.inner.reloads) = (0, 0);
        }
        after
    }
}
