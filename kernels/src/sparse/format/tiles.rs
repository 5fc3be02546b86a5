//! BCSR and DIA: dense tiles with one index each, which read consecutive elements of x.
//!
//! A tile of DIA is a diagonal's stretch through a strip of rows. Empty stretches are not stored.

use std::hint::black_box;
use std::ops::Range;

use super::Shape;
use super::cursor::{Cursor, Index, Panel, put};
use super::pass::groups;
use super::sizes::{MARGIN, STRIP};
use super::writer::Writer;
use crate::simd::Vector;
use crate::sparse::Matrix;

#[derive(Clone, Copy)]
pub enum Tiling {
    Diagonals,
    Blocks(usize),
}

impl Tiling {
    fn height(self) -> usize {
        match self {
            Self::Diagonals => STRIP,
            Self::Blocks(side) => side,
        }
    }

    /// Where an entry's tile starts in the padded x, and the entry's place in the tile.
    #[inline(always)]
    fn locate(self, row_in_group: usize, column: u32) -> (usize, usize) {
        let (side, across) = match self {
            Self::Diagonals => return (MARGIN + column as usize - row_in_group, row_in_group),
            // Apart from the powers of two, so that neither needs a division.
            Self::Blocks(3) => (3, column as usize % 3),
            Self::Blocks(side) => (side, column as usize & (side - 1)),
        };
        let start = MARGIN + column as usize - across;
        (start, across * side + row_in_group)
    }

    /// The starts of a group's tiles, in no order. `seen` remembers the last group at each start.
    fn find(self, matrix: &Matrix, group: Range<usize>, seen: &mut [u32], tiles: &mut Vec<usize>) {
        tiles.clear();
        let mark = group.end as u32;
        for (row_in_group, row) in group.enumerate() {
            for &column in matrix.row(row).0 {
                let start = self.locate(row_in_group, column).0;
                if std::mem::replace(&mut seen[start], mark) != mark {
                    tiles.push(start);
                }
            }
        }
    }

    pub fn trips(self, matrix: &Matrix, rows: &Range<usize>) -> Vec<u32> {
        let (mut seen, mut tiles) = (vec![0; matrix.cols() + MARGIN], Vec::new());
        let count = |group| {
            self.find(matrix, group, &mut seen, &mut tiles);
            tiles.len() as u32
        };
        groups(rows, self.height()).map(count).collect()
    }

    pub fn fill(self, matrix: &Matrix, shape: &Shape, writer: &mut Writer) {
        let (mut seen, mut tiles) = (vec![0; matrix.cols() + MARGIN], Vec::new());
        let (size, mut first) = (shape.pass.per_trip().0, 0);
        for group in groups(&shape.rows, self.height()) {
            self.find(matrix, group.clone(), &mut seen, &mut tiles);
            tiles.sort_unstable();
            for (tile, &start) in tiles.iter().enumerate() {
                writer.point(first + tile, group.start, start);
            }
            for (row_in_group, row) in group.enumerate() {
                let ((columns, values), mut tile) = (matrix.row(row), 0);
                for (&column, &value) in columns.iter().zip(values) {
                    let (start, place) = self.locate(row_in_group, column);
                    while tiles[tile] < start {
                        tile += 1;
                    }
                    writer.values[(first + tile) * size + place] = value;
                }
            }
            first += tiles.len();
        }
    }
}

pub struct Diagonals;

impl Panel for Diagonals {
    #[inline(always)]
    unsafe fn multiply<V: Vector, I: Index>(at: &mut Cursor<I>, trips: &[u32], y: &mut [f64]) {
        for (&tiles, y) in trips.iter().zip(y.chunks_exact_mut(STRIP)) {
            let mut sums = [V::splat(0.0); STRIP];
            // SAFETY: a tile has `STRIP` values, and the margins of x cover its overhang.
            unsafe {
                for _ in 0..tiles {
                    at.prefetch(STRIP);
                    let x = at.source();
                    for (vector, sum) in sums[..STRIP / V::LANES].iter_mut().enumerate() {
                        let lane = vector * V::LANES;
                        *sum = V::load(at.values.add(lane)).mul_add(V::load(x.add(lane)), *sum);
                    }
                    at.advance(STRIP, 1);
                }
                put(&sums, STRIP, y.as_mut_ptr());
            }
        }
    }
}

/// Blocks are stored by columns. What does not fill a vector is left to the compiler.
pub struct Blocks<const SIDE: usize>;

const LARGEST_BLOCK: usize = 16;

/// The element of x for each place in a block. Some builds would make `array::from_fn` a call.
#[inline(always)]
fn by_places<const SIDE: usize>(x: [f64; SIDE]) -> [f64; LARGEST_BLOCK] {
    let mut places = [0.0; LARGEST_BLOCK];
    for (place, element) in places.iter_mut().enumerate() {
        *element = x[place / SIDE % SIDE];
    }
    places
}

impl<const SIDE: usize> Panel for Blocks<SIDE> {
    #[inline(always)]
    unsafe fn multiply<V: Vector, I: Index>(at: &mut Cursor<I>, trips: &[u32], y: &mut [f64]) {
        let in_vectors = SIDE * SIDE / V::LANES * V::LANES;
        for (&tiles, y) in trips.iter().zip(y.chunks_exact_mut(SIDE)) {
            // A sum for each place in the block, so that no addition waits for another.
            let mut vectors = [V::splat(0.0); LARGEST_BLOCK];
            let mut sums = [0.0; LARGEST_BLOCK];
            // SAFETY: as for diagonals, and `prefetch_x` follows a tile.
            unsafe {
                for _ in 0..tiles {
                    at.prefetch(SIDE * SIDE);
                    let x = at.source().cast::<[f64; SIDE]>().read();
                    let x = by_places(x);
                    for (vector, sum) in vectors[..in_vectors / V::LANES].iter_mut().enumerate() {
                        let place = vector * V::LANES;
                        let values = V::load(at.values.add(place));
                        *sum = values.mul_add(V::load(x.as_ptr().add(place)), *sum);
                    }
                    for place in in_vectors..SIDE * SIDE {
                        sums[place] += *at.values.add(place) * x[place];
                    }
                    at.advance(SIDE * SIDE, 1);
                }
                if tiles > 0 {
                    at.prefetch_x();
                }
                put(&vectors, in_vectors, sums.as_mut_ptr());
            }
            // From memory: in registers wider than a column, the compiler adds spare lanes too.
            let sums = if V::LANES > SIDE && in_vectors > 0 {
                black_box(&sums)
            } else {
                &sums
            };
            let mut total = [0.0; SIDE];
            total.copy_from_slice(&sums[..SIDE]);
            for place in SIDE..SIDE * SIDE {
                total[place % SIDE] += sums[place];
            }
            y.copy_from_slice(&total);
        }
    }
}
