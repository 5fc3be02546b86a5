//! cuSPARSE's CSR product with its default algorithm, to compare with.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::cusparse::sys::cudaDataType::CUDA_R_64F as F64;
use cudarc::cusparse::sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO as FROM_0;
use cudarc::cusparse::sys::cusparseIndexType_t::CUSPARSE_INDEX_32I as I32;
use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as AS_IT_IS;
use cudarc::cusparse::sys::cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT as DEFAULT;
use cudarc::cusparse::sys::{self, cusparseStatus_t, libraryPropertyType};
use rprof_kernels::sparse::Matrix;

use super::{Buffer, Device};
use crate::Error;
use crate::version::Version;

/// `None` unless cuSPARSE 11 or later is installed.
pub fn cusparse_version() -> Option<Version> {
    let property = |kind| {
        let mut value = 0;
        // SAFETY: loading runs only cuSPARSE's initialisers, and the call writes one integer.
        let is_found = unsafe {
            sys::is_culib_present() && sys::cusparseGetProperty(kind, &mut value).result().is_ok()
        };
        is_found.then_some(value)
    };
    let major = property(libraryPropertyType::MAJOR_VERSION).filter(|&major| major >= 11)?;
    let minor = property(libraryPropertyType::MINOR_VERSION)?;
    Some(Version(major, minor))
}

pub struct Cusparse<'a> {
    handle: sys::cusparseHandle_t,
    matrix: sys::cusparseSpMatDescr_t,
    x: sys::cusparseDnVecDescr_t,
    y: sys::cusparseDnVecDescr_t,
    scratch: u64,
    buffers: Vec<Buffer<'a>>,
}

/// Calls one of the functions that share the arguments of y = 1 A x + 0 y.
macro_rules! call {
    ($function:ident, $it:expr, $last:expr) => {{
        let [one, zero] = [&1.0, &0.0].map(|it: &'static f64| std::ptr::from_ref(it).cast());
        let Cusparse {
            handle,
            matrix,
            x,
            y,
            ..
        } = $it;
        check(sys::$function(
            handle, AS_IT_IS, one, matrix, x, zero, y, F64, DEFAULT, $last,
        ))
    }};
}

impl<'a> Cusparse<'a> {
    /// Only if there is a [`cusparse_version`].
    pub fn new(
        device: &'a Device,
        matrix: &Matrix,
        x: &'a Buffer,
        y: &'a Buffer,
    ) -> Result<Self, Error> {
        let (starts, columns, values) = matrix.arrays();
        let mut it = Self {
            handle: null_mut(),
            matrix: null_mut(),
            x: null_mut(),
            y: null_mut(),
            scratch: 0,
            buffers: vec![
                Buffer::with(device, starts)?,
                Buffer::with(device, columns)?,
                Buffer::with(device, values)?,
            ],
        };
        let [rows, cols, entries] = [matrix.rows(), matrix.cols(), values.len()].map(|n| n as i64);
        let [starts, columns, values] = [0, 1, 2].map(|at| pointer(it.buffers[at].address));
        // SAFETY: each call writes one handle or size, and the buffers outlive the descriptors.
        unsafe {
            check(sys::cusparseCreate(&mut it.handle))?;
            let a = &mut it.matrix;
            check(sys::cusparseCreateCsr(
                a, rows, cols, entries, starts, columns, values, I32, I32, FROM_0, F64,
            ))?;
            check(sys::cusparseCreateDnVec(
                &mut it.x,
                cols,
                pointer(x.address),
                F64,
            ))?;
            check(sys::cusparseCreateDnVec(
                &mut it.y,
                rows,
                pointer(y.address),
                F64,
            ))?;
            let mut bytes = 0;
            call!(cusparseSpMV_bufferSize, it, &mut bytes)?;
            let scratch = Buffer::new(device, bytes)?;
            it.scratch = scratch.address;
            it.buffers.push(scratch);
            // Since CUDA 12.4. It makes repeated products faster, so a fair comparison needs it.
            if (sys::culib().get::<*const c_void>("cusparseSpMV_preprocess")).is_ok() {
                call!(cusparseSpMV_preprocess, it, pointer(it.scratch))?;
            }
        }
        Ok(it)
    }

    /// Queues it.
    pub fn multiply(&self) -> Result<(), Error> {
        // SAFETY: `new` made the descriptors and the scratch space.
        unsafe { call!(cusparseSpMV, *self, pointer(self.scratch)) }
    }
}

impl Drop for Cusparse<'_> {
    fn drop(&mut self) {
        // SAFETY: each is destroyed once, if it was made.
        unsafe {
            for vector in [self.x, self.y].into_iter().filter(|it| !it.is_null()) {
                sys::cusparseDestroyDnVec(vector);
            }
            if !self.matrix.is_null() {
                sys::cusparseDestroySpMat(self.matrix);
            }
            if !self.handle.is_null() {
                sys::cusparseDestroy(self.handle);
            }
        }
    }
}

fn pointer(address: u64) -> *mut c_void {
    address as _
}

fn check(status: cusparseStatus_t) -> Result<(), Error> {
    status.result().map_err(|error| Error::Call {
        action: "cuSPARSE",
        cause: format!("{:?}", error.0),
    })
}
