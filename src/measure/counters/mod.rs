//! The back end that reads hardware counters while the program runs natively.
//!
//! An [`EventSet`] is fitted to the PMU as a [`Plan`], which the self-check makes a trusted
//! [`Setup`]. In a run, each thread gets the plan's groups before its first instruction, markers have
//! them read, and the changes are charged to the regions that were open.

mod accounting;
mod backend;
mod both;
mod choice;
mod figures;
mod history;
mod host;
mod obstacle;
mod offer;
mod perf;
mod plan;
mod planner;
mod pmu;
mod reader;
mod recording;
mod rows;
mod samples;
mod self_check;
mod set;
mod setup;
mod stacks;
mod uncore;
mod verdict;
mod warning;

pub(super) use backend::Counters;
pub(super) use both::take_best;
pub use figures::Miss;
pub use host::{Host, Settings};
pub use obstacle::Obstacle;
pub use offer::{set_for, uncore as usable_uncore};
pub(super) use perf::{Group, Trials};
pub use plan::Plan;
pub use planner::{PlanError, Planner};
pub use pmu::{Code, Pmus};
pub use recording::{Outcome, Recording};
pub(super) use rows::assumed_precision;
pub use self_check::{LOAD_COMMAND, Load, Loops, Round};
pub use set::{Cpu, Event, EventSet, Quantity, Section};
pub use setup::Setup;
pub use uncore::Uncore;
pub use verdict::{Known, Verdict};

pub use super::reading::{Reading, Readings, Turn};
