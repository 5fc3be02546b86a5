//! Turns the readings of a plan's groups into the figures of a row.

use std::collections::BTreeMap;

use super::plan::{Plan, Term};
use super::reading::{Estimate, Reading};
use super::set::Quantity;
use crate::profile::{Level, Row, Source};

/// On a hybrid CPU, a figure is given only if its events saw this share of the time.
const LEAST_HYBRID_COVERAGE: f64 = 0.99;
/// A thread that ran for this many nanoseconds has run instructions.
const SURELY_BUSY: u64 = 1_000_000;

/// Why a figure that has events is `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    NeverRan,
    OtherCores,
    ReadZero,
}

impl Plan {
    /// Sets the figures that were counted. Returns those that should have been, but were not.
    pub fn fill(&self, row: &mut Row, readings: &[Reading]) -> Vec<(&'static str, Miss)> {
        let mut readings = readings.to_vec();
        readings.resize(self.groups.len(), Reading::default());
        let is_dead = |figure| {
            let parts = self.parts(figure, &readings).unwrap_or_default();
            !parts.is_empty() && parts.iter().all(|(_, part)| part.value == 0)
        };
        let was_busy = readings.iter().any(|it| it.running >= SURELY_BUSY);
        let reads_zero = was_busy && (is_dead("instructions") || is_dead("cycles"));

        let figures = ["flops", "instructions", "cycles"]
            .into_iter()
            .chain(Level::ALL.map(Level::name));
        let mut misses = Vec::new();
        for figure in figures.filter(|figure| self.counts(figure)) {
            match self.parts(figure, &readings) {
                _ if reads_zero => misses.push((figure, Miss::ReadZero)),
                Err(miss) => misses.push((figure, miss)),
                Ok(parts) => self.set(row, &parts),
            }
        }
        misses
    }

    /// The quantities that add up to a figure.
    fn parts(&self, figure: &str, readings: &[Reading]) -> Result<Vec<(Quantity, Estimate)>, Miss> {
        let (mut parts, mut seen) = (Vec::new(), 0.0);
        for core in &self.cores {
            let mut share = 0.0;
            for (&quantity, terms) in core.formulas.iter().filter(|(it, _)| it.figure() == figure) {
                let estimates = terms.iter().map(|term| self.estimate(term, readings));
                parts.push((
                    quantity,
                    estimates.sum::<Option<_>>().ok_or(Miss::NeverRan)?,
                ));
                share = terms
                    .first()
                    .map_or(0.0, |term| readings[term.group].coverage());
            }
            seen += share;
        }
        match self.is_hybrid && !parts.is_empty() && seen < LEAST_HYBRID_COVERAGE {
            true => Err(Miss::OtherCores),
            false => Ok(parts),
        }
    }

    fn estimate(&self, term: &Term, readings: &[Reading]) -> Option<Estimate> {
        let reading = &readings[term.group];
        // Time on another kind of core looks like multiplexing, but that kind's group counted it.
        match self.is_hybrid {
            true => Some(Estimate::exact(
                reading
                    .count(term.member)
                    .saturating_mul(term.weight.into()),
            )),
            false => reading.estimate(term.member, term.weight),
        }
    }

    fn set(&self, row: &mut Row, parts: &[(Quantity, Estimate)]) {
        let Some(&(quantity, _)) = parts.first() else {
            return;
        };
        let is_estimated = |level| {
            self.cores
                .iter()
                .any(|core| core.estimated.contains(&level))
        };
        let source = match quantity {
            Quantity::Bytes(level) if is_estimated(level) => Source::Estimated,
            _ => Source::Counters,
        };
        set_figure(row, quantity, parts.iter().map(|part| part.1).sum(), source);
        if quantity.is_flops() {
            row.flops_by_precision = breakdown(parts, |precision, _| precision);
            row.flops_by_width = breakdown(parts, |_, width| width);
        }
    }
}

pub fn set_figure(row: &mut Row, quantity: Quantity, estimate: Estimate, source: Source) {
    let (figure, value) = (quantity.figure(), Some(estimate.value));
    match quantity {
        Quantity::Flops { .. } => row.flops = value,
        Quantity::Instructions => row.instructions = value,
        Quantity::Cycles => row.cycles = value,
        Quantity::Bytes(_) => _ = row.bytes.insert(figure.into(), value),
    }
    row.source.insert(figure.into(), source);
    if estimate.margin > 0.0 {
        row.error.insert(
            figure.into(),
            estimate.margin / estimate.value.max(1) as f64,
        );
    }
    if estimate.coverage < 1.0 {
        row.coverage.insert(figure.into(), estimate.coverage);
    }
}

type Kind = Option<&'static str>;

/// Empty unless every FLOP has a key.
fn breakdown(parts: &[(Quantity, Estimate)], key: fn(Kind, Kind) -> Kind) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::<_, u64>::new();
    for (quantity, part) in parts.iter().filter(|(_, part)| part.value > 0) {
        let Quantity::Flops { precision, width } = *quantity else {
            continue;
        };
        let Some(key) = key(precision, width) else {
            return BTreeMap::new();
        };
        let sum = sums.entry(key.to_owned()).or_default();
        *sum = sum.saturating_add(part.value);
    }
    sums
}
