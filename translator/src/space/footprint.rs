//! Tells hot code from cold code, whose translations do not stay in the processor's caches.

use rustc_hash::FxHashMap;

use crate::x86::catalog::Counter;
use crate::{BlockId, Mode};

/// The translations of so many instructions, which lie far apart, are within reach of L2 and the TLB.
const HOT_INSTRUCTIONS: i64 = 8192;

/// By block: its executions while counting, and its length.
#[derive(Default)]
pub struct Footprint(FxHashMap<BlockId, (i64, i64)>);

impl Footprint {
    pub fn add(&mut self, counter: &Counter, times: i64) {
        if counter.mode == Mode::Count && counter.instruction.is_none() {
            let block = self.0.entry(counter.block).or_default();
            *block = (block.0.wrapping_add(times), counter.cost.instructions);
        }
    }

    /// The blocks beyond the hottest, each with the instructions that it executed.
    pub fn into_cold(self) -> impl Iterator<Item = (BlockId, i64)> {
        let (mut blocks, mut room) = (Vec::from_iter(self.0), HOT_INSTRUCTIONS);
        blocks.sort_unstable_by_key(|&(block, (times, _))| std::cmp::Reverse((times, block.0)));
        let cold = blocks.into_iter().skip_while(move |(_, (_, length))| {
            room -= length;
            room >= 0
        });
        cold.map(|(block, (times, length))| (block, times.wrapping_mul(length)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_block_is_cold_only_behind_much_hotter_code() {
        let cold = |hot_length| {
            let blocks = [(BlockId(0), (1000, hot_length)), (BlockId(1), (3, 10))];
            Vec::from_iter(Footprint(blocks.into_iter().collect()).into_cold())
        };
        assert_eq!(cold(100), []);
        assert_eq!(cold(HOT_INSTRUCTIONS), [(BlockId(1), 30)]);
    }
}
