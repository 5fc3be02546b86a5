//! Finds and decodes the guest's code.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use iced_x86::InstructionInfoFactory;
use nix::unistd::Pid;
use rprof_process::maps::{self, Mapping};
use rustc_hash::FxHashSet;

use super::Uncounted;
use crate::address::GuestAddr;
use crate::x86::block::{Block, MAX_BYTES, Untranslatable};
use crate::x86::rseq;

/// Blocks translated ahead of need. Each saves a wait of some microseconds if it runs, and costs
/// nearly as much if it does not.
const UNIT_BLOCKS: usize = 12;
/// More would keep a thread that needs another unit waiting.
const EXPECTED_BLOCKS: usize = 32;
/// Reading more of the code takes longer than it saves.
const UNIT_REACH: u64 = 768;
const LONGEST_INSTRUCTION: usize = 15;

pub struct GuestCode {
    memory: File,
    /// The executable mappings, as last read, by their starts.
    mappings: BTreeMap<u64, Mapping>,
    factory: InstructionInfoFactory,
}

/// A copy of some guest memory.
struct Window {
    start: u64,
    bytes: Vec<u8>,
    /// No code follows it.
    is_last: bool,
}

impl GuestCode {
    pub fn new(memory: File) -> Self {
        Self {
            memory,
            mappings: BTreeMap::new(),
            factory: InstructionInfoFactory::new(),
        }
    }

    pub fn read_pointer(&self, address: u64) -> Option<GuestAddr> {
        let mut word = [0; 8];
        self.memory.read_exact_at(&mut word, address).ok()?;
        Some(GuestAddr(u64::from_le_bytes(word)))
    }

    /// The mappings in `range` have changed.
    pub fn forget(&mut self, range: &Range<u64>) {
        while let Some((&start, last)) = self.mappings.range(..range.end).next_back()
            && last.range.end > range.start
        {
            self.mappings.remove(&start);
        }
    }

    /// It reaches into the next mapping if the instruction at `address` might.
    pub fn mapping_at(&mut self, tid: Pid, address: GuestAddr) -> Option<Mapping> {
        let mut mapping = self.look_up(tid, address)?;
        if may_cross_end(address, &mapping)
            && let Some(next) = self.look_up(tid, GuestAddr(mapping.range.end))
        {
            mapping.range.end += LONGEST_INSTRUCTION as u64;
            mapping.volatile |= next.volatile;
        }
        Some(mapping)
    }

    /// Only one that has been asked for since it last changed.
    pub fn known_mapping(&self, address: GuestAddr) -> Option<Mapping> {
        let (_, before) = self.mappings.range(..=address.0).next_back()?;
        (address.0 < before.range.end).then(|| before.clone())
    }

    fn look_up(&mut self, tid: Pid, address: GuestAddr) -> Option<Mapping> {
        self.known_mapping(address).or_else(|| {
            // Only the runtime's report of a change can outdate a mapping, and it reports only on
            // those in use. So keep just the one that is needed.
            let found = maps::find(tid, address.0).filter(|it| it.executable)?;
            self.forget(&found.range);
            self.mappings.insert(found.range.start, found.clone());
            Some(found)
        })
    }

    /// The block at `start`, and then those that are near and `wanted`, of the `expected` and of those that they lead to.
    pub fn discover(
        &mut self,
        start: GuestAddr,
        mapping: &Mapping,
        expected: impl Iterator<Item = GuestAddr>,
        wanted: impl Fn(GuestAddr) -> bool,
    ) -> Result<Vec<Block>, Uncounted> {
        let near = start.0.saturating_sub(UNIT_REACH).max(mapping.range.start)
            ..(start.0 + UNIT_REACH).min(mapping.range.end);
        let mut window = self.read(near.start..near.end + 512, mapping);
        let mut blocks = Vec::new();
        let mut seen = FxHashSet::from_iter([start]);
        let mut is_new =
            |next: &GuestAddr| near.contains(&next.0) && wanted(*next) && seen.insert(*next);
        let mut queue = VecDeque::from([start]);
        queue.extend(expected.take(EXPECTED_BLOCKS).filter(&mut is_new));
        let most = UNIT_BLOCKS.max(queue.len());
        while let Some(address) = queue.pop_front().filter(|_| blocks.len() < most) {
            let block = match self.decode(address, &mut window, mapping) {
                Ok(block) => block,
                Err(Untranslatable::Undecodable)
                    if address == start && may_cross_end(start, mapping) =>
                {
                    return Err(Uncounted::NotExecutable(start));
                }
                Err(why) if address == start => return Err(Uncounted::untranslatable(start, why)),
                Err(_) => continue,
            };
            let successors = block.successors().into_iter().flatten();
            queue.extend(successors.filter(&mut is_new));
            blocks.push(block);
        }
        Ok(blocks)
    }

    fn decode(
        &mut self,
        address: GuestAddr,
        window: &mut Window,
        mapping: &Mapping,
    ) -> Result<Block, Untranslatable> {
        let code = window
            .bytes
            .get((address.0 - window.start) as usize..)
            .unwrap_or_default();
        let block = Block::decode(address, code, &mut self.factory);
        let decoded = block.as_ref().map_or(0, |block| block.bytes.len());
        if window.is_last || decoded + LONGEST_INSTRUCTION <= code.len() {
            return rseq::refuse(block?, &self.memory);
        }
        *window = self.read(
            window.start..address.0 + (MAX_BYTES + LONGEST_INSTRUCTION) as u64,
            mapping,
        );
        self.decode(address, window, mapping)
    }

    /// What lies past the mapping has its own protection, and changes to it go unreported.
    fn read(&self, range: Range<u64>, mapping: &Mapping) -> Window {
        let mut bytes = vec![0; (range.end.min(mapping.range.end) - range.start) as usize];
        let len = self.memory.read_at(&mut bytes, range.start).unwrap_or(0);
        let is_last = (len as u64) < range.end - range.start;
        bytes.truncate(len);
        Window {
            start: range.start,
            bytes,
            is_last,
        }
    }
}

fn may_cross_end(address: GuestAddr, mapping: &Mapping) -> bool {
    mapping.range.end - address.0 < LONGEST_INSTRUCTION as u64
}
