//! Times trials on pinned threads.

mod pool;
mod rounds;
mod scheduler;
mod timeline;
mod worker;

pub use pool::Pool;
pub use rounds::{Timed, run_rounds};
