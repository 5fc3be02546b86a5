//! Who is charged for what a thread does, whichever back end counts it.

mod accounts;

pub use accounts::{Account, Accounts, Scope, region_path};
