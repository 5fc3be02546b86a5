//! What all kernels are made of.

mod array;
mod error;
mod host;
mod kernel;
mod plan;
mod run;
mod setup;
mod space;
mod team;

pub use array::{Array, Plain, Shared};
pub use error::Error;
pub use host::{Host, host};
pub use kernel::{Cost, Instance, Kernel, Size, compare, sample};
pub use plan::{COMMAND, LADDER, Plan, Request, TUNED, Variant, variants};
pub use run::Declared;
pub use setup::Setup;
pub use space::{Parameter, Settings, Step, space};
pub use team::{Team, share};
