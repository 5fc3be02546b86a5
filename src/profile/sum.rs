//! Adds up rows of different code, or shares of them.

use std::collections::BTreeMap;

use super::detail::Part;
use super::{Figure, Level, Row, Source};

/// With less of a row's L1 bytes in code that has traffic at some level, the sum has none.
const LEAST_COVERAGE: f64 = 0.5;
/// A part describes all that its code did, and so goes only with nearly all of that.
const NEARLY_ALL: f64 = 0.95;
const MOST_PARTS: usize = 12;

/// A share of one figure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fraction {
    pub value: f64,
    /// Of the whole figure, at 95%.
    pub error: f64,
}

impl Fraction {
    pub const ALL: Self = Self {
        value: 1.0,
        error: 0.0,
    };
}

/// A share of each of a row's figures.
#[derive(Clone, Copy, Debug, Default)]
pub struct Portion {
    pub time: Fraction,
    /// FLOPs, instructions and L1 bytes.
    pub work: Fraction,
    /// At L2, L3 and DRAM.
    pub traffic: [Fraction; 3],
}

impl Portion {
    pub const ALL: Self = Self {
        time: Fraction::ALL,
        work: Fraction::ALL,
        traffic: [Fraction::ALL; 3],
    };
}

#[derive(Clone, Default)]
struct Amount {
    value: f64,
    /// Errors that may all lean one way, and the squares of those that come from separate samples.
    error: f64,
    variance: f64,
    source: Option<Source>,
    /// The L1 bytes of the rows that had the figure.
    covered: Option<f64>,
}

impl Amount {
    fn add(&mut self, figure: Figure<f64>, share: Fraction, l1_bytes: f64) {
        let Some(whole) = figure.value() else { return };
        if self.source.is_none() {
            self.source = figure.source().cloned();
        }
        self.value += share.value * whole;
        let error = share.value * whole * figure.error().unwrap_or(0.0);
        match figure.is_from(Source::Sampled) {
            true => self.variance += error.powi(2),
            false => self.error += error,
        }
        self.variance += (share.error * whole).powi(2);
        *self.covered.get_or_insert(0.0) += l1_bytes;
    }

    fn figure(&self) -> Figure<f64> {
        const NEGLIGIBLE_ERROR: f64 = 1e-4;
        let error = (self.error.powi(2) + self.variance).sqrt() / self.value;
        let error = Some(error).filter(|it| it.is_finite() && *it > NEGLIGIBLE_ERROR);
        let source = match &self.source {
            Some(Source::Instrumented) if error.is_some() => Some(Source::Sampled),
            source => source.clone(),
        };
        let figure = Figure::from(self.covered.map(|_| self.value));
        figure.with_source(source).with_error(error)
    }

    fn count(&self) -> Figure<u64> {
        self.figure().map(|it| it.round() as u64)
    }
}

#[derive(Clone, Default)]
pub struct Sum<'a> {
    seconds: Amount,
    cpu_seconds: Option<f64>,
    /// CPU seconds times threads.
    thread_seconds: f64,
    flops: Amount,
    flops_by_kind: [BTreeMap<&'a str, f64>; 3],
    instructions: Amount,
    loads_and_stores: [Amount; 2],
    bytes: BTreeMap<Level, Amount>,
    /// Of the rows that have no L1 bytes.
    flops_without_bytes: f64,
    parts: Vec<&'a Part>,
}

impl<'a> Sum<'a> {
    pub fn add(&mut self, row: &'a Row, portion: Portion) {
        let (real, work) = (|it: &Figure<u64>| it.map(|it| it as f64), portion.work);
        let l1_bytes = work.value * row.bytes_at(Level::L1).unwrap_or(0) as f64;
        self.seconds.add(row.seconds.clone(), portion.time, 0.0);
        if let Some(cpu) = row.cpu_seconds.map(|it| it * portion.time.value) {
            *self.cpu_seconds.get_or_insert(0.0) += cpu;
            self.thread_seconds += cpu * f64::from(row.threads.unwrap_or(1));
        }
        self.flops.add(real(&row.flops), work, 0.0);
        self.instructions.add(real(&row.instructions), work, 0.0);
        let kinds = [
            &row.flops_by_precision,
            &row.flops_by_width,
            &row.flops_by_operation,
        ];
        for (sums, kinds) in self.flops_by_kind.iter_mut().zip(kinds) {
            for (kind, &flops) in kinds {
                *sums.entry(kind).or_default() += work.value * flops as f64;
            }
        }
        for (sum, bytes) in
            (self.loads_and_stores.iter_mut()).zip([row.load_bytes, row.store_bytes])
        {
            sum.add(real(&bytes.into()), work, 0.0);
        }
        if row.bytes_at(Level::L1).is_none() {
            self.flops_without_bytes += work.value * row.flops.value().unwrap_or(0) as f64;
        }
        for (&level, bytes) in &row.bytes {
            let share = (level as usize).checked_sub(1);
            let share = share.map_or(work, |it| portion.traffic[it]);
            (self.bytes.entry(level).or_default()).add(real(bytes), share, l1_bytes);
        }
        if work.value >= NEARLY_ALL {
            (self.parts).extend(row.detail.iter().flat_map(|it| &it.parts));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.seconds.covered.is_none() && self.flops.covered.is_none()
    }

    /// The sum, under the id, the name and the place of `named`.
    pub fn row(&self, named: &Row) -> Row {
        let [flops_by_precision, flops_by_width, flops_by_operation] =
            self.flops_by_kind.each_ref().map(|sums| {
                let kinds = sums
                    .iter()
                    .map(|(&kind, it)| (kind.into(), it.round() as u64));
                kinds.filter(|it| it.1 > 0).collect()
            });
        let has_bytes = self.flops_without_bytes <= (1.0 - NEARLY_ALL) * self.flops.value;
        let bytes = |sum: &Amount| sum.count().value().filter(|_| has_bytes);
        let threads = |cpu: f64| (self.thread_seconds / cpu).round().max(1.0) as u32;
        let levels = self.bytes.keys().filter(|_| has_bytes);
        let mut row = Row {
            threads: self.cpu_seconds.map(threads),
            seconds: self.seconds.figure(),
            cpu_seconds: self.cpu_seconds,
            flops: self.flops.count(),
            flops_by_precision,
            flops_by_width,
            flops_by_operation,
            instructions: self.instructions.count(),
            load_bytes: bytes(&self.loads_and_stores[0]),
            store_bytes: bytes(&self.loads_and_stores[1]),
            bytes: levels.map(|&it| (it, self.traffic(it))).collect(),
            ..named.name_alone()
        };
        let mut parts = self.parts.clone();
        let seconds = |part: &Part| part.cpu_seconds.unwrap_or(0.0);
        parts.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
        parts.retain(|it| seconds(it) >= 0.002 * self.cpu_seconds.unwrap_or(0.0));
        if !parts.is_empty() {
            let longest = parts.into_iter().take(MOST_PARTS);
            row.detail.get_or_insert_default().parts = longest.cloned().collect();
        }
        row
    }

    /// Code whose traffic was never seen is taken to be like the rest.
    fn traffic(&self, level: Level) -> Figure<u64> {
        let mut sum = self.bytes[&level].clone();
        let all = self.bytes.get(&Level::L1).and_then(|it| it.covered);
        let coverage = (sum.covered.unwrap_or(0.0) / all.unwrap_or(0.0)).min(1.0);
        if coverage < LEAST_COVERAGE {
            return Figure::default();
        }
        let unseen = sum.value * (1.0 / coverage - 1.0);
        (sum.value, sum.error) = (sum.value + unseen, sum.error + unseen);
        sum.count()
    }
}
