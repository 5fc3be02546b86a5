//! Times trials on pinned threads.

mod pool;
mod rounds;
mod scheduler;
mod timed;
mod timeline;
mod worker;

pub use pool::Pool;
pub use rounds::run_rounds;
pub use timed::Timed;
