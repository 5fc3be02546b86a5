//! Who is charged for what a thread does, whichever back end counts it.

mod accounts;
mod coverage;

pub use accounts::{Account, Accounts, Scope, Subtract, Thread, region_path};
pub use coverage::{Open, OwnRegions};
