//! How one figure differs between two runs.

use serde::Serialize;

use crate::model::Figure;
use crate::profile::{Level, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Seconds,
    Flops,
    Bytes(Level),
}

impl Quantity {
    pub fn of(self, row: &Row) -> Option<Figure> {
        match self {
            Self::Seconds => Figure::own_seconds(row),
            Self::Flops => Figure::flops(row),
            Self::Bytes(level) => Figure::bytes(row, level),
        }
    }

    /// In a row's `source` and `error`.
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
        let sources = old.source.get(self.key()).zip(new.source.get(self.key()));
        sources.is_none_or(|(old, new)| old == new)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    pub old: Figure,
    pub new: Figure,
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
