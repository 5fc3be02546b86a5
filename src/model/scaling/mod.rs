//! How speed grows with the number of threads: the laws, their fit, and why scaling ends.

mod fit;
mod law;
mod least_squares;
mod limit;
#[cfg(test)]
mod tests;

pub use fit::{Fit, Interval, NoFit, Timing, fit};
pub use law::{Law, Shape, serial_fraction};
pub use limit::{Limit, limit};
