//! Turns the readings of a plan's groups into the figures of a row.

use std::collections::BTreeMap;

use super::plan::{Plan, Term};
use super::set::Quantity;
use crate::measure::reading::{Estimate, Reading, Tally};
use crate::profile::{Figure, Row, Source};

/// On a hybrid CPU, a figure is given only if its events saw this share of the time.
const LEAST_HYBRID_COVERAGE: f64 = 0.99;
/// A thread that ran for this many nanoseconds has run instructions.
const SURELY_BUSY: u64 = 1_000_000;
/// About the most that a core does in a nanosecond.
const BURST_EVENTS: f64 = 4.0;
const BURST_BYTES: f64 = 32.0;
/// FLOPs are listed by precision if this share of them has one, since the others are then more
/// likely to be like them than to be f64. Widths choose no roof, and need not be guessed.
const LEAST_WITH_PRECISION: f64 = 0.5;
const LEAST_WITH_WIDTH: f64 = 0.99;

/// Why a figure that has events is `null`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    NeverRan,
    NoneInItsTurns,
    OtherCores,
    ReadZero,
    Impossible,
}

impl Plan {
    /// Sets the figures that were counted, from each thread's readings of the groups. Returns those
    /// that should have been, but were not.
    pub fn fill(&self, row: &mut Row, threads: &[&[Reading]]) -> Vec<(&'static str, Miss)> {
        let tally = |group| Tally::of(threads.iter().filter_map(|it| it.get(group)), self.turn);
        let groups: Vec<_> = (0..self.groups.len()).map(tally).collect();
        let is_dead = |figure| {
            let parts = self.parts(figure, &groups).unwrap_or_default();
            !parts.is_empty() && total(&parts).value == 0
        };
        let was_busy = groups.iter().any(|it| it.sum.running >= SURELY_BUSY);
        let reads_zero = was_busy && (is_dead("instructions") || is_dead("cycles"));

        let mut misses = Vec::new();
        for figure in self.figures() {
            match self.parts(figure, &groups) {
                _ if reads_zero => misses.push((figure, Miss::ReadZero)),
                Err(miss) => misses.push((figure, miss)),
                Ok(parts) if total(&parts).is_unsure_zero() => {
                    misses.push((figure, Miss::NoneInItsTurns));
                }
                Ok(parts) => self.set(row, &parts, self.unseen_burst(figure, &groups)),
            }
        }
        misses
    }

    /// The quantities that add up to a figure.
    fn parts(&self, figure: &str, groups: &[Tally]) -> Result<Vec<(Quantity, Estimate)>, Miss> {
        let (mut parts, mut seen) = (Vec::new(), 0.0);
        for core in &self.cores {
            let mut share = 0.0;
            for (&quantity, terms) in core.formulas_of(figure) {
                let estimates = terms.iter().map(|it| self.estimate(it, &groups[it.group]));
                parts.push((quantity, estimates.sum::<Result<_, _>>()?));
                share = terms
                    .first()
                    .map_or(0.0, |term| groups[term.group].sum.coverage());
            }
            seen += share;
        }
        match self.is_hybrid && !parts.is_empty() && seen < LEAST_HYBRID_COVERAGE {
            true => Err(Miss::OtherCores),
            false => Ok(parts),
        }
    }

    fn estimate(&self, term: &Term, group: &Tally) -> Result<Estimate, Miss> {
        if group.is_impossible(term.member) {
            return Err(Miss::Impossible);
        }
        // Time on another kind of core looks like multiplexing, but that kind's group counted it.
        let estimate = match self.is_hybrid {
            true => Some(group.sum.unscaled(term.member, term.weight)),
            false => group.estimate(term.member, term.weight),
        };
        let mut estimate = estimate.ok_or(Miss::NeverRan)?;
        estimate.margin += term.error * estimate.value as f64;
        Ok(estimate)
    }

    /// What a burst between two turns would add to a figure. An event that counted little or
    /// nothing has no error of its own to cover that.
    fn unseen_burst(&self, figure: &str, groups: &[Tally]) -> f64 {
        if self.is_hybrid {
            return 0.0;
        }
        let formulas = self.cores.iter().flat_map(|core| core.formulas_of(figure));
        let bursts = formulas.flat_map(|(quantity, terms)| {
            terms.iter().map(move |term| {
                let rate = match quantity {
                    Quantity::Bytes(_) => BURST_BYTES,
                    _ => BURST_EVENTS * f64::from(term.weight),
                };
                rate * groups[term.group].gap()
            })
        });
        bursts.fold(0.0, f64::max)
    }

    fn set(&self, row: &mut Row, parts: &[(Quantity, Estimate)], unseen: f64) {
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
        let mut sum = total(parts);
        sum.margin += unseen;
        set_figure(row, quantity, sum, source);
        if quantity.is_flops() {
            row.flops_by_precision =
                breakdown(parts, LEAST_WITH_PRECISION, |precision, _| precision);
            row.flops_by_width = breakdown(parts, LEAST_WITH_WIDTH, |_, width| width);
        }
    }
}

pub fn set_figure(row: &mut Row, quantity: Quantity, estimate: Estimate, source: Source) {
    let figure = match quantity {
        Quantity::Flops { .. } => &mut row.flops,
        Quantity::Instructions => &mut row.instructions,
        Quantity::Cycles => &mut row.cycles,
        Quantity::Bytes(level) => row.traffic_mut(level),
    };
    let error = estimate.margin / estimate.value.max(1) as f64;
    *figure = Figure::new(estimate.value, source)
        .with_error((error > 0.0).then_some(error))
        .with_coverage((estimate.coverage < 1.0).then_some(estimate.coverage));
}

fn total(parts: &[(Quantity, Estimate)]) -> Estimate {
    parts.iter().map(|part| part.1).sum()
}

type Kind = Option<&'static str>;

/// Empty unless the `least` share of the FLOPs has a key.
fn breakdown(
    parts: &[(Quantity, Estimate)],
    least: f64,
    key: fn(Kind, Kind) -> Kind,
) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::<_, u64>::new();
    for (quantity, part) in parts.iter().filter(|(_, part)| part.value > 0) {
        if let Quantity::Flops { precision, width } = *quantity
            && let Some(key) = key(precision, width)
        {
            let sum = sums.entry(key.to_owned()).or_default();
            *sum = sum.saturating_add(part.value);
        }
    }
    if share_left_out(&sums, total(parts).value) > 1.0 - least {
        sums.clear();
    }
    sums
}

/// The share of `flops` that a breakdown of them does not list.
pub fn share_left_out(breakdown: &BTreeMap<String, u64>, flops: u64) -> f64 {
    let listed: f64 = breakdown.values().map(|&it| it as f64).sum();
    (flops as f64 - listed) / flops.max(1) as f64
}
