//! The table of frames from which the runtime walks stacks.

use std::collections::BTreeMap;
use std::ops::Range;

use rprof_stacks::{Base, Frame, Reader, Rule};
use rustc_hash::FxHashMap;

use super::memory::Memory;
use crate::layout::*;
use crate::x86::catalog::{KnownBlock, Step, Transfer};

/// A key that no frame has, and that does not end a search.
const FORGOTTEN: u64 = 2;

pub struct Frames {
    pub(super) reader: Reader,
    /// By slot.
    known: FxHashMap<u32, Option<Frame>>,
    /// The slots of native frames.
    pub(super) by_address: BTreeMap<u64, u32>,
}

impl Frames {
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            known: FxHashMap::default(),
            by_address: BTreeMap::new(),
        }
    }

    pub(super) fn add(
        &mut self,
        memory: &Memory,
        key: u64,
        frame: Option<Frame>,
        rule: Rule,
    ) -> Option<u32> {
        let table = memory.known_frames();
        let slots = (0..table.len()).map(|step| ((key >> 32) as usize + step) % table.len());
        // Another thread may have asked first.
        let slot = { slots }.find(|&it| [0, key].contains(&table[it].key.get()))?;
        let entry = &table[slot];
        entry.base.set(match rule.base {
            Base::Unknown => BASE_UNKNOWN,
            Base::Rsp => BASE_RSP,
            Base::Rbp => BASE_RBP,
            Base::StoredByRbp => BASE_STORED_BY_RBP,
            Base::End => BASE_END,
        });
        entry.offset.set(rule.offset as u32);
        entry.saved_rbp.set(rule.saved_rbp as u32);
        entry.key.set(key);
        self.known.insert(slot as u32, frame);
        let is_full = self.known.len() >= table.len() / 4 * 3;
        memory.control().frames_are_full.set(is_full.into());
        Some(slot as u32)
    }

    /// `None` unless its innermost frame is known.
    pub(super) fn logged(&self, memory: &Memory, count: &StackCount) -> Option<Vec<Frame>> {
        let (start, length) = (count.start.get() as usize, count.length.get() as usize);
        let slots = memory.frame_log().get(start..start + length)?;
        let frame = |slot: &rprof_resident::U32| self.known.get(&slot.get())?.clone();
        frame(slots.first()?)?;
        Some(slots.iter().filter_map(frame).collect())
    }

    /// Makes `stack` that of `block`, from that of the block which came after it on a path.
    pub(super) fn step_back(
        &self,
        stack: &mut Vec<Frame>,
        block: &KnownBlock,
        next: Option<(&KnownBlock, Step)>,
    ) {
        // A loop is sampled as it ends too, when the thread is already past it.
        let last_byte = block.next().0 - 1;
        stack[0] = self.reader.frame_at(&block.module, last_byte);
        let is_own =
            |it: &Frame| matches!(*it, Frame::Native { address, .. } if address == last_byte);
        match next.map(|(next, step)| (next, step.leaves)) {
            Some((_, Transfer::Call)) if stack.get(1).is_some_and(is_own) => _ = stack.remove(1),
            Some((caller, Transfer::Return)) => {
                stack.insert(1, self.reader.frame_at(&caller.module, caller.start.0 - 1))
            }
            _ => {}
        }
    }

    /// Other code may come to lie in `range`.
    pub fn forget(&mut self, memory: &Memory, range: &Range<u64>) {
        let gone = Vec::from_iter(self.by_address.range(range.clone()).map(|it| *it.0));
        for slot in gone.iter().filter_map(|it| self.by_address.remove(it)) {
            memory.known_frames()[slot as usize].key.set(FORGOTTEN);
        }
    }
}
