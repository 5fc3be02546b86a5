//! Samples, added up by place.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::Sample;
use crate::measure::place::{Module, Place};

const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
/// Threads work in the same code if they are sampled this close to each other.
const SAME_CODE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hit {
    pub samples: f64,
    pub seconds: f64,
    /// For how long some thread was there.
    pub elapsed: f64,
    /// Summed over the samples: how many threads were working in that code.
    pub threads: f64,
    /// Its share of the elapsed time, which all threads that ran at once split.
    pub wall: f64,
}

impl Hit {
    /// The elapsed time for each CPU second.
    pub fn wall_share(self) -> f64 {
        (self.wall / self.seconds).min(1.0)
    }
}

impl std::ops::AddAssign for Hit {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            samples: self.samples + other.samples,
            seconds: self.seconds + other.seconds,
            elapsed: self.elapsed + other.elapsed,
            threads: self.threads + other.threads,
            wall: self.wall + other.wall,
        };
    }
}

#[derive(Clone, Default)]
pub struct Hits {
    /// They are of a native run, and so of all its code. Otherwise they leave out traced code.
    pub are_native: bool,
    /// The kernel dropped some, so functions took longer than these show.
    pub have_gaps: bool,
    /// Some ring was refused.
    pub lack_locked_memory: bool,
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

    pub fn add(&mut self, sample: Sample, place: Place) {
        if self.since.get_or_insert_with(Instant::now).elapsed() > FLUSH_INTERVAL {
            self.flush();
        }
        self.recent
            .push((sample, place, sample.period.as_secs_f64()));
    }

    pub fn by_place(&mut self) -> &BTreeMap<Module, BTreeMap<u64, Hit>> {
        self.flush();
        &self.by_place
    }

    fn flush(&mut self) {
        let mut times = Vec::from_iter(self.recent.iter().map(|it| it.0.nanoseconds));
        times.sort_unstable();
        let running = |at: u64, seconds: f64| {
            const PERIODS: f64 = 5.0;
            let reach = (0.5e9 * PERIODS * seconds) as u64;
            let before = |time| times.partition_point(|&it| it < time);
            let near = before(at.saturating_add(reach)) - before(at.saturating_sub(reach));
            (near as f64 / PERIODS).max(1.0)
        };
        let code = |place: &Place| (place.module.clone(), place.offset / SAME_CODE_BYTES);
        self.recent
            .sort_by_key(|(sample, place, _)| (code(place), sample.nanoseconds));
        for together in self.recent.chunk_by(|a, b| code(&a.1) == code(&b.1)) {
            for (sample, place, seconds) in together {
                // Another thread that ran throughout has a sample within half a period.
                let reach = (0.55e9 * seconds) as u64;
                let first = together.partition_point(|(other, ..)| {
                    other.nanoseconds.saturating_add(reach) < sample.nanoseconds
                });
                let near = together[first..].iter().take_while(|(other, ..)| {
                    other.nanoseconds <= sample.nanoseconds.saturating_add(reach)
                });
                let threads = near
                    .map(|(other, ..)| other.tid)
                    .collect::<BTreeSet<_>>()
                    .len() as f64;
                let by_offset = self.by_place.entry(place.module.clone()).or_default();
                let own = seconds - sample.cost().as_secs_f64();
                *by_offset.entry(place.offset).or_default() += Hit {
                    samples: 1.0,
                    seconds: own,
                    elapsed: own / threads,
                    threads,
                    wall: own / running(sample.nanoseconds, *seconds),
                };
            }
        }
        self.recent.clear();
        self.since = None;
    }
}
