//! Stands in for the kernels on architectures that have none.

use crate::{Error, Kernel, Processor};

pub fn processor() -> Result<Processor, Error> {
    Err(Error::Architecture)
}

pub enum Routine {}

impl Routine {
    pub fn assemble(_: Kernel, _: &Processor) -> Result<Self, Error> {
        Err(Error::Architecture)
    }

    pub fn run(&self, _iterations: u64, _buffer: &mut [u8], _position: &mut u64) {
        match *self {}
    }
}
