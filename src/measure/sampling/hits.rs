//! Samples, added up by place.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::Sample;
use crate::measure::place::{Module, Place};

/// Threads work in the same code at once if they are sampled this close in time and in address.
const SAME_TIME: Duration = Duration::from_millis(100);
const SAME_CODE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hit {
    pub samples: f64,
    pub seconds: f64,
    /// Summed over the samples: how many threads were working in that code.
    pub threads: f64,
}

impl std::ops::AddAssign for Hit {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            samples: self.samples + other.samples,
            seconds: self.seconds + other.seconds,
            threads: self.threads + other.threads,
        };
    }
}

#[derive(Clone, Default)]
pub struct Hits {
    /// They are of a native run, and so of all its code. Otherwise they leave out traced code.
    pub are_native: bool,
    by_place: BTreeMap<Module, BTreeMap<u64, Hit>>,
    recent: Vec<(Sample, Place, f64)>,
    since: Option<Instant>,
}

impl Hits {
    pub fn native() -> Self {
        Self {
            are_native: true,
            ..Self::default()
        }
    }

    /// The sample stands for `seconds` of its thread's time.
    pub fn add(&mut self, sample: Sample, place: Place, seconds: f64) {
        if self.since.get_or_insert_with(Instant::now).elapsed() > SAME_TIME {
            self.flush();
        }
        self.recent.push((sample, place, seconds));
    }

    pub fn by_place(&mut self) -> &BTreeMap<Module, BTreeMap<u64, Hit>> {
        self.flush();
        &self.by_place
    }

    fn flush(&mut self) {
        let code = |place: &Place| (place.module.clone(), place.offset / SAME_CODE_BYTES);
        let mut company = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
        for (sample, place, _) in &self.recent {
            let (threads, cpus) = company.entry(code(place)).or_default();
            threads.insert(sample.tid);
            cpus.insert(sample.cpu);
        }
        for (_, place, seconds) in self.recent.drain(..) {
            let (threads, cpus) = &company[&code(&place)];
            let hit = Hit {
                samples: 1.0,
                seconds,
                threads: threads.len().min(cpus.len()) as f64,
            };
            *self
                .by_place
                .entry(place.module)
                .or_default()
                .entry(place.offset)
                .or_default() += hit;
        }
        self.since = None;
    }
}
