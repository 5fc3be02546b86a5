//! One thread's rows of a product. With no blocks and tiles of 1x1 it is the textbook triple loop.

use std::ops::Range;

use crate::Settings;
use crate::simd::{Routine, Scalar, Vector};

#[derive(Clone, Copy)]
pub struct Tuning {
    block: usize,
    /// Rows and vectors.
    pub tile: (usize, usize),
    pack: bool,
}

impl Tuning {
    pub fn new(settings: &Settings) -> Self {
        Self {
            block: settings.limit("block"),
            tile: match settings.text("tile") {
                "4x2" => (4, 2),
                "6x2" => (6, 2),
                "8x3" => (8, 3),
                _ => (1, 1),
            },
            pack: settings.is_on("pack"),
        }
    }

    pub fn packed_edge(self, n: usize) -> usize {
        if self.pack { self.block.min(n) } else { 0 }
    }
}

/// The matrices must be `n` by `n` with `rows` inside, and `packed` the square of its edge.
pub struct Product {
    pub n: usize,
    pub a: *const f64,
    pub b: *const f64,
    pub c: *mut f64,
    pub packed: *mut f64,
    pub rows: Range<usize>,
    pub tuning: Tuning,
}

/// Rows and columns of B.
struct Block {
    depth: Range<usize>,
    columns: Range<usize>,
}

impl Routine for Product {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        // SAFETY: the caller's.
        unsafe {
            match self.tuning.tile {
                (4, 2) => self.blocks::<V, 4, 2>(),
                (6, 2) => self.blocks::<V, 6, 2>(),
                (8, 3) => self.blocks::<V, 8, 3>(),
                _ => self.blocks::<V, 1, 1>(),
            }
        }
    }
}

/// The width of the next strip of a block: a whole tile, else one vector, else one column.
#[inline(always)]
fn strip_width<V: Vector>(vectors: usize, left: usize) -> usize {
    match left {
        _ if left >= vectors * V::LANES => vectors * V::LANES,
        _ if left >= V::LANES => V::LANES,
        _ => 1,
    }
}

impl Product {
    #[inline(always)]
    unsafe fn blocks<V: Vector, const ROWS: usize, const VECTORS: usize>(&self) {
        let (n, edge) = (self.n, self.tuning.block.min(self.n));
        let whole = self.rows.start..self.rows.end - self.rows.len() % ROWS;
        for k in (0..n).step_by(edge) {
            for j in (0..n).step_by(edge) {
                let block = Block {
                    depth: k..n.min(k + edge),
                    columns: j..n.min(j + edge),
                };
                // SAFETY: the block and the rows are inside the matrices.
                unsafe {
                    if self.tuning.pack && !self.rows.is_empty() {
                        self.pack::<V>(&block, VECTORS);
                    }
                    for i in whole.clone().step_by(ROWS) {
                        self.strips::<V, ROWS, VECTORS>(i, &block);
                    }
                    for i in whole.end..self.rows.end {
                        self.strips::<V, 1, VECTORS>(i, &block);
                    }
                }
            }
        }
    }

    /// Makes each strip contiguous.
    #[inline(always)]
    unsafe fn pack<V: Vector>(&self, block: &Block, vectors: usize) {
        let (mut j, mut to) = (block.columns.start, self.packed);
        while j < block.columns.end {
            let width = strip_width::<V>(vectors, block.columns.end - j);
            for k in block.depth.clone() {
                // SAFETY: the strips add up to the block, which `packed` can hold.
                unsafe {
                    let from = self.b.add(k * self.n + j);
                    for vector in 0..width / V::LANES {
                        V::load(from.add(vector * V::LANES)).store(to.add(vector * V::LANES));
                    }
                    if width < V::LANES {
                        *to = *from;
                    }
                    to = to.add(width);
                }
            }
            j += width;
        }
    }

    #[inline(always)]
    unsafe fn strips<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        i: usize,
        block: &Block,
    ) {
        let Block { depth, columns } = block;
        let mut j = columns.start;
        while j < columns.end {
            let width = strip_width::<V>(VECTORS, columns.end - j);
            // SAFETY: the strip is inside the block.
            unsafe {
                let strip = match self.tuning.pack {
                    true => (
                        self.packed
                            .add((j - columns.start) * depth.len())
                            .cast_const(),
                        width,
                    ),
                    false => (self.b.add(depth.start * self.n + j), self.n),
                };
                if width == VECTORS * V::LANES {
                    self.tile::<V, ROWS, VECTORS>(i, j, depth, strip);
                } else if width == V::LANES {
                    self.tile::<V, ROWS, 1>(i, j, depth, strip);
                } else {
                    self.tile::<Scalar, ROWS, 1>(i, j, depth, strip);
                }
            }
            j += width;
        }
    }

    /// `b` is the strip's first row, and `pitch` the distance to its next.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)] // The indices are those of the formula.
    unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        i: usize,
        j: usize,
        depth: &Range<usize>,
        (b, pitch): (*const f64, usize),
    ) {
        let n = self.n;
        // SAFETY: the caller's.
        unsafe {
            let (a, c) = (self.a.add(i * n + depth.start), self.c.add(i * n + j));
            let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
            for row in 0..ROWS {
                for v in 0..VECTORS {
                    sums[row][v] = V::load(c.add(row * n + v * V::LANES));
                }
            }
            for k in 0..depth.len() {
                let mut right = [V::splat(0.0); VECTORS];
                for v in 0..VECTORS {
                    right[v] = V::load(b.add(k * pitch + v * V::LANES));
                }
                for row in 0..ROWS {
                    let left = V::splat(*a.add(row * n + k));
                    for v in 0..VECTORS {
                        sums[row][v] = left.mul_add(right[v], sums[row][v]);
                    }
                }
            }
            for row in 0..ROWS {
                for v in 0..VECTORS {
                    sums[row][v].store(c.add(row * n + v * V::LANES));
                }
            }
        }
    }
}
