//! Predicts each format for a matrix, and looks for row blocks that beat them all.

use std::ops::Range;

use rprof_kernels::sparse::Matrix;
use rprof_kernels::sparse::blocks::{LEAST_GAIN, LEAST_SAVING, STRIPS, fastest_runs, strips};
use rprof_kernels::sparse::model::SPLIT;
use rprof_machine::Machine;

use super::statistics::Counts;
use super::{Hardware, Prices, Size, Statistics, VERSION, Work};
use crate::cuda::WARP;
use crate::{Block, Format, Kernel};

pub struct Model {
    pub hardware: Hardware,
    pub memory_bytes: u64,
    /// With their threads in a block.
    kernels: Vec<(Kernel, u32, Prices)>,
}

/// Why a machine predicts nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("it describes no GPU")]
    NoGpu,
    #[error("it was calibrated for the kernels of another version of rprof")]
    OtherVersion,
    #[error("its model of sparse products is damaged")]
    Damaged,
}

/// A format with its best kernel, or blocks of rows in several.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub name: &'static str,
    pub blocks: Vec<Block>,
    pub size: Size,
    /// Of y, and of what is read of x.
    pub vector_bytes: f64,
    /// Of one product.
    pub seconds: Result<f64, Skip>,
}

/// Why a format is not worth building.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Padding,
    Diagonals,
    Memory,
    /// Its kernel failed in the calibration.
    Uncalibrated,
}

impl Prediction {
    /// Those that are skipped come last.
    pub fn fastest_first(&self, other: &Self) -> std::cmp::Ordering {
        self.time().total_cmp(&other.time())
    }

    fn time(&self) -> f64 {
        self.seconds.unwrap_or(f64::INFINITY)
    }
}

impl Model {
    pub fn of(machine: &Machine) -> Result<Self, Unusable> {
        let gpu = machine.gpu.as_ref().ok_or(Unusable::NoGpu)?;
        if gpu.sparse_model.version != VERSION {
            return Err(Unusable::OtherVersion);
        }
        let [.., cache, memory] = &gpu.levels[..] else {
            return Err(Unusable::Damaged);
        };
        let mut kernels = Vec::new();
        for kernel in Kernel::all() {
            let mut saved = gpu.sparse_model.kernels.iter();
            let Some(saved) =
                saved.find(|it| it.format == kernel.format.name() && it.group == kernel.group)
            else {
                continue;
            };
            let prices = Prices::from_saved(&saved.prices);
            let prices = prices.filter(|_| Kernel::BLOCK_THREADS.contains(&saved.block_threads));
            kernels.push((
                kernel,
                saved.block_threads,
                prices.ok_or(Unusable::Damaged)?,
            ));
        }
        if kernels.is_empty() {
            return Err(Unusable::Damaged);
        }
        let roof = machine.bandwidth_roof(&memory.name, 1);
        Ok(Self {
            hardware: Hardware {
                cache_bytes: cache.bytes.max(1) as f64,
                gbytes_per_s: roof.ok_or(Unusable::Damaged)?,
            },
            memory_bytes: memory.bytes,
            kernels,
        })
    }

    /// For each of [`Format::ALL`], and for a split if that wins. With its vectors, each must fit
    /// in `free_bytes`.
    pub fn predict(&self, matrix: &Matrix, free_bytes: u64) -> Vec<Prediction> {
        let strips = strips(matrix, matrix.all_rows(), STRIPS, WARP);
        let statistics = of_every_run(&Counts::of_each(matrix, &strips, self.hardware));
        let whole = statistics[0][strips.len() - 1];
        let room = free_bytes as f64 - 8.0 * (matrix.rows() + matrix.cols()) as f64;
        let best = |format, run: Range<usize>| {
            let rows = strips[run.start].start..strips[run.end - 1].end;
            self.best(
                format,
                rows,
                &statistics[run.start][run.len() - 1],
                &whole,
                room,
            )
        };
        let mut all = Vec::from(Format::ALL.map(|format| best(format, 0..strips.len())));

        let fastest = |run: Range<usize>| {
            let formats = Format::ALL.into_iter().map(|it| best(it, run.clone()));
            (formats.min_by(Prediction::fastest_first)).expect("there are formats")
        };
        let to_beat = fastest(0..strips.len()).time();
        let runs = fastest_runs(strips.len(), |run| {
            fastest(run).time() + LEAST_SAVING * to_beat
        });
        let blocks = Vec::from_iter(runs.into_iter().map(fastest));
        let size = blocks.iter().fold(Size::default(), |sum, it| sum + it.size);
        let seconds: f64 = blocks.iter().map(Prediction::time).sum();
        if seconds * LEAST_GAIN < to_beat && size.stored_bytes <= room {
            all.push(Prediction {
                name: SPLIT,
                blocks: blocks.into_iter().flat_map(|it| it.blocks).collect(),
                size,
                vector_bytes: all[0].vector_bytes,
                seconds: Ok(seconds),
            });
        }
        all
    }

    /// Of some `rows` of the `whole` matrix, with the format's fastest kernel.
    fn best(
        &self,
        format: Format,
        rows: Range<usize>,
        own: &Statistics,
        whole: &Statistics,
        room: f64,
    ) -> Prediction {
        let other_bytes = 12.0 * (whole.entries - own.entries + whole.rows - own.rows);
        let kernels = self.kernels.iter().filter(|it| it.0.format == format);
        let timed = kernels.map(|&(kernel, block_threads, ref prices)| {
            let block = Block {
                rows: rows.clone(),
                kernel,
                block_threads,
            };
            let work = Work::new(kernel, own, self.hardware, other_bytes);
            (prices.seconds(&work), block)
        });
        let (fastest, size) = (
            timed.min_by(|a, b| a.0.total_cmp(&b.0)),
            Size::of(format, own),
        );
        let seconds = match (&fastest, size) {
            (None, _) => Err(Skip::Uncalibrated),
            (_, None) => Err(Skip::Diagonals),
            (_, Some(size)) if size.is_too_padded(own) => Err(Skip::Padding),
            (_, Some(size)) if size.stored_bytes > room => Err(Skip::Memory),
            (Some((seconds, _)), _) => Ok(*seconds),
        };
        Prediction {
            name: format.name(),
            blocks: fastest.into_iter().map(|it| it.1).collect(),
            size: size.unwrap_or_default(),
            vector_bytes: 8.0 * (own.rows + own.cols),
            seconds,
        }
    }
}

/// By its first strip, and by its length less one.
fn of_every_run(strips: &[Counts]) -> Vec<Vec<Statistics>> {
    let from = |first: usize| {
        let mut sum = strips[first].clone();
        let mut runs = vec![sum.statistics()];
        for next in &strips[first + 1..] {
            sum.add(next);
            runs.push(sum.statistics());
        }
        runs
    };
    (0..strips.len()).map(from).collect()
}
