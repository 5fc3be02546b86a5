//! A GPU with the kernels loaded. All its work goes in order through the default stream.

use std::ffi::CString;

use cudarc::driver::DriverError;
use cudarc::driver::result::{self, ctx, event, module, primary_ctx, stream};
use cudarc::driver::sys::{self, CUdevice, CUevent, CUevent_flags, CUfunction, CUresult};

use super::{Compiler, Description, FUNCTIONS, Launch, devices, failed};
use crate::Error;

/// The first with an atomic addition of doubles.
const OLDEST_ARCHITECTURE: u32 = 60;

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

/// It stays on the thread that opened it, where its context is current.
///
/// After a kernel's fault every call fails, and only a new process can use the GPU again.
pub struct Device {
    pub description: Description,
    handle: CUdevice,
    functions: Vec<CUfunction>,
    events: [CUevent; 2],
    elapsed_time: ElapsedTime,
}

impl Device {
    pub fn open(number: u32) -> Result<Self, Error> {
        let (description, compiler) = (Description::of(number)?, Compiler::find()?);
        if description.architecture < OLDEST_ARCHITECTURE {
            return Err(Error::OldDevice(description.compute_capability()));
        }
        if compiler.version.0 > description.driver.0 {
            let (nvrtc, driver) = (compiler.version, description.driver);
            return Err(Error::NewCompiler { nvrtc, driver });
        }
        let image = compiler.compile(description.architecture)?;
        Self::load(number, description, &image).map_err(failed("opening the GPU"))
    }

    fn load(number: u32, description: Description, image: &[u8]) -> Result<Self, DriverError> {
        let handle = result::device::get(number as i32)?;
        // SAFETY: the driver gave the handle, NVRTC the image, and each call the next one's input.
        // `ElapsedTime` is the function's type in cuda.h.
        unsafe {
            ctx::set_current(primary_ctx::retain(handle)?)?;
            let module = module::load_data(image.as_ptr().cast())?;
            let function = |name| module::get_function(module, CString::new(name).expect("a name"));
            let functions: Result<_, _> = FUNCTIONS.into_iter().map(function).collect();
            let event = || event::create(CUevent_flags::CU_EVENT_DEFAULT);
            // cudarc would call its second version, which drivers lack before CUDA 12.8.
            let elapsed_time = sys::culib().get::<ElapsedTime>("cuEventElapsedTime");
            Ok(Self {
                description,
                handle,
                functions: functions?,
                events: [event()?, event()?],
                elapsed_time: *elapsed_time.or(Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)))?,
            })
        }
    }

    pub fn free_bytes(&self) -> Result<u64, Error> {
        let (free, _) = result::mem_get_info().map_err(failed("asking for the free memory"))?;
        Ok(free as u64)
    }

    /// Queues it. A kernel reaches only the device's memory, where a bad address is an error.
    pub(crate) fn launch(&self, launch: &Launch) -> Result<(), Error> {
        let blocks = launch.threads.div_ceil(launch.block_threads.into()) as u32;
        if blocks == 0 {
            return Ok(());
        }
        let index = FUNCTIONS.iter().position(|&it| it == launch.function);
        let function = self.functions[index.expect("a kernel of kernels.cu")];
        let (grid, block) = ((blocks, 1, 1), (launch.block_threads, 1, 1));
        let parameters = &mut [(&raw const launch.arguments).cast_mut().cast()];
        // SAFETY: every kernel takes one `Arguments`, which the driver copies before it returns.
        unsafe { result::launch_kernel(function, grid, block, 0, stream::null(), parameters) }
            .map_err(failed("running a kernel"))
    }

    /// By the device's own clock, of what `queue` gives it to do.
    pub(crate) fn seconds(&self, queue: impl FnOnce() -> Result<(), Error>) -> Result<f64, Error> {
        let ([start, end], failed) = (self.events, failed("running a kernel"));
        let mut milliseconds = 0.0;
        // SAFETY: the events are of the present context, and the last call writes one float.
        unsafe {
            event::record(start, stream::null()).map_err(&failed)?;
            queue()?;
            event::record(end, stream::null()).map_err(&failed)?;
            event::synchronize(end).map_err(&failed)?;
            ((self.elapsed_time)(&mut milliseconds, start, end).result()).map_err(&failed)?;
        }
        Ok(1e-3 * f64::from(milliseconds))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: the context was retained when the device was opened.
        let _ = unsafe { primary_ctx::release(self.handle) };
    }
}

impl Description {
    pub fn of(number: u32) -> Result<Self, Error> {
        let all = devices()?;
        let found = all.get(number as usize).cloned();
        found.ok_or(Error::NoSuchDevice {
            asked: number,
            count: all.len(),
        })
    }
}
