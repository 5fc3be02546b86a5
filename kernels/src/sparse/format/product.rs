//! A matrix in one layout or in blocks of several, shared out among a team's threads.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::layout::{Block, Layout};
use super::options::Options;
use super::sizes::{GRANULE, MARGIN};
use super::store::Store;
use super::sweep;
use crate::sparse::{Matrix, blocks, x_at};
use crate::{Array, Error, Team};

/// The vector x, between margins of zeros.
pub struct Input(Array<f64>);

impl Input {
    pub fn new(cols: usize, options: &Options) -> Result<Self, Error> {
        let mut x = options.array(cols + 2 * MARGIN)?;
        for (column, x) in x[MARGIN..][..cols].iter_mut().enumerate() {
            *x = x_at(column);
        }
        Ok(Self(x))
    }
}

/// Each thread's share of `rows`, with about equal work.
pub fn partition(matrix: &Matrix, rows: &Range<usize>, threads: usize) -> Vec<Range<usize>> {
    blocks::share(matrix, rows.clone(), threads, GRANULE)
}

pub struct Product {
    cols: usize,
    options: Options,
    /// For each thread, its share of each block.
    parts: Vec<Vec<Part>>,
}

struct Part {
    rows: Range<usize>,
    stores: Vec<Store>,
    /// Only the part's own thread takes it during a product.
    y: Mutex<Array<f64>>,
}

impl Part {
    fn y(&self) -> MutexGuard<'_, Array<f64>> {
        self.y.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Product {
    pub fn new(
        matrix: &Matrix,
        layout: Layout,
        options: Options,
        team: &Team,
    ) -> Result<Self, Error> {
        let rows = matrix.all_rows();
        Self::of_blocks(matrix, &[Block { rows, layout }], options, team)
    }

    /// Every thread takes a share of every block, so blocks of different speeds stay in balance.
    pub fn of_blocks(
        matrix: &Matrix,
        blocks: &[Block],
        options: Options,
        team: &Team,
    ) -> Result<Self, Error> {
        let share = |block: &Block| partition(matrix, &block.rows, team.threads());
        let shares: Vec<_> = blocks.iter().map(share).collect();
        let part = |layout: Layout, rows: Range<usize>| {
            let shapes = (layout.passes().into_iter()).map(|pass| pass.shape(matrix, rows.clone()));
            let stores = shapes.map(|shape| Store::new(matrix, shape, &options));
            Ok(Part {
                stores: stores.collect::<Result<_, _>>()?,
                y: Mutex::new(options.array(rows.len().next_multiple_of(GRANULE))?),
                rows,
            })
        };
        let build = |thread: usize| -> Result<Vec<Part>, Error> {
            let own = blocks.iter().zip(&shares);
            (own.map(|(block, shares)| part(block.layout, shares[thread].clone()))).collect()
        };
        let parts: Result<_, Error> = match options.first_touch {
            true => team.map(build).into_iter().collect(),
            false => (0..team.threads()).map(build).collect(),
        };
        Ok(Self {
            cols: matrix.cols(),
            options,
            parts: parts?,
        })
    }

    /// y = A x, `repeats` times. The team must be as large as the one that built it.
    pub fn multiply(&self, x: &Input, team: &Team, repeats: u64) {
        assert!(x.0.len() >= self.cols + 2 * MARGIN && team.threads() == self.parts.len());
        for _ in 0..repeats {
            team.run(|thread| {
                for part in &self.parts[thread] {
                    let mut y = part.y();
                    for store in &part.stores {
                        // SAFETY: x was checked above, and y was made for these rows.
                        unsafe { sweep::multiply(store, &self.options, &x.0, &mut y) };
                    }
                }
            });
        }
    }

    /// Compares every element of y with the reference product.
    pub fn check(&self, matrix: &Matrix) -> Result<(), String> {
        (self.parts()).try_for_each(|part| matrix.check(part.rows.clone(), &part.y()))
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().flatten()
    }

    fn stores(&self) -> impl Iterator<Item = &Store> {
        self.parts().flat_map(|part| &part.stores)
    }

    /// Of one product, as executed.
    pub fn flops(&self) -> u64 {
        let flops = |store: &Store| store.shape.flops(self.options.isa) as u64;
        self.stores().map(flops).sum()
    }

    /// The least that one product moves: the matrix and x, and y with its write-allocate.
    pub fn bytes(&self) -> u64 {
        let rows: usize = self.parts().map(|part| part.rows.len()).sum();
        (self.stores().map(Store::bytes).sum::<usize>() + 8 * self.cols + 16 * rows) as u64
    }
}
