//! A measurement with its error bar.

use crate::profile::{Figure, Level, Row, Source};

/// With a wider relative error than this, a figure is rough.
pub const ROUGH: f64 = 0.2;

/// A value that is not negative, and the range that holds the truth at 95%.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The most that can be said of a figure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Knowledge {
    About(f64),
    Below(f64),
    Above(f64),
    Nothing,
}

impl Interval {
    /// `error` is relative, as in a [`Figure`].
    pub fn new(value: f64, error: f64) -> Self {
        let error = error.abs().min(f64::MAX);
        Self {
            value,
            low: value * (1.0 - error).max(0.0),
            high: value * (1.0 + error),
        }
    }

    pub fn seconds(row: &Row) -> Option<Self> {
        Self::of(&row.seconds).filter(|it| it.value.is_finite() && it.value >= 0.0)
    }

    /// The time without tracing. That only slows a program, so a distorted time is an upper bound.
    pub fn own_seconds(row: &Row) -> Option<Self> {
        let seconds = Self::seconds(row)?;
        let low = if row.distorted { 0.0 } else { seconds.low };
        Some(Self { low, ..seconds })
    }

    pub fn flops(row: &Row) -> Option<Self> {
        Self::of(&row.flops.map(|flops| flops as f64))
    }

    /// An `estimated` count misses traffic, so it is only a lower limit.
    pub fn bytes(row: &Row, level: Level) -> Option<Self> {
        let mut bytes = Self::of(&row.traffic(level).map(|bytes| bytes as f64))?;
        if row.traffic(level).is_from(Source::Estimated) {
            bytes.high = f64::INFINITY;
        }
        Some(bytes)
    }

    fn of(figure: &Figure<f64>) -> Option<Self> {
        Some(Self::new(figure.value()?, figure.error().unwrap_or(0.0)))
    }

    pub fn knowledge(self) -> Knowledge {
        match (self.low > 0.0 || self.value == 0.0, self.high.is_finite()) {
            (true, true) => Knowledge::About(self.value),
            (false, true) => Knowledge::Below(self.high),
            (true, false) if self.low.is_finite() => Knowledge::Above(self.low),
            _ => Knowledge::Nothing,
        }
    }

    /// The value, unless the error is so wide that it gives only a bound.
    pub fn estimate(self) -> Option<f64> {
        match self.knowledge() {
            Knowledge::About(value) => Some(value),
            _ => None,
        }
    }

    /// The value, if the truth is near it or above it.
    pub fn at_least(self) -> Option<f64> {
        matches!(self.knowledge(), Knowledge::About(_) | Knowledge::Above(_)).then_some(self.value)
    }

    /// The longer side of the error bar, relative to the value.
    pub fn error(self) -> f64 {
        if self.value == 0.0 {
            return 0.0;
        }
        (self.high - self.value).max(self.value - self.low) / self.value
    }

    pub fn divided_by(self, divisor: f64) -> Self {
        Self {
            value: self.value / divisor,
            low: self.low / divisor,
            high: self.high / divisor,
        }
    }

    /// The quotient, with both errors at their worst; `None` if `other` is 0.
    pub fn over(self, other: Self) -> Option<Self> {
        let value = self.value / other.value;
        value.is_finite().then(|| Self {
            value,
            low: self.low / other.high,
            high: if self.high == 0.0 {
                0.0
            } else {
                self.high / other.low
            },
        })
    }
}
