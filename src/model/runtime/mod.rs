//! The roofline of one run: how long each loop's own instructions and accesses must take, and how
//! long they would take after a fix.
//!
//! `work` has a loop's amounts, `rates` turns them into `times`, and `prediction` adds those up.
//! `fixes` change the work and predict again, `split` weighs each part by its measured time, and
//! `advice` ranks the gains.

mod advice;
mod build;
mod ceilings;
mod fixes;
mod limit;
mod notes;
mod obstacles;
mod prediction;
mod rates;
mod results;
mod split;
mod times;
mod walls;
mod work;

pub(super) use advice::advice;
pub(super) use ceilings::ceilings;
pub use limit::EXPLAINED;
pub(super) use limit::limit;
pub(super) use notes::{notes, why_scalar};
pub(super) use prediction::{cycles, predicted_seconds};
pub(super) use rates::Rates;
pub use results::{Advice, Ceiling, Cycles, Stage, Wall};
pub(super) use split::Split;
pub(super) use walls::walls;
