//! What all kernels are made of.

mod array;
mod error;
mod host;
mod kernel;
mod setup;
mod space;
mod team;

pub use array::{Array, Plain, Shared};
pub use error::Error;
pub use host::{Host, host};
pub use kernel::{Cost, Instance, Kernel, LADDER, Size, TUNED, compare, sample, space};
pub use setup::Setup;
pub use space::{Parameter, Settings, Step};
pub use team::{Team, share};
