//! Times every kernel on synthetic matrices, tunes its thread block, and fits its prices.

use fastrand::Rng;
use rprof_kernels::sparse::Matrix;
use rprof_kernels::sparse::fit::median;
use rprof_kernels::sparse::generate::{by_rows, power_law_row, spread};
use rprof_machine::{SparseKernel, SparseModel};

use super::prices::{Prices, Sample, ratios};
use super::statistics::Counts;
use super::{Hardware, Size, VERSION, Work};
use crate::timing::{Effort, time};
use crate::{Block, Device, Error, Format, Kernel, Product};

#[derive(Clone, Copy)]
enum Shape {
    /// So many diagonals.
    Band(usize),
    /// Lengths from the first to the second, near the diagonal.
    Ragged(usize, usize),
    /// Equal rows that reach all over an x of so many elements for each entry.
    Scattered(usize, f64),
    PowerLaw(usize),
    /// Short rows, and one with this share of the entries.
    Arrow(f64),
}

/// Each with its entries, as a multiple of what fills the cache. The large ones take most of the
/// time, which goes to building them on the CPU.
const RECIPES: [(f64, Shape); 27] = [
    (0.001, Shape::Band(3)),
    (0.002, Shape::Ragged(1, 40)),
    (0.01, Shape::Band(9)),
    (0.01, Shape::Band(400)),
    (0.01, Shape::Arrow(0.2)),
    (0.05, Shape::Band(2)),
    (0.05, Shape::Band(60)),
    (0.05, Shape::PowerLaw(6)),
    (0.05, Shape::Scattered(10, 0.1)),
    (0.2, Shape::Band(4)),
    (0.2, Shape::Band(16)),
    (0.2, Shape::Band(120)),
    (0.2, Shape::Ragged(0, 6)),
    (0.2, Shape::Ragged(4, 60)),
    (0.2, Shape::Scattered(5, 0.2)),
    (0.2, Shape::Scattered(40, 0.05)),
    (0.2, Shape::PowerLaw(20)),
    (0.2, Shape::Arrow(0.01)),
    (0.6, Shape::Band(27)),
    (0.6, Shape::Scattered(8, 4.0)),
    (1.0, Shape::Band(300)),
    (1.0, Shape::Ragged(1, 9)),
    (1.5, Shape::PowerLaw(10)),
    (1.5, Shape::Scattered(12, 0.3)),
    (2.5, Shape::Band(5)),
    (2.5, Shape::Ragged(10, 40)),
    (3.0, Shape::Band(70)),
];

impl Shape {
    fn matrix(self, entries: f64) -> Matrix {
        const NEAR: usize = 600;
        let rows_of = |length: usize| (entries as usize).div_ceil(length).max(1);
        let near = |row: usize, length, rng: &mut Rng, columns: &mut Vec<u32>| {
            columns.extend(spread(rng, length, row..row + NEAR));
        };
        match self {
            Self::Band(length) => {
                let rows = rows_of(length);
                by_rows(rows, rows + length, |row, _, columns| {
                    columns.extend(row as u32..(row + length) as u32);
                })
            }
            Self::Ragged(least, most) => {
                let rows = rows_of((least + most) / 2);
                by_rows(rows, rows + NEAR, |row, rng, columns| {
                    near(row, rng.usize(least..=most), rng, columns);
                })
            }
            Self::Scattered(length, reach) => {
                let cols = ((reach * entries) as usize).max(length);
                by_rows(rows_of(length), cols, |_, rng, columns| {
                    columns.extend(spread(rng, length, 0..cols));
                })
            }
            Self::PowerLaw(mean) => {
                let rows = rows_of(mean);
                by_rows(rows, rows, |_, rng, columns| {
                    columns.extend(power_law_row(rng, rows, mean));
                })
            }
            Self::Arrow(share) => {
                let rows = rows_of(4);
                by_rows(rows, rows + NEAR, |row, rng, columns| {
                    match row == rows / 2 {
                        true => columns.extend(spread(rng, (share * entries) as usize, 0..rows)),
                        false => near(row, 4, rng, columns),
                    }
                })
            }
        }
    }
}

/// A kernel's work on one matrix, and its seconds with each size of thread block.
type Run = (Work, Vec<f64>);

pub fn calibrate(
    device: &Device,
    hardware: Hardware,
    formats: &[Format],
    progress: &mut dyn FnMut(f64),
) -> Result<SparseModel, Error> {
    let kernels = formats.iter().flat_map(|format| format.kernels());
    let mut runs: Vec<(Kernel, Vec<Option<Run>>)> = kernels.map(|it| (it, vec![])).collect();
    // Where the cache is small, more than fills it is needed to keep all threads busy.
    let threads = f64::from(device.description.resident_threads);
    let unit = (hardware.cache_bytes / 12.0).max(4.0 * threads);
    let (mut done, all) = (0.0, RECIPES.iter().map(|it| it.0).sum::<f64>());
    for (size, shape) in RECIPES {
        let matrix = shape.matrix(size * unit);
        let statistics = Counts::of_each(&matrix, &[matrix.all_rows()], hardware)[0].statistics();
        for &mut (kernel, ref mut own) in &mut runs {
            let size = Size::of(kernel.format, &statistics);
            let suits = size.is_some_and(|size| !size.is_too_padded(&statistics));
            let times = suits.then(|| times(device, &matrix, kernel)).transpose();
            let times = times.map_err(|error| match error {
                Error::Memory { .. } => error,
                _ => Error::InFormat {
                    format: kernel.format,
                    cause: error.into(),
                },
            })?;
            own.push(times.map(|it| (Work::new(kernel, &statistics, hardware, 0.0), it)));
        }
        done += size;
        progress(done / all);
    }

    let tuned = Vec::from_iter(runs.iter().map(|(_, own)| fastest_block(own)));
    let sample = |recipe: usize| -> Sample {
        let own = runs.iter().zip(&tuned);
        (own.map(|((_, own), &block)| own[recipe].as_ref().map(|it| (it.0, it.1[block])))).collect()
    };
    let samples = Vec::from_iter((0..RECIPES.len()).map(sample));
    let prices = Prices::fit(runs.len(), &samples, hardware);
    let mut kernels = Vec::new();
    for (((kernel, _), block), prices) in runs.iter().zip(tuned).zip(&prices) {
        kernels.push(SparseKernel {
            format: kernel.format.name().into(),
            group: kernel.group,
            block_threads: Kernel::BLOCK_THREADS[block],
            prices: prices.saved(),
        });
    }
    let ratios = samples.iter().flat_map(|sample| ratios(&prices, sample));
    Ok(SparseModel {
        version: VERSION,
        error: median(ratios.map(|ratio| (ratio - 1.0).abs())),
        kernels,
    })
}

fn times(device: &Device, matrix: &Matrix, kernel: Kernel) -> Result<Vec<f64>, Error> {
    let block = Block {
        rows: matrix.all_rows(),
        kernel,
        block_threads: Kernel::BLOCK_THREADS[0],
    };
    let mut product = Product::new(device, matrix, &[block])?;
    let with = |threads| {
        product.set_block_threads(threads);
        Ok(time(device, Effort::BRIEF, || product.multiply())?.seconds)
    };
    Kernel::BLOCK_THREADS.into_iter().map(with).collect()
}

/// By the geometric mean over the matrices.
fn fastest_block(runs: &[Option<Run>]) -> usize {
    let logs = |&block: &usize| -> f64 { runs.iter().flatten().map(|run| run.1[block].ln()).sum() };
    let blocks = 0..Kernel::BLOCK_THREADS.len();
    (blocks.min_by(|a, b| logs(a).total_cmp(&logs(b)))).expect("there are sizes")
}
