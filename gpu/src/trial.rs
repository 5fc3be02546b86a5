//! Times one way of multiplying, and checks its result.
//!
//! Each has the device to itself, so one that needs all the memory can run.

use rprof_kernels::sparse::Matrix;

use crate::cuda::Cusparse;
use crate::product::Vectors;
use crate::timing::{Effort, time};
use crate::{Block, Device, Error, Product, Timing, cusparse_version};

pub fn own(device: &Device, matrix: &Matrix, blocks: &[Block]) -> Result<Timing, Error> {
    let product = Product::new(device, matrix, blocks)?;
    let timing = time(device, Effort::FULL, || product.multiply())?;
    product.check(matrix).map(|()| timing)
}

/// `None` if cuSPARSE is not installed, or the matrix has nothing to multiply.
pub fn cusparse(device: &Device, matrix: &Matrix) -> Result<Option<Timing>, Error> {
    if matrix.entries() == 0 || cusparse_version().is_none() {
        return Ok(None);
    }
    let vectors = Vectors::new(device, matrix)?;
    // cuSPARSE does not promise to ignore a NaN in y.
    vectors.y.fill(0..8 * matrix.rows(), 0)?;
    let product = Cusparse::new(device, matrix, &vectors.x, &vectors.y)?;
    let timing = time(device, Effort::FULL, || product.multiply())?;
    vectors.check(matrix).map(|()| Some(timing))
}
