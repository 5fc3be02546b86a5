//! Ranks the paths through translated code by how often they ran in the last few milliseconds.
//!
//! Translation makes copies of blocks, and adds jumps between them. The processor's caches of
//! instructions and branches hide that only for the hottest few paths.

use std::cmp::Reverse;

use crate::x86::catalog::Counter;
use crate::{BlockId, Mode};

/// Twice this many paths cost nothing extra.
const HOTTEST: usize = 8;

/// Each path's last block and the counter before it, with its executions.
#[derive(Default)]
pub struct Footprint(Vec<((BlockId, Option<u32>), i64)>);

/// By block: the executions of the paths that end there, and their [`crate::Overhead::rarity`].
#[derive(Default)]
pub struct Rarities(Vec<(f64, f64)>);

impl Rarities {
    pub fn per_increment(&self, block: BlockId) -> f64 {
        let of_block = self.0.get(block.0 as usize);
        of_block.map_or(0.0, |(executions, rarity)| rarity / executions.max(1.0))
    }
}

impl Footprint {
    /// The two counters of a sampled path must come one after the other.
    pub fn add(&mut self, counter: &Counter, times: i64) {
        if counter.mode == Mode::Count && counter.cost.overhead.increments != 0 {
            let path = (counter.block, counter.path.and_then(|it| Some(it.before?.0)));
            match self.0.last_mut() {
                Some((last, executions)) if *last == path => *executions = executions.wrapping_add(times),
                _ => self.0.push((path, times)),
            }
        }
    }

    /// Adds each path to `rarities`, and returns the rarity of them all.
    pub fn settle(self, rarities: &mut Rarities) -> i64 {
        let mut paths = self.0;
        paths.retain(|it| it.1 > 0);
        paths.sort_unstable_by_key(|it| Reverse(it.1));
        let mut sum = 0.0;
        for (((BlockId(block), _), times), rank) in paths.into_iter().zip(1..) {
            let rarity = times as f64 * f64::from((rank / HOTTEST).max(1).ilog2());
            let blocks = rarities.0.len().max(block as usize + 1);
            rarities.0.resize(blocks, (0.0, 0.0));
            let of_block = &mut rarities.0[block as usize];
            *of_block = (of_block.0 + times as f64, of_block.1 + rarity);
            sum += rarity;
        }
        sum as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_rare_only_behind_many_hotter_ones() {
        let rarity = |hotter: u32| {
            let paths = (1..=hotter).map(|it| ((BlockId(it), None), 1000));
            let mut rarities = Rarities::default();
            Footprint(paths.chain([((BlockId(0), None), 3)]).collect()).settle(&mut rarities);
            rarities.per_increment(BlockId(0))
        };
        assert_eq!([10, 20, 1100].map(rarity), [0.0, 1.0, 7.0]);
    }
}
