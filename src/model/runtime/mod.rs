//! The roofline of one run: how long each loop's own instructions and accesses must take, and how
//! long they would take after a fix.
//!
//! `work` has a loop's amounts, `rates` turns them into `times`, and `split` fits those to the
//! measured time. `fixes` change the work, and `advice` ranks what they gain.

mod advice;
mod ceilings;
mod fixes;
mod limit;
mod rates;
mod remarks;
mod split;
mod times;
mod waiting;
mod walls;
mod work;

pub(super) use advice::advice;
pub(super) use ceilings::ceilings;
pub(super) use limit::limit;
pub(super) use rates::Rates;
pub(super) use remarks::remarks;
pub(super) use split::Split;
pub(super) use waiting::spinning_share;
pub(super) use walls::walls;

use crate::profile::Row;
use crate::profile::detail::Part;

fn parts(row: &Row) -> &[Part] {
    row.detail.as_ref().map_or(&[], |detail| &detail.parts)
}
