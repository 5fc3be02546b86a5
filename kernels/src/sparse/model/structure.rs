//! Shares a matrix out as a product would, and counts the work of a layout.

use std::ops::Range;

use super::work::{Capacities, Part, Setting, Stored, Work};
use crate::simd::LINE;
use crate::sparse::format::{PANEL, Shape, fits_16_bits, partition};
use crate::sparse::reuse::Reuse;
use crate::sparse::{Layout, Matrix, blocks};

/// What all layouts of some blocks of a matrix have in common.
pub struct Structure<'a> {
    matrix: &'a Matrix,
    capacities: Capacities,
    /// For each thread, its share of each block.
    parts: Vec<Vec<Part>>,
}

/// Some rows in their layouts.
#[derive(Default)]
pub struct Workload {
    /// For each thread.
    pub work: Vec<Vec<Work>>,
    /// Padding included.
    pub values: u64,
    pub bytes: u64,
}

impl<'a> Structure<'a> {
    /// Each thread's share of a block is counted in up to so many `strips`.
    pub fn new(
        matrix: &'a Matrix,
        blocks: &[Range<usize>],
        threads: usize,
        strips: usize,
        capacities: Capacities,
    ) -> Self {
        let shares = Vec::from_iter(blocks.iter().map(|rows| partition(matrix, rows, threads)));
        let parts = |thread: usize| {
            let own = shares.iter().map(|shares| &shares[thread]);
            let cut = |rows: &Range<usize>| blocks::strips(matrix, rows.clone(), strips, PANEL);
            let strips = Vec::from_iter(own.clone().map(cut));
            let mut reuse = Reuse::of_each(matrix, &strips.concat()).into_iter();
            let part = |(rows, strips): (&Range<usize>, Vec<Range<usize>>)| Part {
                rows: rows.clone(),
                narrow: fits_16_bits(matrix, rows),
                strips: strips.into_iter().zip(&mut reuse).collect(),
            };
            own.zip(strips).map(part).collect()
        };
        Self {
            matrix,
            capacities,
            parts: (0..threads).map(parts).collect(),
        }
    }

    pub fn is_narrow(&self) -> bool {
        self.parts.iter().flatten().all(|part| part.narrow)
    }

    /// With a layout for each block.
    pub fn workload(&self, layouts: &[Layout]) -> Workload {
        self.workload_of(0..layouts.len(), layouts, 1.0)
    }

    /// Of some `blocks` alone, as if each thread had `copies` of them to fill its caches and its
    /// branch predictor.
    pub fn workload_of(&self, blocks: Range<usize>, layouts: &[Layout], copies: f64) -> Workload {
        let mut workload = Workload::default();
        for parts in &self.parts {
            let parts = &parts[blocks.clone()];
            let store = |(part, &layout)| Stored::new(self.matrix, part, layout);
            let stored = Vec::from_iter(parts.iter().zip(layouts).map(store));
            let bytes: usize = stored.iter().map(Stored::bytes).sum();
            let strips = || parts.iter().flat_map(|part| &part.strips);
            let rows: usize = strips().map(|(rows, _)| rows.len()).sum();
            let lines: usize = strips().map(|(_, reuse)| reuse.lines).sum();
            // Strips may share lines of x.
            let lines = (copies * lines as f64).min(self.matrix.cols().div_ceil(LINE) as f64);
            let setting = Setting {
                matrix: self.matrix,
                capacities: self.capacities,
                footprint: copies * (bytes + 8 * rows) as f64 + 64.0 * lines,
            };
            let mut work = Vec::from_iter(stored.iter().flat_map(|it| it.work(setting)));
            let all_mispredictions = copies * work.iter().map(|it| it.mispredictions).sum::<f64>();
            (work.iter_mut()).for_each(|it| it.all_mispredictions = all_mispredictions);
            let shapes = stored.iter().flat_map(|it| &it.shapes);
            workload.values += shapes.map(Shape::values).sum::<usize>() as u64;
            workload.bytes += bytes as u64;
            workload.work.push(work);
        }
        workload
    }
}
