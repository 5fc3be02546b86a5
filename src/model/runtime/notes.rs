//! Says what in a row is not arithmetic, and what the model cannot tell.

use super::fixes::finding::place;
use super::fixes::vectors::{obstacles, vectorize};
use super::split::Split;
use crate::model::time::{LEAST_ACCOUNTED_SECONDS, is_faulting};
use crate::profile::detail::Mix;
use crate::words::number::percent;

const NOTABLE_SHARE: f64 = 0.2;

pub fn notes(split: &Split) -> Vec<String> {
    let is_notable =
        |share: f64| share >= NOTABLE_SHARE && share * split.seconds >= LEAST_ACCOUNTED_SECONDS;
    let mut notes = Vec::new();
    for (cause, share) in split
        .spinning
        .iter()
        .filter(|it| it.1 >= NOTABLE_SHARE / 2.0)
    {
        notes.push(format!(
            "{} of the CPU time is spinning or waiting for {cause}, and is left out of the mix.",
            percent(*share)
        ));
    }
    if is_notable(split.asleep) {
        notes.push(format!(
            "No thread ran for {} of the time: it waited for I/O, a device, a lock, a timer or a busy CPU.",
            percent(split.asleep)
        ));
    }
    let kernel = split.row.system_seconds.zip(split.row.cpu_seconds);
    let kernel = kernel.map_or(0.0, |(system, cpu)| (system / cpu).min(1.0));
    if is_notable(kernel) && is_faulting(split.row) == Some(false) {
        notes.push(format!(
            "{} of the CPU time is in the kernel, on I/O and other system calls.",
            percent(kernel)
        ));
    }
    let of_parts =
        |count: fn(&Mix) -> u64| split.sum(|it| it.part.map_or(0.0, |it| count(&it.mix) as f64));
    let integers = of_parts(|mix| mix.integer_vectors) / of_parts(|mix| mix.instructions);
    if integers >= NOTABLE_SHARE {
        notes.push(format!(
            "{} of the instructions are integer SIMD, which W leaves out.",
            percent(integers)
        ));
    }
    let overstated = split.sum(|it| if it.is_overstated { it.share } else { 0.0 });
    if overstated >= NOTABLE_SHARE / 2.0 {
        notes.push(format!("{} of the time is in code that seems to move more than a roof allows, and gets no advice. Most likely its simulated traffic is too high, or its sampled time too short.", percent(overstated.min(1.0))));
    }
    notes.extend(gap(split).map(String::from));
    notes
}

/// Of the longest part, if it is a scalar loop.
pub fn why_scalar(split: &Split) -> Option<String> {
    let slice = split.longest().filter(|it| it.work.flops() > 0.0)?;
    let (part, causes) = (slice.part?, obstacles(slice, split)?.causes()?);
    let place = place(&part.name, part.file.as_deref(), part.line);
    let fix = vectorize(slice, split).filter(|_| slice.is_explained());
    let verdict = match fix.is_some_and(|it| it.gain(slice, split.rates).is_none()) {
        true => " Vector code would be no faster.",
        false => "",
    };
    Some(format!("{place} is scalar because {causes}.{verdict}"))
}

fn gap(split: &Split) -> Option<&'static str> {
    let longest = split
        .longest()
        .filter(|it| it.share >= NOTABLE_SHARE && split.seconds >= LEAST_ACCOUNTED_SECONDS)?;
    if split.is_counted() {
        Some(
            "Counters give only the ceilings of vector width, FP fraction and imbalance; `rprof run --backend both` gives the rest.",
        )
    } else if split.is_untraced() {
        Some(
            "Its mix is from decoded code and samples. Limits from strides, latency and a loop's own traffic need a trace: `rprof run --backend both`.",
        )
    } else if longest.is_overstated {
        None
    } else if !longest.work.has_all_traffic {
        Some(
            "Traffic beyond L1 was not measured, so memory may limit any gain; `rprof run --twice` measures it.",
        )
    } else if longest.work.flops() > 0.0 && split.explained_share() < 0.5 {
        Some("The model does not explain this time, so it promises no gain for the code.")
    } else if !split.rates.core.is_measured {
        Some(
            "Latencies and the cost of strides are usual values; `rprof probe` measures this machine's.",
        )
    } else {
        None
    }
}
