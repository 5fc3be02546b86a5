//! A row's limit in plain words, and how near the row comes to it.

use crate::model::{AT_THE_ROOF, Analysis, Binding, EXPLAINED, Interval};
use crate::profile::Row;

/// The roof that alone accounts for most of the time, where the model has named no limit.
pub fn likely_roof(analysis: &Analysis) -> Option<&Binding> {
    let is_open = analysis.limit.is_none() && analysis.above_roof.is_none();
    let binding = analysis
        .verdict
        .binding
        .as_ref()
        .filter(|it| is_open && !it.blind)?;
    (binding.share.estimate()? >= EXPLAINED).then_some(binding)
}

/// `None` if nothing explains the time.
pub fn words(analysis: &Analysis) -> Option<String> {
    let binding = analysis.verdict.binding.as_ref();
    let is_far_below = binding.is_some_and(|it| it.share.high < EXPLAINED);
    match likely_roof(analysis) {
        Some(binding) => Some(format!("{}?", plainly(binding.roof.name()))),
        None => analysis.limit.map(|limit| match plainly(limit) {
            // Far below the roof, it is how the level is used that costs the time.
            words if is_far_below => words.replace("bandwidth", "accesses"),
            words => words.into(),
        }),
    }
}

fn plainly(limit: &str) -> &str {
    match limit {
        "compute" => "arithmetic",
        "L1" => "L1 bandwidth",
        "L2" => "L2 bandwidth",
        "L3" => "L3 bandwidth",
        "DRAM" => "DRAM bandwidth",
        "scalar" => "scalar code",
        "instructions" => "instruction rate",
        "dependency" => "dependency chain",
        "divider" => "divides, roots",
        "branches" => "missed branches",
        "latency" => "memory latency",
        "sharing" => "cache contention",
        "imbalance" => "uneven threads",
        "kernel" => "operating system",
        other => other,
    }
}

/// The row's speed as a share of what its limit allows. Waiting and the kernel allow no speed.
pub fn reached(row: &Row, analysis: &Analysis) -> Option<Interval> {
    if let Some(binding) = likely_roof(analysis) {
        return Some(binding.share);
    }
    let verdict = &analysis.verdict;
    analysis.limit.filter(|_| verdict.elsewhere.is_none())?;
    let seconds = Interval::seconds(row)?;
    let of_roof = verdict.binding.as_ref().map(|binding| binding.share);
    let modelled =
        (analysis.ceilings.iter().map(|it| it.seconds)).chain(analysis.predicted_seconds);
    let modelled = modelled.filter_map(|it| Interval::new(it, 0.0).over(seconds));
    let share = match of_roof {
        // At a roof, the measured share says more than the model does.
        Some(share) if share.value >= AT_THE_ROOF => share,
        _ => (of_roof.into_iter().chain(modelled)).max_by(|a, b| a.value.total_cmp(&b.value))?,
    };
    // With no prediction, a share far too small for a limit is that of another ceiling.
    let share = Some(share)
        .filter(|it| analysis.predicted_seconds.is_some() || it.value >= 0.8 * EXPLAINED)?;
    // A row that beats the model is at it, within the model's error.
    Some(share.divided_by(share.value.max(1.0)))
}

/// The row's time as a share of the whole run's.
pub fn share_of_run(row: &Row, total: &Row) -> Option<Interval> {
    let whole = total
        .seconds
        .value()
        .filter(|&it| it.is_normal() && it > 0.0)?;
    if std::ptr::eq(row, total) {
        return Some(Interval::new(1.0, 0.0));
    }
    let seconds = Interval::own_seconds(row)?;
    let share = seconds.divided_by(whole.max(seconds.value));
    Some(Interval {
        high: share.high.min(1.0),
        ..share
    })
}
