//! Tells code that only waits from code that computes.

use crate::profile::Row;
use crate::profile::detail::{Part, Role};

/// What a part waits for, if it does nothing else.
pub fn waits_for(part: &Part) -> Option<&'static str> {
    let arithmetic: f64 = part
        .mix
        .arithmetic
        .iter()
        .map(|it| it.instructions as f64)
        .sum();
    if arithmetic > 0.01 * part.mix.instructions as f64 {
        return None;
    }
    match part.role() {
        Role::Runtime(awaited) => Some(awaited),
        _ => (part.mix.pauses > part.mix.instructions / 100).then_some("another thread"),
    }
}

/// The share of the row's CPU time that samples found in spinning.
pub fn spinning_share(row: &Row) -> Option<f64> {
    let waiting = row.parts().iter().filter(|part| waits_for(part).is_some());
    let seconds: f64 = waiting.filter_map(|part| part.cpu_seconds).sum();
    Some((seconds / row.cpu_seconds.filter(|&it| it > 0.0)?).clamp(0.0, 1.0))
}
