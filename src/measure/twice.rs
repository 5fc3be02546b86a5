//! Joins the time of a native run to the work of a traced one, if the two did the same work.

mod runs;
mod times;

use std::collections::HashMap;

use times::{Cpu, Times, Wall};

use super::RunWarning;
use super::backend::Figures;
use super::supervise::Run;
use crate::profile::{Figure, Row, Source};

/// The figures of the two runs together, or of the second alone if they differ. Times are no
/// evidence against a `repeatable` program, whose second run shows no untraced rate.
pub fn join(native: &Run, traced: &Run, repeatable: bool) -> Figures {
    let mut figures = traced.figures.clone();
    let timed = timed_regions(&native.figures);
    let by_time = || time_difference(native, traced).filter(|_| !repeatable);
    if let Some(how) = outcome_difference(native, traced).or_else(by_time) {
        figures.warnings.push(RunWarning::RunsDiffer(how));
        return figures;
    }
    let marker_ratio = native
        .figures
        .seconds_per_marker
        .zip(figures.seconds_per_marker)
        .map(|(native, traced)| native / traced);
    if native.figures.code.hits.are_native {
        figures.code.hits = native.figures.code.hits.clone();
    }
    figures.code.hits.lack_locked_memory |= native.figures.code.hits.lack_locked_memory;
    let cpu = Cpu::of(&native.figures.total, &traced.figures.total);
    take_time(&mut figures.total, &native.figures.total, cpu, marker_ratio);
    for row in &mut figures.regions {
        if let Some(native) = timed.get(row.name.as_str()) {
            take_time(row, native, cpu, marker_ratio);
        }
    }
    if repeatable {
        let rows = figures.regions.iter_mut().chain([&mut figures.total]);
        let native = rows.filter(|row| row.seconds.is_from(Source::Native));
        native.for_each(|row| row.seconds.set_error(None));
    }
    figures.warnings.retain_mut(|warning| match warning {
        RunWarning::Distorted(names) => {
            names.retain(|name| {
                figures
                    .regions
                    .iter()
                    .any(|row| row.distorted && row.name == *name)
            });
            !names.is_empty()
        }
        // It was the second run that waited, and its time is not used.
        RunWarning::Starved(_) => false,
        _ => true,
    });
    let warnings = native.figures.warnings.iter();
    let of_the_time = warnings.filter(|it| matches!(it, RunWarning::Stolen(_)));
    figures.warnings.extend(of_the_time.cloned());
    super::counters::take_best(&mut figures, &native.figures);
    figures
}

fn take_time(row: &mut Row, native: &Row, cpu: Cpu, marker_ratio: Option<f64>) {
    let Some(times) = Times::of(native, row, cpu) else {
        return;
    };
    // Regions have no CPU time natively. They keep the shares of their time that they had.
    let scale = Some(times.native / times.estimated).filter(|scale| scale.is_finite());
    let scaled = |seconds: Option<f64>| Some(seconds? * scale?);
    row.cpu_seconds = native.cpu_seconds.or(scaled(row.cpu_seconds));
    row.system_seconds = native.system_seconds.or(row
        .system_seconds
        .zip(row.cpu_seconds)
        .map(|(system, cpu)| system.min(cpu)));
    row.marker_seconds = row
        .marker_seconds
        .map(|seconds| seconds * marker_ratio.unwrap_or(1.0));
    row.seconds = Figure::new(times.native, Source::Native).with_error(times.doubt());
    row.distorted = false;
    (row.ranks.iter_mut()).for_each(|ranks| ranks.take_times(native.ranks.as_deref()));
}

fn by_name(figures: &Figures) -> HashMap<&str, &Row> {
    figures
        .regions
        .iter()
        .map(|row| (row.name.as_str(), row))
        .collect()
}

/// Natively, nothing stops the clock of a region that a thread left open when it ended.
fn timed_regions(native: &Figures) -> HashMap<&str, &Row> {
    let mut rows = by_name(native);
    for warning in &native.warnings {
        if let RunWarning::LeftOpen(names) = warning {
            names.iter().for_each(|name| _ = rows.remove(name.as_str()));
        }
    }
    rows
}

fn outcome_difference(native: &Run, traced: &Run) -> Option<String> {
    if let (Some(first), Some(second)) = (native.exit_code(), traced.exit_code())
        && first != second
    {
        return Some(format!(
            "the first ended with status {first} and the second with {second}"
        ));
    }
    let runs = [by_name(&native.figures), by_name(&traced.figures)];
    let mut rows = native.figures.regions.iter().chain(&traced.figures.regions);
    rows.find_map(|Row { name, .. }| {
        let calls = |rows: &HashMap<&str, &Row>| rows.get(name.as_str())?.calls;
        let [first, second] = runs.each_ref().map(|rows| calls(rows).unwrap_or(0));
        (first != second).then(|| format!("\"{name}\" had {first} calls and then {second}"))
    })
}

fn time_difference(native: &Run, traced: &Run) -> Option<String> {
    let (first, second) = (&native.figures, &traced.figures);
    let cpu = Cpu::of(&first.total, &second.total);
    let (timed, paused) = (timed_regions(first), second.paused_seconds);
    let regions = second.regions.iter().filter_map(|row| {
        let wall = Wall::of_region(*second.wall_seconds.get(&row.name)?, paused);
        Some((*timed.get(row.name.as_str())?, row, wall))
    });
    let whole = Wall::of_program(traced.wall.as_secs_f64(), paused);
    let total = (&first.total, &second.total, whole);
    regions.chain([total]).find_map(|(first, second, wall)| {
        let times = Times::of(first, second, cpu)?;
        let (name, Times { native, estimated, .. }) = (&second.name, times);
        if times.ended_by_clock(wall) {
            Some(format!(
                "\"{name}\" took about {native:.2} s both times although tracing slowed it, so a clock seems to end it"
            ))
        } else {
            times.disagree().then(|| format!(
                "\"{name}\" took {native:.2} s, but the second run's work would take {estimated:.2} s at its untraced rate"
            ))
        }
    })
}
