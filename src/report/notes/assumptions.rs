//! The assumptions and gaps behind a verdict.

use super::grouped::grouped;
use crate::model::{Binding, Roof, precision_shares};
use crate::profile::{Machine, Profile, Row, Source};
use crate::report::note::Note;
use crate::report::selection::Judged;
use crate::report::text::{fit, names};
use crate::report::{Style, number};

/// Each with the rows that it touches.
pub fn assumptions(rows: &[&Judged], profile: &Profile, style: &Style) -> Vec<Note> {
    let assumptions = rows.iter().flat_map(|judged| {
        let assumptions = assumptions_of(judged, profile, style).into_iter();
        assumptions.map(|assumption| (assumption, judged.row))
    });
    let note =
        |(assumption, rows)| Note::plain("note:", format!("{}: {assumption}.", names(rows, style)));
    grouped(assumptions).into_iter().map(note).collect()
}

pub fn assumptions_of(
    Judged { row, verdict }: &Judged,
    profile: &Profile,
    style: &Style,
) -> Vec<String> {
    const DISTORTED: &str =
        "tracing distorted the time, so there is no rate or bound; `rprof run --twice` gives them";
    let (machine, threads) = (&profile.machine, verdict.threads);
    let mut assumptions = Vec::from_iter(row.distorted.then(|| DISTORTED.into()));
    if let (Some(binding), None) = (&verdict.binding, verdict.elsewhere) {
        assumptions.extend(of_rivals(row, binding));
        assumptions.extend(of_roofs(row, binding.roof, machine, threads));
        assumptions.extend(of_precisions(row, machine, threads, style));
    }
    assumptions
        .into_iter()
        .map(|it| profile.fit_remedy(it))
        .collect()
}

fn of_rivals(row: &Row, binding: &Binding) -> Option<String> {
    let rivals: Vec<_> = binding.rivals.iter().map(|roof| roof.name()).collect();
    let lacks_traffic = binding.blind && binding.rivals != [Roof::Compute];
    let remedy = match row.flops.source() {
        _ if !lacks_traffic => "",
        Some(Source::Counters | Source::Sampled) => {
            "; `rprof run --backend both` gives the traffic at every level"
        }
        _ => "; `rprof run --twice` measures traffic in full",
    };
    (!rivals.is_empty()).then(|| format!("{} may bind instead{remedy}", rivals.join(" or ")))
}

fn of_roofs(row: &Row, roof: Roof, machine: &Machine, threads: u32) -> Vec<String> {
    let (mut assumptions, roof) = (Vec::new(), roof.name());
    let mut bandwidths = machine.bandwidth.iter();
    if bandwidths.any(|it| it.doubtful && it.level == roof && it.threads == threads) {
        assumptions.push(format!("the {roof} roof is doubtful, and may be too high"));
    }
    if row.threads.is_none() {
        let threads = number::counted(threads.into(), "thread");
        assumptions.push(format!(
            "threads were not counted, so the roofs are those for {threads}"
        ));
    }
    let probed = || machine.compute.iter().map(|roof| roof.threads);
    if let Some((fewest, most)) = probed().min().zip(probed().max())
        && !(fewest..=most).contains(&threads)
    {
        let nearest = number::counted(threads.clamp(fewest, most).into(), "thread");
        assumptions.push(format!(
            "judged against the roofs for {nearest}, the nearest count that has any"
        ));
    }
    assumptions
}

fn of_precisions(row: &Row, machine: &Machine, threads: u32, style: &Style) -> Vec<String> {
    let Some(flops @ 1..) = row.flops.value() else {
        return Vec::new();
    };
    let mut assumptions = Vec::new();
    if row.flops_by_precision.is_empty() {
        assumptions.push("the precision is not recorded, so the f64 roof is used".into());
    }
    if row.flops_by_precision.get("x87") > Some(&(flops / 100)) {
        assumptions.push("x87 FLOPs are judged against the f64 roof".into());
    }
    for (precision, share) in precision_shares(row) {
        if share > 0.01 && machine.compute_roof(precision, threads).is_none() {
            let precision = fit(precision, 20, style);
            assumptions.push(format!("the machine has no {precision} roof"));
        }
    }
    assumptions
}
