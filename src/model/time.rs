//! Time that a row did not spend on its own instructions.

use super::waiting::spinning_share;
use crate::profile::{Profile, Row, Warning};
use crate::words::number::percent;

/// The kernel charges CPU time in ticks of up to 10 ms, so fewer than three say little.
pub(super) const LEAST_ACCOUNTED_SECONDS: f64 = 0.03;

const MARKER_COST_LIMIT: f64 = 0.05;
pub const KERNEL_TIME_LIMIT: f64 = 0.20;

/// How many rows one warning names.
const MOST_NAMED: usize = 5;

/// The share of the row's CPU time that was in the kernel, if there is enough to tell.
pub(super) fn kernel_share(row: &Row) -> Option<f64> {
    let system = row
        .system_seconds
        .filter(|&seconds| seconds >= LEAST_ACCOUNTED_SECONDS)?;
    share(system, row.cpu_seconds?)
}

/// Whether the kernel's time went on page faults, as opposed to system calls.
pub(super) fn is_faulting(row: &Row) -> Option<bool> {
    /// Clearing a huge page takes up to this long.
    const LONGEST_FAULT: f64 = 500e-6;
    let detail = row.detail.as_ref()?;
    let (faults, calls) = (detail.page_faults? as f64, detail.system_calls? as f64);
    Some(faults > calls && faults * LONGEST_FAULT > row.system_seconds?)
}

/// The least share of the row's time in which no thread did more than spin, if there is enough to
/// tell. Of several ranks, it is their mean share.
pub(super) fn waiting_share(row: &Row) -> Option<f64> {
    let (seconds, summed) = (row.seconds.value()?, row.summed_seconds()?);
    let cpu = row.cpu_seconds.filter(|&cpu| cpu >= 0.0)?;
    let idle = summed - cpu * (1.0 - spinning_share(row).unwrap_or(0.0));
    share(idle, summed).filter(|share| share * seconds >= LEAST_ACCOUNTED_SECONDS)
}

fn marker_share(row: &Row) -> Option<f64> {
    share(row.marker_seconds?, row.seconds.value()?)
}

fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0 && part.is_finite()).then(|| (part / whole).min(1.0))
}

/// At most one `marker-cost` and one `kernel-time` warning, each naming the longest rows it affects.
pub fn time_warnings(profile: &Profile) -> Vec<Warning> {
    // Outside its regions, a reference kernel only sets up its data.
    let total = profile.kernel.is_none().then_some(&profile.total);
    let everything = total.into_iter().chain(&profile.regions);
    let markers =
        rows_over(profile.regions.iter(), marker_share, MARKER_COST_LIMIT).map(|rows| Warning {
            kind: "marker-cost".into(),
            message: format!(
                "Markers took much of the time of {rows}, which lowers the rates shown. \
                 Put them around more work, such as the enclosing loop."
            ),
        });
    let kernel = rows_over(everything, kernel_share, KERNEL_TIME_LIMIT).map(|rows| Warning {
        kind: "kernel-time".into(),
        message: format!(
            "The kernel took much of the CPU time of {rows}. Its time is counted but its work is \
             not. The usual causes are I/O and page faults: touch new memory before a region, \
             and reuse it."
        ),
    });
    markers.into_iter().chain(kernel).collect()
}

/// A list such as `"init" (55%), "total" (27%)`, unless it would be empty.
fn rows_over<'a>(
    rows: impl Iterator<Item = &'a Row>,
    share_of: fn(&Row) -> Option<f64>,
    limit: f64,
) -> Option<String> {
    let mut over: Vec<_> = rows
        .filter_map(|row| Some((row, share_of(row).filter(|&share| share > limit)?)))
        .collect();
    over.sort_by(|a, b| a.0.longest_first(b.0));
    let named = over.iter().take(MOST_NAMED);
    let named: Vec<_> = named
        .map(|(row, share)| format!("\"{}\" ({})", row.name, percent(*share)))
        .collect();
    match over.len() {
        0 => None,
        1..=MOST_NAMED => Some(named.join(", ")),
        count => Some(format!(
            "{} and {} more",
            named.join(", "),
            count - MOST_NAMED
        )),
    }
}
