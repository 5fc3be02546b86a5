//! Ranks the copies of blocks by how often they ran in the last few milliseconds.
//!
//! Translation makes code longer, and adds jumps to it. The processor's caches of instructions and
//! branches hide that only for the hottest few blocks.

use std::cmp::Reverse;

use crate::ids::CounterId;
use crate::x86::catalog::Counter;
use crate::{BlockId, Mode};

/// Each is a rank, and the cycles that an execution loses for each doubling beyond it. They were fitted
/// to the CPU times of two dozen programs. A block on its own has a counter and jumps. One in a
/// superblock has neither, but its many copies fill the outer caches sooner.
const ALONE: &[(usize, f64)] = &[(64, 1.8)];
const IN_SUPERBLOCK: &[(usize, f64)] = &[(64, 0.55), (1024, 9.0)];

/// A block, and where it is in a superblock: after which counter, if any.
type BlockCopy = (BlockId, Option<Option<CounterId>>);

/// Each with its executions.
#[derive(Default)]
pub struct Footprint(Vec<(BlockCopy, i64)>);

/// By block: its executions, and their [`crate::Overhead::fetch_cycles`].
#[derive(Default)]
pub struct FetchCycles(Vec<(f64, f64)>);

impl FetchCycles {
    pub fn per_execution(&self, block: BlockId) -> f64 {
        let of_block = self.0.get(block.0 as usize);
        of_block.map_or(0.0, |(executions, cycles)| cycles / executions.max(1.0))
    }
}

impl Footprint {
    /// The counters of one copy must come one after the other.
    pub fn add(&mut self, counter: &Counter, times: i64) {
        if counter.mode == Mode::Count && counter.instruction.is_none() {
            let copy = (counter.block, counter.path.map(|it| it.before));
            match self.0.last_mut() {
                Some((last, executions)) if *last == copy => {
                    *executions = executions.wrapping_add(times)
                }
                _ => self.0.push((copy, times)),
            }
        }
    }

    /// Adds each copy to `by_block`, and returns the cycles of them all.
    pub fn settle(self, by_block: &mut FetchCycles) -> i64 {
        let mut copies = self.0;
        copies.retain(|it| it.1 > 0);
        copies.sort_unstable_by_key(|it| Reverse(it.1));
        let mut sum = 0.0;
        for (((BlockId(block), place), times), rank) in copies.into_iter().zip(1..) {
            let loss =
                |&(hottest, each): &(usize, f64)| each * f64::from((rank / hottest).max(1).ilog2());
            let losses = place.map_or(ALONE, |_| IN_SUPERBLOCK).iter().map(loss);
            let cycles = times as f64 * losses.sum::<f64>();
            let blocks = by_block.0.len().max(block as usize + 1);
            by_block.0.resize(blocks, (0.0, 0.0));
            let of_block = &mut by_block.0[block as usize];
            *of_block = (of_block.0 + times as f64, of_block.1 + cycles);
            sum += cycles;
        }
        sum as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_slow_to_fetch_only_behind_many_hotter_ones() {
        let cycles = |hotter: u32| {
            let copies = (1..=hotter).map(|it| ((BlockId(it), None), 1000));
            let mut by_block = FetchCycles::default();
            Footprint(copies.chain([((BlockId(0), None), 3)]).collect()).settle(&mut by_block);
            (10.0 * by_block.per_execution(BlockId(0))).round() / 10.0
        };
        assert_eq!([100, 200, 1100].map(cycles), [0.0, 1.8, 7.2]);
    }
}
