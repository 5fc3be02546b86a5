//! Why something could not be done on a GPU.

use crate::{Format, Version};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the NVIDIA driver (libcuda.so.1) was not found")]
    NoDriver,
    #[error(
        "this rprof is linked statically, so it cannot load a GPU's driver. One from `cargo install` can"
    )]
    Static,
    #[error("the NVIDIA driver finds no GPU")]
    NoDevices,
    #[error("there is no GPU {asked}: the driver finds {count}, numbered from 0")]
    NoSuchDevice { asked: u32, count: usize },
    #[error(
        "NVRTC 11.2 or later, which compiles the kernels, was not found. Put the directory with \
         libnvrtc.so, from CUDA or from pip's nvidia-cuda-nvrtc-cu12, in LD_LIBRARY_PATH"
    )]
    NoCompiler,
    #[error("NVRTC {nvrtc} has no code for a GPU as old as sm_{architecture}. Use an older NVRTC")]
    TooOld { nvrtc: Version, architecture: u32 },
    #[error("the kernels need compute capability 6.0 or later, and it has {0}")]
    OldDevice(String),
    #[error(
        "the driver is for CUDA {driver}, and cannot load the code of NVRTC {nvrtc}. Put an older \
         NVRTC in its place in LD_LIBRARY_PATH, or update the driver"
    )]
    NewCompiler { nvrtc: Version, driver: Version },
    #[error("NVRTC cannot compile the kernels: {0}")]
    Compile(String),
    #[error("the GPU is out of device memory: {:.1} MB were asked for, and {:.1} MB are free",
        *.needed as f64 / 1e6, *.free as f64 / 1e6)]
    Memory { needed: u64, free: u64 },
    #[error("{action} failed: {cause}")]
    Call { action: &'static str, cause: String },
    #[error("its result is wrong: {0}")]
    Wrong(String),
    /// In the calibration, which can be tried again without that format.
    #[error("{cause}")]
    InFormat { format: Format, cause: Box<Self> },
}

impl Error {
    /// Whether this computer lacks the GPU, as against having one that does not work.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::NoDriver | Self::Static | Self::NoDevices)
    }
}
