//! Judges rows against a machine's roofs. Every function here is pure.

mod above_roof;
mod analysis;
mod declared;
mod interval;
mod limits;
mod runtime;
pub mod scaling;
pub mod spread;
mod time;
mod verdict;
mod waiting;

pub use above_roof::{Cause, OTHER_MACHINE, above_roof, exceeded_roofs};
pub use analysis::{Analyser, Analysis};
pub use declared::{Attained, attained};
pub use interval::{Interval, Knowledge, ROUGH};
pub use limits::{Limit, Roof, limits, precision_shares};
pub use runtime::{Advice, Ceiling, Cycles, EXPLAINED, Stage, Wall};
pub use time::{KERNEL_TIME_LIMIT, time_warnings};
pub use verdict::{AT_THE_ROOF, Binding, Bound, NEGLIGIBLE_TRAFFIC, Verdict, judge};
