//! The GPUs that the driver finds.

use cudarc::driver::DriverError;
use cudarc::driver::result::{self, device};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{self, CUresult};

use super::failed;
use crate::Error;
use crate::version::Version;

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Description {
    pub name: String,
    /// 80 for compute capability 8.0.
    pub architecture: u32,
    pub multiprocessors: u32,
    pub resident_threads: u32,
    pub l2_bytes: u64,
    pub memory_bytes: u64,
    /// The latest CUDA that the driver supports.
    pub driver: Version,
}

impl Description {
    pub fn compute_capability(&self) -> String {
        format!("{}.{}", self.architecture / 10, self.architecture % 10)
    }
}

/// In the driver's order, and never empty.
pub fn devices() -> Result<Vec<Description>, Error> {
    const OLDEST_DRIVER: Version = Version(11, 2);
    if cfg!(target_feature = "crt-static") {
        return Err(Error::Static);
    }
    // SAFETY: loading the driver runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::NoDriver);
    }
    match result::init() {
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => return Err(Error::NoDevices),
        // The toolkit has a library of the driver's name for linking, which does nothing.
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => return Err(Error::NoDriver),
        other => other.map_err(failed("starting the NVIDIA driver"))?,
    }
    let (mut version, failed) = (0, failed("listing the GPUs"));
    // SAFETY: it writes one integer.
    (unsafe { sys::cuDriverGetVersion(&mut version) }.result()).map_err(&failed)?;
    let driver = Version(version / 1000, version % 1000 / 10);
    if driver < OLDEST_DRIVER {
        return Err(Error::Call {
            action: "starting the NVIDIA driver",
            cause: format!("it is for CUDA {driver}, and {OLDEST_DRIVER} or later is needed"),
        });
    }
    match device::get_count().map_err(&failed)? {
        0 => Err(Error::NoDevices),
        count => ((0..count).map(|number| describe(number, driver).map_err(&failed))).collect(),
    }
}

fn describe(number: i32, driver: Version) -> Result<Description, DriverError> {
    let handle = device::get(number)?;
    // SAFETY: the driver gave the handle.
    let get = |attribute| unsafe { device::get_attribute(handle, attribute) }.map(|it| it as u32);
    let multiprocessors = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    Ok(Description {
        name: device::get_name(handle)?,
        architecture: 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        multiprocessors,
        resident_threads: multiprocessors
            * get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        l2_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        // SAFETY: as above.
        memory_bytes: unsafe { device::total_mem(handle) }? as u64,
        driver,
    })
}
