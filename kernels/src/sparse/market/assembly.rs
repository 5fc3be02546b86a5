//! Gathers entries that come in any order into rows.
//!
//! Sending each straight to its row would miss the caches every time. So entries are first dealt
//! into a few piles of neighbouring rows, and each pile is then sorted within L2.

use crate::simd;
use crate::sparse::Matrix;

const ENTRIES_IN_A_PILE: usize = 32 << 10;
/// The end of each pile must stay in the caches and the TLB.
const MOST_PILES: usize = 1024;

#[derive(Clone, Copy)]
struct Entry {
    row: u32,
    column: u32,
    value: f64,
}

pub struct Assembly {
    rows: usize,
    cols: usize,
    /// A pile holds `1 << shift` rows.
    shift: u32,
    piles: Vec<Vec<Entry>>,
}

impl Assembly {
    /// For about so many `entries`.
    pub fn new(rows: usize, cols: usize, entries: usize) -> Self {
        let wanted = (entries / ENTRIES_IN_A_PILE).clamp(1, MOST_PILES);
        let height = rows.div_ceil(wanted).next_power_of_two();
        let usual = entries * height.min(rows) / rows.max(1);
        let pile = |_| Vec::with_capacity(entries.min(usual + usual / 8));
        Self {
            rows,
            cols,
            shift: height.ilog2(),
            piles: (0..rows.div_ceil(height)).map(pile).collect(),
        }
    }

    /// Both count from 0, and must be inside the matrix.
    #[inline(always)]
    pub fn add(&mut self, row: u32, column: u32, value: f64) {
        let pile = &mut self.piles[row as usize >> self.shift];
        // There are too many piles for hardware to follow.
        simd::prefetch_to_l1(pile.as_ptr().wrapping_add(pile.len() + 8));
        pile.push(Entry { row, column, value });
    }

    /// A counting sort. It is stable, so a file in order of columns gives rows that are in order.
    pub fn finish(self) -> Matrix {
        let (height, total) = (1 << self.shift, self.piles.iter().map(Vec::len).sum());
        let (mut columns, mut values) = (Vec::with_capacity(total), Vec::with_capacity(total));
        let mut starts = vec![0_u32; self.rows + 1];
        for (pile, next) in self.piles.into_iter().zip(starts[1..].chunks_mut(height)) {
            let place = |entry: &Entry| entry.row as usize & (height - 1);
            pile.iter().for_each(|entry| next[place(entry)] += 1);
            let mut end = columns.len() as u32;
            for next in next.iter_mut() {
                (*next, end) = (end, end + *next);
            }
            columns.resize(end as usize, 0);
            values.resize(end as usize, 0.0);
            // This moves each row's `next` from its start to its end.
            for entry in &pile {
                let next = &mut next[place(entry)];
                (columns[*next as usize], values[*next as usize]) = (entry.column, entry.value);
                *next += 1;
            }
        }
        Matrix::from_unsorted(self.cols, starts, columns, values)
    }
}
