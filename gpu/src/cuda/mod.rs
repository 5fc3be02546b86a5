//! Safe wrappers of the driver, NVRTC and cuSPARSE.
//!
//! cudarc panics when a library or a function is missing, so each library and its version are
//! looked for before the first call.

mod compiler;
mod device;
mod listing;
mod memory;
mod sparse;

pub use compiler::Compiler;
use cudarc::driver::DriverError;
pub use device::Device;
pub use listing::{Description, devices};
pub use memory::Buffer;
pub use sparse::{Cusparse, cusparse_version};

use crate::Error;

pub const SOURCE: &str = include_str!("../kernels.cu");
pub const WARP: usize = 32;

/// The same as in kernels.cu, with addresses on the device.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Arguments {
    pub starts: u64,
    pub row_numbers: u64,
    pub columns: u64,
    pub values: u64,
    pub x: u64,
    pub y: u64,
    pub count: u64,
    pub rows: u32,
    pub cols: u32,
    pub width: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// One of [`FUNCTIONS`].
    pub function: &'static str,
    /// Rounded up to whole blocks.
    pub threads: u64,
    pub block_threads: u32,
    pub arguments: Arguments,
}

const FUNCTIONS: [&str; 12] = [
    "csr_scalar",
    "csr_vector",
    "csr_balanced",
    "coo",
    "ell",
    "sell",
    "dia",
    "nothing",
    "peak_f64",
    "peak_f32",
    "load",
    "copy",
];

/// For `map_err`. It gives the driver's words and the name that users can search for.
fn failed(action: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| Error::Call {
        action,
        cause: match error.error_string() {
            Ok(words) => format!("{} ({:?})", words.to_string_lossy(), error.0),
            Err(_) => format!("{:?}", error.0),
        },
    }
}
