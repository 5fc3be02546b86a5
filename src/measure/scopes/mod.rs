//! Who is charged for what a thread does, whichever back end counts it.

mod accounts;
mod coverage;
mod scope;

pub use accounts::{Account, Accounts, Subtract, Thread, region_path};
pub use coverage::{Open, OwnRegions};
pub use scope::{Scope, TOTAL};
