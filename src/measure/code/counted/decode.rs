//! Finds a function's blocks in its bytes, for a run that did not say which of them ran.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rprof_translator::{Class, Effect, Outline};

/// The bytes of a function, and where samples fell in it.
pub struct Text<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
    pub sampled: &'a BTreeSet<u64>,
    /// Where stacks have frames. These need not be the starts of instructions.
    pub calls: &'a BTreeSet<u64>,
}

struct Block {
    end: u64,
    successors: Vec<u64>,
    is_switch: bool,
    ends_with_call: bool,
}

type Blocks = BTreeMap<u64, Block>;

impl Text<'_> {
    /// They do not overlap.
    pub fn blocks(&self) -> BTreeMap<u64, &[u8]> {
        let starts = self.block_starts();
        let ends = starts.iter().skip(1).copied().chain([self.end()]);
        let cut = starts.iter().zip(ends);
        let mut blocks: Blocks = cut
            .filter_map(|(&at, end)| Some((at, self.decode(at..end)?)))
            .collect();
        self.drop_slow_paths(&mut blocks);
        let bytes = |(start, block): (u64, Block)| (start, self.at(start..block.end));
        blocks.into_iter().map(bytes).collect()
    }

    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    fn at(&self, range: Range<u64>) -> &[u8] {
        &self.bytes[(range.start - self.start) as usize..(range.end - self.start) as usize]
    }

    fn effect(&self, instruction: &Range<u64>) -> Option<Effect> {
        Effect::of_block(instruction.start, self.at(instruction.clone())).pop()
    }

    fn decode(&self, range: Range<u64>) -> Option<Block> {
        let outline = Outline::of(range.start, self.at(range))?;
        let last = &outline.instructions.last()?.range;
        Some(Block {
            end: last.end,
            ends_with_call: self.effect(last).is_some_and(|it| it.class == Class::Call),
            is_switch: outline.is_switch,
            successors: outline.successors,
        })
    }

    /// Follows the jumps from the entry. What they miss was reached if it has a sample, and may be a
    /// case of a jump table.
    fn block_starts(&self) -> BTreeSet<u64> {
        let mut blocks = Blocks::new();
        self.follow(self.start, &mut blocks);
        let is_covered = |blocks: &Blocks, at: u64| {
            let before = blocks.range(..=at).next_back();
            before.is_some_and(|(_, block)| at < block.end)
        };
        if blocks.values().any(|block| block.is_switch) {
            let mut at = self.start;
            while let Some((_, block)) = blocks.range(at..).next() {
                at = self.after_padding(block.end);
                if !is_covered(&blocks, at) {
                    self.follow(at, &mut blocks);
                }
            }
        }
        for &at in self.sampled.range(self.start..self.end()) {
            if !is_covered(&blocks, at) {
                self.follow(at, &mut blocks);
            }
        }
        blocks.into_keys().collect()
    }

    fn follow(&self, from: u64, blocks: &mut Blocks) {
        let mut waiting = vec![from];
        while let Some(at) = waiting.pop() {
            if (self.start..self.end()).contains(&at)
                && !blocks.contains_key(&at)
                && let Some(block) = self.decode(at..self.end())
            {
                waiting.extend(&block.successors);
                blocks.insert(at, block);
            }
        }
    }

    /// Padding would look like one more way into the loop that it aligns.
    fn after_padding(&self, at: u64) -> u64 {
        let is_padding =
            |it: Effect| it.class == Class::Move && it.writes.is_empty() && it.access.is_none();
        let instructions = Outline::of(at, self.at(at..self.end())).map(|it| it.instructions);
        let ranges = instructions.into_iter().flatten().map(|it| it.range);
        let padding = ranges.take_while(|it| self.effect(it).is_some_and(is_padding));
        padding.last().map_or(at, |it| it.end)
    }

    /// Compilers put what seldom runs out of line: the call that sets `errno` for a square root, or one
    /// that never returns and seems to run on into other code. It is left out if samples fell
    /// only on the other side of its branch.
    fn drop_slow_paths(&self, blocks: &mut Blocks) {
        let mut ways_in = BTreeMap::<u64, Vec<&Block>>::new();
        for block in blocks.values() {
            (block.successors.iter())
                .for_each(|&next| ways_in.entry(next).or_default().push(block));
        }
        let is_sampled = |at: u64| {
            let block = blocks.get(&at);
            let has = |set: &BTreeSet<u64>| {
                block.is_some_and(|it| set.range(at..it.end).next().is_some())
            };
            has(self.sampled) || has(self.calls)
        };
        let is_slow = |at: u64, block: &Block| {
            let branches_ahead =
                |from: &&Block| from.successors.len() == 2 && from.end < at && is_sampled(from.end);
            let has_other_ways = ways_in.get(&block.end).is_some_and(|it| it.len() > 1);
            block.ends_with_call
                && !block.successors.is_empty()
                && ways_in
                    .get(&at)
                    .is_some_and(|it| it.iter().all(branches_ahead))
                && !is_sampled(at)
                && (has_other_ways || !is_sampled(block.end))
        };
        // A case of a jump table has no known way in, unless it begins with a loop.
        let is_case = |at| {
            ways_in
                .get(&at)
                .into_iter()
                .flatten()
                .all(|from| from.end > at)
        };
        let roots = blocks.keys().copied();
        let mut waiting = Vec::from_iter(roots.filter(|&at| is_case(at) || is_sampled(at)));
        let mut kept = BTreeSet::new();
        while let Some(at) = waiting.pop() {
            if let Some(block) = blocks.get(&at).filter(|it| !is_slow(at, it))
                && kept.insert(at)
            {
                waiting.extend(&block.successors);
            }
        }
        blocks.retain(|at, _| kept.contains(at));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(bytes: &[u8], sampled: &[u64]) -> Vec<u64> {
        let sampled = &sampled.iter().copied().collect();
        let text = Text {
            start: 0,
            bytes,
            sampled,
            calls: &BTreeSet::new(),
        };
        text.blocks().into_keys().collect()
    }

    #[test]
    fn a_slow_path_is_kept_only_if_it_has_a_sample() {
        // 0: ja 7;  2: dec edi; jnz 0;  6: ret;  7: call out;  12: jmp 2
        let code = [
            0x77, 5, 0xff, 0xcf, 0x75, 0xfa, 0xc3, 0xe8, 0, 1, 0, 0, 0xeb, 0xf4,
        ];
        assert_eq!(starts(&code, &[2]), [0, 2, 6]);
        assert_eq!(starts(&code, &[2, 7]), [0, 2, 6, 7, 12]);
    }

    #[test]
    fn the_cases_of_a_jump_table_are_found_without_their_padding() {
        // 0: jmp rax;  2: nop;  3: dec edi; jnz 3;  7: ret;  8: ret
        let code = [0xff, 0xe0, 0x90, 0xff, 0xcf, 0x75, 0xfc, 0xc3, 0xc3];
        assert_eq!(starts(&code, &[]), [0, 3, 7, 8]);
    }
}
