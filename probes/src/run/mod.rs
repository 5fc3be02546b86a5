//! Times trials on pinned threads.

mod pool;
mod rounds;
mod timeline;
mod turns;
mod worker;

pub use pool::Pool;
pub use rounds::{Timed, run_rounds};
