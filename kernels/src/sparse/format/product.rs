//! A matrix in one layout or in blocks of several, shared out among a team's threads.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::store::Store;
use super::{Block, GRANULE, Layout, MARGIN, sweep};
use crate::simd::Isa;
use crate::sparse::{Matrix, blocks, x_at};
use crate::{Array, Error, Plain, Team, host};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub isa: Isa,
    /// Use 16-bit indices where they reach.
    pub compress: bool,
    /// In bytes, or 0.
    pub prefetch: usize,
    pub huge_pages: bool,
    /// Each thread builds its own part.
    pub first_touch: bool,
}

impl Options {
    pub fn tuned() -> Self {
        Self {
            isa: Isa::best(),
            compress: true,
            prefetch: host().preset(16 << 10, 1024),
            huge_pages: true,
            first_touch: true,
        }
    }

    /// Zeros in pages of their own. Unwritten pages are all one page, which stays in cache.
    pub(super) fn array<T: Plain>(&self, len: usize) -> Result<Array<T>, Error> {
        const WORTH_A_HUGE_PAGE: usize = 128 << 10;
        let is_large = len.saturating_mul(size_of::<T>()) >= WORTH_A_HUGE_PAGE;
        let mut array = Array::<T>::zeroed(len, self.huge_pages && is_large)?;
        for page in array.chunks_mut(4096 / size_of::<T>()) {
            page[0] = std::hint::black_box(page[0]);
        }
        Ok(array)
    }
}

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
