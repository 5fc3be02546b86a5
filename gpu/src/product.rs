//! A matrix on the device, with its vectors.

use std::ops::Range;

use rprof_kernels::sparse::{Matrix, x_at};

use crate::cuda::{Arguments, Buffer, Launch};
use crate::{Block, Device, Error, storage};

pub(crate) struct Vectors<'a> {
    pub x: Buffer<'a>,
    pub y: Buffer<'a>,
}

impl<'a> Vectors<'a> {
    pub fn new(device: &'a Device, matrix: &Matrix) -> Result<Self, Error> {
        Ok(Self {
            x: Buffer::with(device, &Vec::from_iter((0..matrix.cols()).map(x_at)))?,
            // NaN, so that a row that is never written fails the check.
            y: Buffer::filled(device, 8 * matrix.rows(), 0xff)?,
        })
    }

    pub fn check(&self, matrix: &Matrix) -> Result<(), Error> {
        (matrix.check(matrix.all_rows(), &self.y.read()?)).map_err(Error::Wrong)
    }
}

pub struct Product<'a> {
    device: &'a Device,
    vectors: Vectors<'a>,
    steps: Vec<Step>,
    arrays: Vec<Buffer<'a>>,
}

enum Step {
    /// These rows of y.
    Clear(Range<usize>),
    Launch(Launch),
}

impl<'a> Product<'a> {
    pub fn new(device: &'a Device, matrix: &Matrix, blocks: &[Block]) -> Result<Self, Error> {
        let mut product = Self {
            device,
            vectors: Vectors::new(device, matrix)?,
            steps: Vec::new(),
            arrays: Vec::new(),
        };
        (blocks.iter()).try_for_each(|block| product.add(matrix, block))?;
        Ok(product)
    }

    fn add(&mut self, matrix: &Matrix, block: &Block) -> Result<(), Error> {
        let passes = storage::passes(matrix, &block.rows, block.kernel);
        if passes[0].adds {
            self.steps.push(Step::Clear(block.rows.clone()));
        }
        for pass in passes {
            let arguments = Arguments {
                starts: self.upload(&pass.starts)?,
                row_numbers: self.upload(&pass.row_numbers)?,
                columns: self.upload(&pass.columns)?,
                values: self.upload(&pass.values)?,
                x: self.vectors.x.address,
                y: self.vectors.y.address + 8 * block.rows.start as u64,
                count: pass.count as u64,
                rows: block.rows.len() as u32,
                cols: matrix.cols() as u32,
                width: pass.width as u32,
            };
            self.steps.push(Step::Launch(Launch {
                function: pass.function,
                threads: pass.threads as u64,
                block_threads: block.block_threads,
                arguments,
            }));
        }
        Ok(())
    }

    fn upload<T: bytemuck::Pod>(&mut self, array: &[T]) -> Result<u64, Error> {
        self.arrays.push(Buffer::with(self.device, array)?);
        Ok(self.arrays[self.arrays.len() - 1].address)
    }

    /// The arrays do not depend on it.
    pub fn set_block_threads(&mut self, threads: u32) {
        for step in &mut self.steps {
            if let Step::Launch(launch) = step {
                launch.block_threads = threads;
            }
        }
    }

    /// Queues y = A x.
    pub fn multiply(&self) -> Result<(), Error> {
        self.steps.iter().try_for_each(|step| match step {
            Step::Clear(rows) => self.vectors.y.fill(8 * rows.start..8 * rows.end, 0),
            Step::Launch(launch) => self.device.launch(launch),
        })
    }

    /// Compares every element of y with the CPU's product.
    pub fn check(&self, matrix: &Matrix) -> Result<(), Error> {
        self.vectors.check(matrix)
    }
}
