//! The list of kernels.

use crate::frame::{Error, Kernel};
use crate::{dgemm, dgemv, dot, fft, lbmhd, sparse, stencil, stream};

/// In the order in which they are listed.
pub static KERNELS: &[&dyn Kernel] = &[
    &stream::Stream::Copy,
    &stream::Stream::Scale,
    &stream::Stream::Add,
    &stream::Stream::Triad,
    &dot::Dot,
    &stream::Stream::Daxpy,
    &dgemv::Dgemv,
    &dgemm::Dgemm,
    &fft::Fft,
    &stencil::Stencil,
    &lbmhd::Lbmhd,
    &sparse::Spmv,
];

pub fn find(name: &str) -> Result<&'static dyn Kernel, Error> {
    let found = KERNELS.iter().copied().find(|kernel| kernel.name() == name);
    found.ok_or_else(|| Error::unknown("kernel", name, KERNELS.iter().map(|kernel| kernel.name())))
}
