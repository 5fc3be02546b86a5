//! Amdahl's and Gustafson's laws.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// For `n` threads, a serial fraction `s` and an overhead `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// The time is `s + (1 - s) / n`.
    Amdahl,
    /// Amdahl's time, plus `c (n - 1)`.
    AmdahlLinear,
    /// Amdahl's time, plus `c ln n`.
    AmdahlLog,
    /// The problem grows with `n`, and the work done in a given time is `s + (1 - s) n`.
    Gustafson,
}

impl Shape {
    /// What `s`, `1 - s` and `c` are multiplied by.
    pub(super) fn terms(self, threads: f64) -> [f64; 3] {
        match self {
            Self::Amdahl => [1.0, 1.0 / threads, 0.0],
            Self::AmdahlLinear => [1.0, 1.0 / threads, threads - 1.0],
            Self::AmdahlLog => [1.0, 1.0 / threads, threads.ln()],
            Self::Gustafson => [1.0, threads, 0.0],
        }
    }

    /// With the time on one thread, which is fitted too.
    pub(super) fn unknowns(self) -> usize {
        match self {
            Self::Amdahl | Self::Gustafson => 2,
            Self::AmdahlLinear | Self::AmdahlLog => 3,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Law {
    pub shape: Shape,
    pub serial: f64,
    /// As a share of the time on one thread.
    pub overhead: f64,
}

impl Law {
    /// Over one thread. Gustafson's is the scaled speed-up.
    pub fn speedup(&self, threads: f64) -> f64 {
        let [serial, parallel, overhead] = self.shape.terms(threads);
        let sum = self.serial * serial + (1.0 - self.serial) * parallel + self.overhead * overhead;
        match self.shape {
            Shape::Gustafson => sum,
            _ => 1.0 / sum,
        }
    }

    /// The thread count with the most speed-up. Without overhead it is infinite.
    pub fn peak(&self) -> f64 {
        let ratio = (1.0 - self.serial) / self.overhead;
        // All serial and no overhead gives NaN, which `max` passes over.
        match self.shape {
            Shape::AmdahlLinear => ratio.sqrt().max(1.0),
            _ => ratio.max(1.0),
        }
    }

    /// The thread count at which efficiency is half of that at `base`; infinite if there is none.
    pub fn half_efficiency(&self, base: f64) -> f64 {
        let efficiency = |threads: f64| self.speedup(threads) / threads;
        let is_efficient = |threads: f64| efficiency(threads) >= efficiency(base) / 2.0;
        let (mut low, mut high) = (base, 1e9_f64);
        if is_efficient(high) {
            return f64::INFINITY;
        }
        for _ in 0..40 {
            match (low * high).sqrt() {
                middle if is_efficient(middle) => low = middle,
                middle => high = middle,
            }
        }
        high
    }
}

/// The serial fraction that alone explains `speedup` from `base` threads to `threads`. From one
/// thread, Amdahl's is the Karp-Flatt metric. Below 0, the speed-up is superlinear.
pub fn serial_fraction(shape: Shape, base: f64, threads: f64, speedup: f64) -> Option<f64> {
    let (from, to) = (shape.terms(base)[1], shape.terms(threads)[1]);
    let ratio = match shape {
        Shape::Gustafson => speedup,
        _ => 1.0 / speedup,
    };
    let fraction = (to - ratio * from) / (ratio * (1.0 - from) - (1.0 - to));
    // Beyond a pole of this formula, its sign would say the opposite of what happened.
    let is_superlinear = speedup > threads / base;
    (fraction.is_finite() && (fraction < 0.0) == is_superlinear).then_some(fraction + 0.0)
}
