//! How often the reads of x miss a cache, from one pass over the column indices.
//!
//! A read's age is the number of entries since its line was last read. The ages also give the
//! number of distinct lines in a window of any length: it is the mean age, capped at that length
//! (Denning's working set). A read misses if those lines and the matrix data that streamed past
//! fill the cache.

use std::ops::Range;

use crate::simd::LINE;
use crate::sparse::Matrix;

/// Four to an octave.
const BUCKETS: usize = 4 * 33;
/// A line whose predecessor was read this recently is one that hardware prefetches.
const RECENT: u32 = 128;
/// A band reaches new lines in no exact order, so for those any of so many predecessors will do.
const FRONT: usize = 8;

pub struct Reuse {
    /// By age: the reads that follow on from the line before, and the others.
    reads: [Misses; BUCKETS],
    entries: f64,
    /// The entries of all the blocks.
    period: f64,
    /// Of x, that are read at all.
    pub lines: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Misses {
    pub streamed: f64,
    pub scattered: f64,
}

fn bucket(age: u32) -> usize {
    ((age.max(1) as f32).to_bits() >> 21) as usize - 4 * 127
}

fn youngest_in(bucket: usize) -> f64 {
    f32::from_bits(((bucket + 4 * 127) as u32) << 21).into()
}

impl Reuse {
    /// Of each of the `blocks` of rows. A product takes them in this order and then repeats, so a
    /// line's first read follows its last.
    pub fn of_each(matrix: &Matrix, blocks: &[Range<usize>]) -> Vec<Self> {
        let columns = |rows: &Range<usize>| &matrix.arrays().1[matrix.span(rows.clone())];
        let mut last_read = vec![0_u32; matrix.cols() / LINE + FRONT + 1];
        let mut now = 0;
        for &column in blocks.iter().flat_map(columns) {
            now += 1;
            last_read[column as usize / LINE + FRONT] = now;
        }
        let period = now;
        let of_block = |rows| {
            let (mut counts, mut lines, start) = ([[0_u32; 2]; BUCKETS], 0, now);
            for &column in columns(rows) {
                now += 1;
                let line = column as usize / LINE + FRONT;
                let age = now - last_read[line];
                let before = if age > period / 2 { FRONT } else { 1 };
                let follows = (last_read[line - before..line].iter()).any(|it| now - it <= RECENT);
                counts[bucket(age)][usize::from(follows)] += 1;
                lines += usize::from(last_read[line] <= start);
                last_read[line] = now;
            }
            Self {
                reads: counts.map(|[scattered, streamed]| Misses {
                    streamed: streamed.into(),
                    scattered: scattered.into(),
                }),
                entries: f64::from(now - start),
                period: period.into(),
                lines,
            }
        };
        blocks.iter().map(of_block).collect()
    }

    /// In a cache of `capacity` bytes, through which the block also streams `other_bytes`.
    pub fn misses(&self, capacity: f64, other_bytes: f64) -> Misses {
        let mut misses = Misses::default();
        let (mut older, mut younger_ages) = (self.entries, 0.0);
        for (bucket, reads) in self.reads.iter().enumerate() {
            let count = reads.streamed + reads.scattered;
            if count == 0.0 {
                continue;
            }
            let age = (youngest_in(bucket) * youngest_in(bucket + 1)).sqrt();
            let age = age.min(self.period);
            let bytes = (64.0 * (younger_ages + older * age) + age * other_bytes) / self.entries;
            let share = overflow(bytes, capacity);
            misses.streamed += share * reads.streamed;
            misses.scattered += share * reads.scattered;
            older -= count;
            younger_ages += count * age;
        }
        misses
    }
}

/// The share of a cycle through `bytes` that misses a cache. Real caches have no sharp edge: sets
/// fill unevenly below their capacity, and replacement keeps some lines above it.
pub fn overflow(bytes: f64, capacity: f64) -> f64 {
    1.0 - (0.85 * capacity / bytes).min(1.0).powi(4)
}
