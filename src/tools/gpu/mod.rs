//! What the commands that take `--gpu` have in common.
//!
//! After a kernel's fault, CUDA fails every later call of that process. So a [`worker`] process
//! does all the work on the device, and a new one takes over after a failure.

pub mod worker;

use std::path::Path;

use anyhow::{Context, Result};
use rprof_gpu::{Block, Description, Format, Timing};
use serde::de::DeserializeOwned;
pub use worker::Fault;
use worker::{Request, Worker};

use crate::profile::{Machine, Warning};
use crate::roofs;

/// Reads the N of `--gpu [N]`, which would otherwise swallow a file's name with a puzzling error.
pub fn number(text: &str) -> Result<u32, &'static str> {
    (text.parse())
        .map_err(|_| "give a GPU's number, from 0, or put --gpu after the other arguments")
}

pub struct Gpu {
    number: u32,
    description: Description,
    worker: Option<Worker>,
}

impl Gpu {
    pub fn open(number: u32) -> Result<Self> {
        let open = || -> Result<Self> {
            let mut gpu = Self {
                number,
                description: Description::of(number)?,
                worker: None,
            };
            // It shows whether the kernels compile and load.
            gpu.free_bytes()?;
            Ok(gpu)
        };
        open().with_context(|| format!("cannot use GPU {number}"))
    }

    pub fn free_bytes(&mut self) -> Result<u64, Fault> {
        self.ask(Request::FreeBytes)
    }

    /// Its roofs and its model, from the cache unless they are wanted `anew`.
    pub fn machine(&mut self, anew: bool) -> Result<(Machine, Vec<Warning>)> {
        roofs::gpu::cached_or_probe(&self.description.clone(), anew, || self.probe())
    }

    /// `matrix` is from [`handover`](super::handover).
    pub fn time(&mut self, matrix: &Path, blocks: &[Block]) -> Result<Timing, Fault> {
        self.ask(Request::Time(matrix.into(), blocks.into()))
    }

    /// `None` if there is nothing to compare with.
    pub fn time_cusparse(&mut self, matrix: &Path) -> Result<Option<Timing>, Fault> {
        self.ask(Request::TimeCusparse(matrix.into()))
    }

    /// A format that fails is left out, with a warning.
    fn probe(&mut self) -> Result<Machine> {
        let (mut formats, mut warnings) = (Vec::from(Format::ALL), Vec::new());
        loop {
            let fault = match self.ask(Request::Probe(formats.clone())) {
                Ok(machine) => {
                    return Ok(Machine {
                        warnings,
                        ..machine
                    });
                }
                Err(fault) => fault,
            };
            let Some(format) = fault.format.filter(|_| formats.len() > 1) else {
                return Err(fault.into());
            };
            formats.retain(|&it| it != format);
            warnings.push(Warning {
                kind: "gpu-kernel-failed".into(),
                message: format!("{} is left out, since {fault}.", format.name()),
            });
        }
    }

    fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Fault> {
        let worker = self.worker.take();
        let mut worker = worker.map_or_else(|| Worker::start(self.number), Ok)?;
        let answer = worker.ask(&request)?;
        self.worker = Some(worker);
        Ok(answer)
    }
}
