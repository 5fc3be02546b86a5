//! Finds the affine loops that make so few trips that their records cost more than their accesses' would.

use crate::ids::BlockId;

/// A loop is judged each time that it has made this many records, which take about as long to read
/// as translating its code again does.
const RECORDS: u64 = 1 << 15;
const FEW_TRIPS: u64 = 10;

#[derive(Default)]
pub struct ShortLoops {
    /// By site: its records and their iterations, since it was last judged.
    seen: Vec<(u64, u64)>,
    pub found: Vec<BlockId>,
}

impl ShortLoops {
    #[inline]
    pub fn add(&mut self, site: u32, block: BlockId, iterations: u64) {
        if site as usize >= self.seen.len() {
            self.seen.resize(site as usize + 1, (0, 0));
        }
        let seen = &mut self.seen[site as usize];
        *seen = (seen.0 + 1, seen.1 + iterations);
        if seen.0 == RECORDS && std::mem::take(seen).1 < RECORDS * FEW_TRIPS {
            self.found.push(block);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loop_with_many_short_runs_is_found() {
        let mut loops = ShortLoops::default();
        for run in 0..RECORDS {
            loops.add(0, BlockId(7), 3);
            loops.add(1, BlockId(8), if run % 10 == 0 { 1000 } else { 1 });
        }
        loops.add(2, BlockId(9), 3);
        assert_eq!(loops.found, [BlockId(7)]);
    }
}
