//! Memory on the device.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use cudarc::driver::DriverError;
use cudarc::driver::result::{self, stream};
use cudarc::driver::sys::CUresult;

use super::{Device, failed};
use crate::Error;

pub struct Buffer<'a> {
    pub address: u64,
    bytes: usize,
    device: PhantomData<&'a Device>,
}

impl<'a> Buffer<'a> {
    pub fn new(device: &'a Device, bytes: usize) -> Result<Self, Error> {
        // SAFETY: the host never reads the memory in place. The driver refuses a size of 0.
        match unsafe { result::malloc_sync(bytes.max(1)) } {
            Ok(address) => Ok(Self {
                address,
                bytes,
                device: PhantomData,
            }),
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Err(Error::Memory {
                needed: bytes as u64,
                free: device.free_bytes()?,
            }),
            Err(error) => Err(failed("allocating device memory")(error)),
        }
    }

    pub fn with<T: Pod>(device: &'a Device, data: &[T]) -> Result<Self, Error> {
        let buffer = Self::new(device, size_of_val(data))?;
        if !data.is_empty() {
            // SAFETY: the buffer is as large as the data.
            unsafe { result::memcpy_htod_sync(buffer.address, data) }
                .map_err(failed("copying to the GPU"))?;
        }
        Ok(buffer)
    }

    pub fn filled(device: &'a Device, bytes: usize, byte: u8) -> Result<Self, Error> {
        let buffer = Self::new(device, bytes)?;
        buffer.fill(0..bytes, byte).map(|()| buffer)
    }

    /// Queues it.
    pub fn fill(&self, bytes: Range<usize>, byte: u8) -> Result<(), Error> {
        assert!(bytes.end <= self.bytes);
        if bytes.is_empty() {
            return Ok(());
        }
        let start = self.address + bytes.start as u64;
        // SAFETY: the range is inside the buffer.
        unsafe { result::memset_d8_async(start, byte, bytes.len(), stream::null()) }
            .map_err(failed("filling device memory"))
    }

    /// Queues the driver's own copy.
    pub fn copy_from(&self, source: &Self) -> Result<(), Error> {
        let bytes = self.bytes.min(source.bytes);
        // SAFETY: both have so many bytes.
        unsafe { result::memcpy_dtod_async(self.address, source.address, bytes, stream::null()) }
            .map_err(failed("copying on the GPU"))
    }

    /// Waits for the work that is queued.
    pub fn read(&self) -> Result<Vec<f64>, Error> {
        let mut values = vec![0.0; self.bytes / size_of::<f64>()];
        if !values.is_empty() {
            // SAFETY: the buffer is at least as large.
            unsafe { result::memcpy_dtoh_sync(&mut values, self.address) }
                .map_err(failed("copying from the GPU"))?;
        }
        Ok(values)
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: it is freed once, and the driver first waits for the kernels that use it.
        let _ = unsafe { result::free_sync(self.address) };
    }
}
