//! Looks for blocks of rows that are faster, each in a format of its own, than any one format.

use std::ops::Range;

use super::structure::Structure;
use super::{Calibration, Prediction, is_too_padded};
use crate::sparse::blocks::{LEAST_GAIN, LEAST_SAVING, STRIPS, fastest_runs, strips};
use crate::sparse::format::PANEL;
use crate::sparse::{Block, Format, Layout, Matrix};

impl Calibration {
    /// `None` unless it clearly beats the `seconds` of the best single format.
    pub(super) fn split(&self, matrix: &Matrix, seconds: f64, free: u64) -> Option<Prediction> {
        let strips = strips(matrix, matrix.all_rows(), STRIPS, PANEL);
        let times = self.times_of_strips(matrix, &strips);
        let fastest = |run: Range<usize>| {
            let sum = |choice: usize| times[run.clone()].iter().map(|it| it[choice]).sum();
            let sums = (0..times[0].len()).map(|choice| (sum(choice), choice));
            sums.min_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0))
                .expect("there are formats")
        };
        let runs = fastest_runs(strips.len(), |run| fastest(run).0 + LEAST_SAVING * seconds);
        if runs.len() < 2 {
            return None;
        }
        let block = |run: Range<usize>| {
            let rows = strips[run.start].start..strips[run.end - 1].end;
            let layout = layouts(matrix, &rows)[fastest(run).1];
            Block { rows, layout }
        };
        let blocks = Vec::from_iter(runs.into_iter().map(block));
        let rows = Vec::from_iter(blocks.iter().map(|block| block.rows.clone()));
        let structure = self.structure(matrix, &rows);
        let split = self.predict_blocks(matrix, &structure, blocks, free);
        (split.seconds.is_ok_and(|own| own * LEAST_GAIN <= seconds)).then_some(split)
    }

    /// For each strip, in each of its [`layouts`]. Caches and branch predictors hold a strip more
    /// easily than the matrix, so each is priced as if the whole matrix were of such strips.
    fn times_of_strips(&self, matrix: &Matrix, strips: &[Range<usize>]) -> Vec<Vec<f64>> {
        // Threads share out whole blocks, so one thread has most of a strip.
        let structure = Structure::new(matrix, strips, 1, 1, self.capacities);
        let size = |rows: &Range<usize>| (matrix.span(rows.clone()).len() + rows.len() + 1) as f64;
        let times = |(strip, rows): (usize, &Range<usize>)| {
            let copies = size(&matrix.all_rows()) / size(rows) / self.threads as f64;
            let time = |layout| {
                let workload = structure.workload_of(strip..strip + 1, &[layout], copies);
                match is_too_padded(workload.values, matrix.span(rows.clone()).len() as u64) {
                    true => f64::INFINITY,
                    false => self.seconds(&workload) / self.threads as f64,
                }
            };
            layouts(matrix, rows).into_iter().map(time).collect()
        };
        strips.iter().enumerate().map(times).collect()
    }
}

/// The same kinds in the same order for any rows. ELL is left out: a strip's width says nothing of
/// a block's, and SELL is never slower.
fn layouts(matrix: &Matrix, rows: &Range<usize>) -> Vec<Layout> {
    let formats = Format::ALL.into_iter().filter(|&it| it != Format::Ell);
    (formats.flat_map(|format| format.layouts_of(matrix, rows.clone()))).collect()
}
