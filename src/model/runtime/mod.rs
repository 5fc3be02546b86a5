//! The roofline of one run: how long each loop's own instructions and accesses must take, and how
//! long they would take after a fix.

mod advice;
mod bandwidths;
mod ceilings;
mod core_fixes;
mod core_rates;
mod fix;
mod math_library;
mod memory_fixes;
mod remarks;
mod row_fixes;
mod split;
mod times;
mod waiting;
mod walls;
mod work;

pub(super) use advice::advice;
pub(super) use ceilings::ceilings;
pub(super) use remarks::remarks;
pub(super) use split::Split;
pub(super) use times::Rates;
pub(super) use waiting::spinning_share;
pub(super) use walls::walls;

use crate::profile::Row;
use crate::profile::detail::Part;

fn parts(row: &Row) -> &[Part] {
    row.detail.as_ref().map_or(&[], |detail| &detail.parts)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.abs())
}

/// Two digits, or a whole number.
fn rounded(value: f64) -> String {
    let decimals = match value {
        ..0.995 => 2,
        ..9.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
