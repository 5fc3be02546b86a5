//! Joins a run under counters to a traced run of the same work, and lets each check the other.

use std::collections::HashMap;

use super::warning::{CounterWarning, NOT_COUNTED, SOCKET_WIDE};
use crate::measure::RunWarning;
use crate::measure::backend::Figures;
use crate::profile::{Figure, Level, Row, Source};

/// How far honest figures may differ beyond their error bars, and the least that is worth saying.
const FLOPS_TOLERANCE: (f64, f64) = (0.01, 1e3);
const BYTES_TOLERANCE: (f64, f64) = (0.25, 1e7);

/// `traced` has the exact FLOPs and the counted run's time. It gets the traffic that counters saw
/// whole, prefetches included, and keeps its simulation where they only estimate or where
/// other programs drown it.
pub fn take_best(traced: &mut Figures, counted: &Figures) {
    if let Some(why) = counted.why_uncounted() {
        let warning = CounterWarning::NotUsed(why.into());
        return traced.warnings.push(warning.into());
    }
    let by_name: HashMap<_, _> = counted.regions.iter().map(|row| (&row.name, row)).collect();
    let regions = traced.regions.iter_mut();
    let regions = regions.filter_map(|row| by_name.get(&row.name).map(|&counted| (row, counted)));
    let mut cases = Vec::new();
    for (row, counted) in regions.chain([(&mut traced.total, &counted.total)]) {
        cases.extend(disagreements(row, counted));
        take_counts(row, counted);
    }
    let still_holds = |it: &&RunWarning| {
        matches!(
            it,
            RunWarning::Counters(it) if [SOCKET_WIDE, NOT_COUNTED].contains(&&*it.kind)
        )
    };
    traced
        .warnings
        .extend(counted.warnings.iter().filter(still_holds).cloned());
    if !cases.is_empty() {
        traced
            .warnings
            .push(CounterWarning::Disagreement(cases).into());
    }
}

fn take_counts(row: &mut Row, counted: &Row) {
    row.cycles = counted.cycles.clone();
    for level in [Level::L2, Level::L3, Level::Dram] {
        let bytes = counted.traffic(level);
        let is_sharp = bytes.error().is_none_or(|error| error <= BYTES_TOLERANCE.0);
        if bytes.is_from(Source::Counters) && (is_sharp || row.bytes_at(level).is_none()) {
            row.bytes.insert(level, bytes.clone());
        }
    }
}

fn disagreements(traced: &Row, counted: &Row) -> Vec<String> {
    let flops = ("flops", &traced.flops, &counted.flops, FLOPS_TOLERANCE);
    let bytes = Level::ALL.map(|it| {
        (
            it.name(),
            traced.traffic(it),
            counted.traffic(it),
            BYTES_TOLERANCE,
        )
    });
    let compare =
        |(figure, ours, theirs, (share, least)): (&str, &Figure<u64>, &Figure<u64>, _)| {
            let margin = |it: &Figure<u64>| Some(it.value()? as f64 * it.error().unwrap_or(0.0));
            let margins = margin(ours)? + margin(theirs)?;
            // An estimate is known to leave traffic out.
            let may_be_low = theirs.is_from(Source::Estimated);
            let (ours, theirs) = (ours.value()? as f64, theirs.value()? as f64);
            let allowed = f64::max(ours * share, least) + margins;
            let difference = if may_be_low {
                theirs - ours
            } else {
                (theirs - ours).abs()
            };
            let name: String = traced.name.chars().take(40).collect();
            (difference > allowed)
                .then(|| format!("{figure} of \"{name}\" {theirs:.3e} against {ours:.3e}"))
        };
    [flops]
        .into_iter()
        .chain(bytes)
        .filter_map(compare)
        .collect()
}
