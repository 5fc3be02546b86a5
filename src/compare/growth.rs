//! Whether work or traffic has grown past a tolerance.

use super::{Change, Outcome, Quantity};
use crate::profile::{Level, Row};

/// Beyond L1, less traffic than either of these is cold misses, which come and go between runs.
const NEGLIGIBLE_SHARE_OF_L1: f64 = 0.001;
const NEGLIGIBLE_BYTES: f64 = 1e6;

/// Error bars that excuse more than this factor are too wide to show that all is well.
const MOST_EXCUSED: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub quantity: Quantity,
    pub change: Change,
    /// In per cent.
    pub limit: f64,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Within,
    /// Past the tolerance, but by less than the error bars.
    Excused,
    Negligible,
    Past,
    TooVague,
}

impl Growth {
    /// `row` is the new one, and `negligible` the levels at which its traffic is.
    pub fn of(
        change: Change,
        quantity: Quantity,
        row: &Row,
        limit: f64,
        negligible: &[Level],
    ) -> Self {
        let Change { old, new } = change;
        // In this form, a growth of exactly the tolerance is not rounded past it.
        let exceeds = |new: f64, old: f64| (new - old) * 100.0 > old * limit;
        let is_deep = matches!(quantity, Quantity::Bytes(level) if level != Level::L1);
        let cold_misses = row.bytes_at(Level::L1).unwrap_or(0) as f64 * NEGLIGIBLE_SHARE_OF_L1;

        let extent = if !exceeds(new.high, old.low) {
            Extent::Within
        } else if is_deep && !change.is_exact() && new.high <= cold_misses.max(NEGLIGIBLE_BYTES) {
            Extent::Negligible
        } else if exceeds(new.low, old.high) {
            Extent::Past
        } else {
            match new.estimate().zip(old.estimate()) {
                Some((new, old)) if !exceeds(new, old) => Extent::Within,
                Some((new, old)) if !exceeds(new / MOST_EXCUSED, old) => Extent::Excused,
                _ if negligible.iter().any(|&it| quantity == Quantity::Bytes(it)) => {
                    Extent::Negligible
                }
                _ => Extent::TooVague,
            }
        };
        Self {
            quantity,
            change,
            limit,
            extent,
        }
    }

    pub fn outcome(self) -> Outcome {
        match self.extent {
            Extent::Within | Extent::Excused | Extent::Negligible => Outcome::Passed,
            Extent::Past => Outcome::Failed,
            Extent::TooVague => Outcome::Unknown,
        }
    }
}
