//! Tells hot code from cold code, whose translations do not stay in the processor's caches.

use rustc_hash::FxHashMap;

use crate::x86::catalog::Counter;
use crate::{BlockId, Mode};

/// The translations of so many blocks, which lie far apart, are within reach of L2 and the TLB. Their
/// lengths matter little, since the rest of a long one is prefetched.
const HOT_BLOCKS: usize = 1500;

/// By block: its executions while counting.
#[derive(Default)]
pub struct Footprint(FxHashMap<BlockId, i64>);

impl Footprint {
    pub fn add(&mut self, counter: &Counter, times: i64) {
        if counter.mode == Mode::Count {
            let executions = self.0.entry(counter.block).or_default();
            *executions = executions.wrapping_add(counter.executions(times));
        }
    }

    /// The blocks beyond the hottest, each with its executions.
    pub fn into_cold(self) -> impl Iterator<Item = (BlockId, i64)> {
        let mut blocks = Vec::from_iter(self.0);
        blocks.sort_unstable_by_key(|&(block, times)| std::cmp::Reverse((times, block.0)));
        blocks.into_iter().skip(HOT_BLOCKS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_block_is_cold_only_behind_many_hotter_ones() {
        let cold = |hotter: usize| {
            let blocks = (1..=hotter as u32).map(|it| (BlockId(it), 1000));
            Vec::from_iter(Footprint(blocks.chain([(BlockId(0), 3)]).collect()).into_cold())
        };
        assert_eq!(cold(100), []);
        assert_eq!(cold(HOT_BLOCKS), [(BlockId(0), 3)]);
    }
}
