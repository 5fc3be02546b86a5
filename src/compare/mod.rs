//! Compares profiles with each other and with limits. Every function here is pure.

mod change;
mod gate;
mod growth;
mod outcome;
mod pairing;
mod share;

use std::collections::HashMap;

pub use change::{Change, Direction, Quantity};
pub use gate::{Finding, Gates, Subject};
pub use growth::{Extent, Growth};
pub use outcome::Outcome;
pub use share::Share;

use crate::profile::{Cache, Level, Machine, Profile, Row};

/// Repeated probes of one machine differ by less than this factor.
const SAME_ROOF: f64 = 1.25;

/// The same row in two profiles. At least one of them has it.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub old: Option<&'a Row>,
    pub new: Option<&'a Row>,
}

impl<'a> Pair<'a> {
    /// Matches rows by id, in the order of `new`; those that only `old` has come last.
    pub fn all(old: &'a [Row], new: &'a [Row]) -> Vec<Self> {
        let key = |row: &'a Row| {
            if row.id.is_empty() {
                &row.name
            } else {
                &row.id
            }
        };
        let mut places = HashMap::<_, Vec<usize>>::with_capacity(old.len());
        for (place, row) in old.iter().enumerate().rev() {
            places.entry(key(row)).or_default().push(place);
        }
        let mut unmatched: Vec<_> = old.iter().map(Some).collect();
        let pair = |row: &'a Row| {
            let place = places.get_mut(key(row)).and_then(Vec::pop);
            Self {
                old: place.and_then(|place| unmatched[place].take()),
                new: Some(row),
            }
        };
        let mut pairs: Vec<_> = new.iter().map(pair).collect();
        pairs.extend(unmatched.into_iter().flatten().map(|row| Self {
            old: Some(row),
            new: None,
        }));
        pairs
    }

    pub fn rows(self) -> impl Iterator<Item = &'a Row> {
        self.new.into_iter().chain(self.old)
    }

    pub fn both(self) -> Option<(&'a Row, &'a Row)> {
        self.old.zip(self.new)
    }

    /// The row as it was last seen.
    pub fn latest(self) -> &'a Row {
        self.rows().next().expect("a pair has a row")
    }

    /// The levels of either machine.
    pub fn levels(self) -> impl Iterator<Item = Level> {
        let exists =
            move |&level: &Level| self.rows().any(|row| row.levels().any(|it| it == level));
        Level::ALL.into_iter().filter(exists)
    }
}

/// Whether a program would move the same bytes on both machines.
pub fn same_caches(a: &Machine, b: &Machine) -> bool {
    let shape = |it: &Cache| (it.bytes, it.ways, it.line_bytes, it.instances, it.victim);
    a.caches.iter().map(shape).eq(b.caches.iter().map(shape))
}

/// Whether the traffic that both runs simulated, if they did, came from one version of the model.
pub fn same_cache_model(a: &Profile, b: &Profile) -> bool {
    let versions = a.cache_model_version().zip(b.cache_model_version());
    versions.is_none_or(|(a, b)| a == b)
}

/// Whether times on the two can be compared: the same CPU, with much the same roofs.
pub fn same_machine(a: &Machine, b: &Machine) -> bool {
    let roofs = |machine: &Machine| {
        [
            machine.compute_roof("f64", 1),
            machine.bandwidth_roof("DRAM", 1),
        ]
    };
    let is_near = |pair| match pair {
        (Some(a), Some(b)) => f64::max(a / b, b / a) < SAME_ROOF,
        (a, b) => a == b,
    };
    a.cpu == b.cpu && roofs(a).into_iter().zip(roofs(b)).all(is_near)
}
