//! Joins one figure over ranks, with its error and its source.

use crate::profile::detail::Team;
use crate::profile::{Absence, Figure, Row, Source};

/// What a joined figure rests on.
#[derive(Clone, Default)]
pub struct Basis {
    /// The least trusted of the ranks' sources.
    source: Option<Source>,
    pub is_mixed: bool,
    coverage: Option<f64>,
}

impl Basis {
    fn add<T: Copy>(&mut self, part: &Figure<T>) {
        if let Some(source) = part.source() {
            self.is_mixed |= self.source.as_ref().is_some_and(|known| known != source);
            if (self.source.as_ref()).is_none_or(|known| trust(source) < trust(known)) {
                self.source = Some(source.clone());
            }
        }
        if let Some(coverage) = part.coverage() {
            self.coverage = Some(self.coverage.map_or(coverage, |least| least.min(coverage)));
        }
    }

    fn figure<T: Copy>(&self, value: T, error: f64) -> Figure<T> {
        Figure::from(Some(value))
            .with_source(self.source.clone())
            .with_coverage(self.coverage)
            // JSON has no infinity.
            .with_error((error > 0.0).then(|| error.min(f64::MAX)))
    }
}

fn trust(source: &Source) -> u8 {
    match source {
        // A lower limit stays one in any sum.
        Source::Estimated | Source::Predicted => 0,
        Source::Other(_) => 1,
        Source::Sampled => 2,
        Source::Simulated | Source::Declared => 3,
        Source::Counters => 4,
        Source::Instrumented => 5,
        Source::Native | Source::Events => 6,
    }
}

/// A sum of counts. Their errors add in full, as ranks that run the same code err the same way.
#[derive(Clone, Default)]
pub struct Sum {
    value: u128,
    margin: f64,
    /// How many ranks had the figure.
    parts: usize,
    pub basis: Basis,
}

impl Sum {
    pub fn add(&mut self, part: &Figure<u64>) {
        let Some(value) = part.value() else { return };
        self.value += u128::from(value);
        self.margin += value as f64 * part.error().map_or(0.0, f64::abs);
        self.parts += 1;
        self.basis.add(part);
    }

    /// Absent unless all `parts` had the figure.
    pub fn figure(&self, parts: usize) -> Figure<u64> {
        match u64::try_from(self.value) {
            _ if self.parts == 0 => Figure::default(),
            _ if self.parts != parts => Figure::Absent(Absence::NotOnEveryRank),
            Ok(value) => self.basis.figure(value, self.margin / value.max(1) as f64),
            Err(_) => Figure::Absent(Absence::TooLarge),
        }
    }
}

/// The longest of the ranks' times. Within their errors, another rank may have been the longest.
#[derive(Default)]
pub struct Longest {
    seconds: f64,
    low: f64,
    high: f64,
    marker_seconds: Option<f64>,
    is_distorted: bool,
    pub parts: usize,
    pub basis: Basis,
}

impl Longest {
    pub fn add(&mut self, row: &Row) {
        let Some(seconds) = row.seconds.value() else {
            return;
        };
        if seconds >= self.seconds {
            (self.seconds, self.marker_seconds) = (seconds, row.marker_seconds);
        }
        let margin = seconds * row.seconds.error().map_or(0.0, f64::abs);
        self.low = self.low.max(seconds - margin);
        self.high = self.high.max(seconds + margin);
        self.is_distorted |= row.distorted;
        self.parts += 1;
        self.basis.add(&row.seconds);
    }

    /// A rank that no sample hit was there for less time than one that some did.
    pub fn is_known(&self, parts: usize) -> bool {
        self.parts == parts || self.basis.source == Some(Source::Sampled)
    }

    pub fn write(&self, row: &mut Row, parts: usize) {
        if self.is_known(parts) {
            row.marker_seconds = self.marker_seconds;
            row.distorted = self.is_distorted;
            let margin = (self.high - self.seconds).max(self.seconds - self.low);
            row.seconds = self.basis.figure(self.seconds, margin / self.seconds);
        }
    }
}

/// The threads of all ranks as one team. FLOPs measure their work, as waiting ranks spin.
#[derive(Default)]
pub struct Workers {
    threads: u32,
    most_flops: f64,
}

impl Workers {
    pub fn add(&mut self, row: &Row) {
        let (threads, imbalance) = match row.detail.as_ref().and_then(|it| it.team.as_ref()) {
            Some(team) => (team.threads.max(1), team.busiest_over_mean),
            None => (row.threads.unwrap_or(1).max(1), 1.0),
        };
        let busiest = row.flops.value().unwrap_or(0) as f64 * imbalance / f64::from(threads);
        self.threads = self.threads.saturating_add(threads);
        self.most_flops = self.most_flops.max(busiest);
    }

    pub fn team(&self, flops: Option<u64>) -> Option<Team> {
        let mean = flops? as f64 / f64::from(self.threads);
        (self.threads > 1 && mean > 0.0).then(|| Team {
            threads: self.threads,
            busiest_over_mean: (self.most_flops / mean).max(1.0),
        })
    }
}
