//! Joins the time of a native run to the work of a traced one, if the two did the same work.

use std::collections::HashMap;

use super::Concern;
use super::backend::Figures;
use super::supervise::Run;
use crate::profile::Row;

/// The difference in time that two honest runs may show, beyond the second's error bar.
const TOLERANCE: f64 = 0.3;
/// Shorter rows are too noisy to compare.
const NOISE_SECONDS: f64 = 0.05;

/// The figures of the two runs together, or of the second alone if they differ.
pub fn join(native: &Run, traced: &Run) -> Figures {
    let mut figures = traced.figures.clone();
    if let Some(how) = difference(native, traced) {
        figures.concerns.push(Concern::RunsDiffer(how));
        return figures;
    }
    figures
        .concerns
        .retain(|concern| !matches!(concern, Concern::Distorted(_)));
    let marker_ratio = native
        .figures
        .seconds_per_marker
        .zip(figures.seconds_per_marker)
        .map(|(native, traced)| native / traced);
    if native.figures.code.hits.are_native {
        figures.code.hits = native.figures.code.hits.clone();
    }
    let timed = by_name(&native.figures);
    take_time(&mut figures.total, &native.figures.total, marker_ratio);
    for row in &mut figures.regions {
        take_time(row, timed[row.name.as_str()], marker_ratio);
    }
    figures
}

fn take_time(row: &mut Row, native: &Row, marker_ratio: Option<f64>) {
    // Regions have no CPU time natively. They keep the shares of their time that they had.
    let scale = native
        .seconds
        .zip(row.seconds)
        .map(|(native, traced)| native / traced)
        .filter(|scale| scale.is_finite());
    let scaled = |seconds: Option<f64>| Some(seconds? * scale?);
    row.cpu_seconds = native.cpu_seconds.or(scaled(row.cpu_seconds));
    row.system_seconds = native.system_seconds.or(row
        .system_seconds
        .zip(row.cpu_seconds)
        .map(|(system, cpu)| system.min(cpu)));
    row.marker_seconds = row
        .marker_seconds
        .map(|seconds| seconds * marker_ratio.unwrap_or(1.0));
    row.seconds = native.seconds.filter(|_| row.seconds.is_some());
    row.distorted = false;
    row.error.remove("seconds");
    row.source.extend(native.source.clone());
}

fn by_name(figures: &Figures) -> HashMap<&str, &Row> {
    figures
        .regions
        .iter()
        .map(|row| (row.name.as_str(), row))
        .collect()
}

fn difference(native: &Run, traced: &Run) -> Option<String> {
    if let (Some(first), Some(second)) = (native.exit_code(), traced.exit_code())
        && first != second
    {
        return Some(format!(
            "the first ended with status {first} and the second with {second}"
        ));
    }
    let (first, second) = (by_name(&native.figures), by_name(&traced.figures));
    for row in native.figures.regions.iter().chain(&traced.figures.regions) {
        let calls = |rows: &HashMap<&str, &Row>| {
            rows.get(row.name.as_str())
                .and_then(|row| row.calls)
                .unwrap_or(0)
        };
        if calls(&first) != calls(&second) {
            return Some(format!(
                "\"{}\" had {} calls and then {}",
                row.name,
                calls(&first),
                calls(&second)
            ));
        }
    }
    // A cold file cache or a busy machine slows a run without changing its work.
    let (whole_first, whole_second) = (&native.figures.total, &traced.figures.total);
    let user_seconds = |row: &Row| Some(row.cpu_seconds? - row.system_seconds?);
    let regions = traced
        .figures
        .regions
        .iter()
        .map(|row| (first[row.name.as_str()], row));
    let total = differ(
        user_seconds(whole_first),
        user_seconds(whole_second),
        whole_second,
    )
    .then_some((whole_first, whole_second));
    let (first, second) = total
        .into_iter()
        .chain(regions)
        .find(|(first, second)| differ(first.seconds, second.seconds, second))?;
    let (name, first, second) = (&second.name, first.seconds?, second.seconds?);
    Some(format!(
        "\"{name}\" took {first:.2} s, but the second run's work would take {second:.2} s at its untraced rate"
    ))
}

fn differ(native: Option<f64>, estimated: Option<f64>, traced: &Row) -> bool {
    let Some((native, estimated)) = native.zip(estimated) else {
        return false;
    };
    let error = traced.error.get("seconds").copied().unwrap_or(0.0);
    let too_long = estimated * (1.0 - error) > native * (1.0 + TOLERANCE) + NOISE_SECONDS;
    let too_short = native > estimated * (1.0 + TOLERANCE) + NOISE_SECONDS;
    too_short || too_long && !traced.distorted
}
