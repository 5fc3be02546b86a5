//! How one figure differs between two runs.

use serde::Serialize;

use crate::model::Interval;
use crate::profile::{Figure, Level, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Seconds,
    Flops,
    Bytes(Level),
}

impl Quantity {
    pub fn of(self, row: &Row) -> Option<Interval> {
        match self {
            Self::Seconds => Interval::own_seconds(row),
            Self::Flops => Interval::flops(row),
            Self::Bytes(level) => Interval::bytes(row, level),
        }
    }

    pub fn figure(self, row: &Row) -> Figure<f64> {
        match self {
            Self::Seconds => row.seconds.clone(),
            Self::Flops => row.flops.map(|flops| flops as f64),
            Self::Bytes(level) => row.traffic(level).map(|bytes| bytes as f64),
        }
    }

    /// In a saved row's `source` and `error`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Seconds => "seconds",
            Self::Flops => "flops",
            Self::Bytes(level) => level.name(),
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Seconds => "time",
            Self::Flops => "FLOPs",
            Self::Bytes(level) => level.name(),
        }
    }

    /// Time, work, and the traffic at each of `levels`.
    pub fn all(levels: impl IntoIterator<Item = Level>) -> impl Iterator<Item = Self> {
        [Self::Seconds, Self::Flops]
            .into_iter()
            .chain(levels.into_iter().map(Self::Bytes))
    }

    /// Whether it was measured in the same way in both rows, as far as they say.
    pub fn has_one_source(self, old: &Row, new: &Row) -> bool {
        let (old, new) = (self.figure(old), self.figure(new));
        let sources = old.source().zip(new.source());
        sources.is_none_or(|(old, new)| old == new)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub old: Interval,
    pub new: Interval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Grew,
    Shrank,
    /// Both figures are exact, and equal.
    Same,
    /// The error bars overlap.
    Unclear,
}

impl Change {
    /// `None` unless it was measured in both.
    pub fn of(quantity: Quantity, old: &Row, new: &Row) -> Option<Self> {
        Some(Self {
            old: quantity.of(old)?,
            new: quantity.of(new)?,
        })
    }

    pub fn is_exact(self) -> bool {
        self.old.low == self.old.high && self.new.low == self.new.high
    }

    pub fn direction(self) -> Direction {
        if self.new.low > self.old.high {
            Direction::Grew
        } else if self.new.high < self.old.low {
            Direction::Shrank
        } else if self.is_exact() {
            Direction::Same
        } else {
            Direction::Unclear
        }
    }

    /// New over old, unless the old is 0 or either is only a bound.
    pub fn ratio(self) -> Option<f64> {
        Some(self.new.estimate()? / self.old.estimate()?).filter(|ratio| ratio.is_finite())
    }
}
