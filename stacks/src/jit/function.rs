//! A function that was generated at run time.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JitFunction {
    pub addresses: Range<u64>,
    pub symbol: String,
}
