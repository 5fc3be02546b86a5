//! Compiles the kernels with NVRTC, which needs no GPU.

use std::ffi::CString;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

use super::SOURCE;
use crate::Error;
use crate::version::Version;

pub struct Compiler {
    pub version: Version,
    /// Those that it has code for, such as 80 for sm_80.
    pub architectures: Vec<u32>,
}

fn failed(error: NvrtcError) -> Error {
    Error::Compile(format!("{:?}", error.0))
}

impl Compiler {
    pub fn find() -> Result<Self, Error> {
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: loading runs only NVRTC's initialisers, and the call writes two integers.
        let is_found = unsafe {
            sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor).result().is_ok()
        };
        if !is_found || (major, minor) < (11, 2) {
            return Err(Error::NoCompiler);
        }
        // SAFETY: it writes one integer.
        (unsafe { sys::nvrtcGetNumSupportedArchs(&mut count) }.result()).map_err(failed)?;
        let mut architectures = vec![0; count as usize];
        // SAFETY: it writes so many.
        (unsafe { sys::nvrtcGetSupportedArchs(architectures.as_mut_ptr()) }.result())
            .map_err(failed)?;
        Ok(Self {
            version: Version(major, minor),
            architectures: architectures.into_iter().map(|it| it as u32).collect(),
        })
    }

    /// Machine code, which a driver older than NVRTC can load too. For a GPU that is newer than
    /// NVRTC it is PTX, which the driver translates.
    pub fn compile(&self, architecture: u32) -> Result<Vec<u8>, Error> {
        let usable = self.architectures.iter().filter(|&&it| it <= architecture);
        let nearest = *usable.max().ok_or(Error::TooOld {
            nvrtc: self.version,
            architecture,
        })?;
        let is_exact = nearest == architecture;
        let kind = if is_exact { "sm" } else { "compute" };
        let source = CString::new(SOURCE).expect("the source is text");
        let program =
            Program(result::create_program(&source, Some(c"kernels.cu")).map_err(failed)?);
        let options = [format!("--gpu-architecture={kind}_{nearest}")];
        // SAFETY: the program exists.
        if let Err(error) = unsafe { result::compile_program(program.0, &options) } {
            return Err(Error::Compile(format!("{:?}\n{}", error.0, program.log())));
        }
        program.image(is_exact).map_err(failed)
    }
}

struct Program(sys::nvrtcProgram);

impl Program {
    fn log(&self) -> String {
        // SAFETY: the program exists.
        let log = unsafe { result::get_program_log(self.0) }.unwrap_or_default();
        let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
        log.trim_end_matches(['\0', '\n']).into()
    }

    fn image(&self, is_machine_code: bool) -> Result<Vec<u8>, NvrtcError> {
        // SAFETY: the program was compiled, and the buffer is as large as NVRTC asks.
        unsafe {
            if !is_machine_code {
                return Ok(bytemuck::cast_slice(&result::get_ptx(self.0)?).to_vec());
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(self.0, &mut size).result()?;
            let mut image = vec![0_u8; size];
            sys::nvrtcGetCUBIN(self.0, image.as_mut_ptr().cast()).result()?;
            Ok(image)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing uses it again.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}
