//! Compares a program's hot loops under counters with the translator's, and what counters cost it.

use std::collections::BTreeMap;

use anyhow::Result;
use rprof::profile::Profile;

use crate::pairs::Pairs;
use crate::support::{median, median_interval};

const MOST_COST: f64 = 1.03;
const MOST_DIFFERENCE: f64 = 0.15;
/// A loop is hot with this share of the time under either back end.
const HOT: f64 = 0.03;

/// Seconds by name and line. A loop's vector body and its remainder have the same.
fn times(profile: &Profile) -> BTreeMap<String, f64> {
    let mut times = BTreeMap::new();
    for row in &profile.loops {
        let name = format!("{}:{}", row.name, row.line.unwrap_or(0));
        *times.entry(name).or_default() += row.seconds.value().unwrap_or(0.0);
    }
    times
}

/// Returns whether both targets are met.
pub fn report(pairs: &Pairs, command: &[&str]) -> Result<bool> {
    let (runner, rounds) = (pairs.runner, pairs.count);
    let (mut ratios, mut seconds, mut counted, mut translated) = (vec![], vec![], vec![], vec![]);
    for round in 0..rounds {
        let early = round.is_multiple_of(2).then(|| runner.native(command));
        let (timed, profile) = ((pairs.measured)(command)?, runner.profile()?);
        let native = early.unwrap_or_else(|| runner.native(command))?;
        ratios.push(timed.seconds / native.seconds);
        seconds.push(native.seconds);
        counted.push(times(&profile));
        translated.push(times(&runner.profiled(&[], command)?.1));
    }
    let ([low, cost, high], seconds) = (median_interval(ratios), median(seconds));
    println!(
        "The whole command takes {cost:.3} ({low:.3} to {high:.3}) times the native {seconds:.2} s.\n"
    );
    println!("| Loop | Counters | Translator | Ratio |\n|---|--:|--:|--:|");
    let mut is_met = cost <= MOST_COST;
    let names = counted.iter().chain(&translated).flat_map(BTreeMap::keys);
    for name in std::collections::BTreeSet::from_iter(names) {
        let [ours, theirs] = [&counted, &translated]
            .map(|runs| median(runs.iter().map(|it| it.get(name).copied().unwrap_or(0.0))));
        if ours.max(theirs) >= HOT * seconds {
            println!(
                "| {name} | {ours:.3} s | {theirs:.3} s | {:.2} |",
                ours / theirs
            );
            is_met &= (ours / theirs - 1.0).abs() <= MOST_DIFFERENCE;
        }
    }
    Ok(is_met)
}
