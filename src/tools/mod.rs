//! What `rprof scale`, `sweep`, `tune`, `kernel` and `spmv` add to measuring and reporting. Only
//! the command line imports these.

pub mod gpu;
pub mod handover;
pub mod kernel;
pub mod spmv;
pub mod study;
