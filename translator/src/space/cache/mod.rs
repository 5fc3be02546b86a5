//! The code cache: what has been translated, where it is, and how it is joined together.
//!
//! Code is never moved or freed, so a thread that is running a dropped translation can finish the
//! block. Live code changes only by aligned single stores.

mod ahead;
mod faults;
mod superblocks;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use nix::unistd::Pid;
use rprof_process::maps::{Mapping, Module};
use rprof_resident::U64;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Uncounted;
use super::ahead::{Ahead, Expected};
use super::guest::GuestCode;
use super::index::Index;
use super::memory::{CLASSES, Memory};
use crate::address::{CacheAddr, GuestAddr};
use crate::layout::{MAX_CODE_RANGES, TABLE_ENTRIES};
use crate::x86::block::End;
use crate::x86::catalog::Catalog;
use crate::x86::emit::{Assembled, State};
use crate::x86::routines::{self, Routines};
use crate::x86::unit::{self, Builder, Entry, Jump, Link, Source, Unit};
use crate::{BlockId, Config, LineSample, Mode};

const PAGE_BYTES: u64 = 4096;
/// Kept free in each counter array, for the remainders of blocks that signals cut short.
const SPARE_ARRAY_BYTES: usize = 256 << 10;

struct Arena {
    start: CacheAddr,
    next: CacheAddr,
    routines: Routines,
    index: Index,
}

impl Arena {
    fn used(&self) -> usize {
        (self.next.0 - self.start.0) as usize
    }
}

type Key = (GuestAddr, Mode);

struct Translation {
    code: CacheAddr,
    /// Its entry in the dispatch table, if it has one.
    entry: Option<Entry>,
    /// `None` for the hook.
    block: Option<BlockId>,
    /// Its guest code can change without a system call.
    volatile: bool,
}

/// Blocks that jump straight to each other, and so must be dropped together.
struct Group {
    guest: Range<u64>,
    blocks: Vec<GuestAddr>,
    exits: Vec<Link>,
    mode: Mode,
}

pub struct CodeCache {
    pub catalog: Catalog,
    guest: GuestCode,
    ahead: Ahead,
    hook: GuestAddr,
    fast_paths: bool,
    sample: LineSample,
    arenas: Vec<Arena>,
    translations: FxHashMap<Key, Translation>,
    links: FxHashMap<Key, Vec<Link>>,
    groups: Vec<Option<Group>>,
    groups_by_page: BTreeMap<u64, Vec<usize>>,
    superblocks: FxHashMap<GuestAddr, superblocks::Installed>,
    /// The blocks that one of them has depended on.
    in_superblocks: FxHashSet<GuestAddr>,
    polls_after_waits: bool,
    short_loops: FxHashSet<GuestAddr>,
    /// By the handler that each stands in for.
    stubs: FxHashMap<GuestAddr, CacheAddr>,
    /// What was last added.
    pub newest: Range<u64>,
}

impl CodeCache {
    pub fn new(
        memory: &Memory,
        guest: GuestCode,
        ahead: Ahead,
        config: &Config,
    ) -> io::Result<Self> {
        let mut cache = Self {
            catalog: Catalog::default(),
            guest,
            ahead,
            hook: config.hook.entry,
            fast_paths: config.fast_paths,
            sample: config.sampling.lines,
            arenas: Vec::new(),
            translations: FxHashMap::default(),
            links: FxHashMap::default(),
            groups: Vec::new(),
            groups_by_page: BTreeMap::new(),
            superblocks: FxHashMap::default(),
            in_superblocks: FxHashSet::default(),
            polls_after_waits: false,
            short_loops: FxHashSet::default(),
            stubs: FxHashMap::default(),
            newest: 0..0,
        };
        memory.shared.write(CLASSES, &routines::syscall_classes());
        for (index, start) in memory.placement.arenas.into_iter().enumerate() {
            let (routines, code) =
                routines::assemble(start, memory.address(0), memory.address(CLASSES))
                    .ok_or(io::ErrorKind::InvalidData)?;
            cache.arenas.push(Arena {
                start,
                next: start,
                routines,
                index: Index::default(),
            });
            cache
                .append(memory, index, code)
                .map_err(|_| io::ErrorKind::OutOfMemory)?;
        }
        let Routines { miss, poll, .. } = cache.routines();
        for (table, routine) in [miss, miss, poll].into_iter().enumerate() {
            // Through the mapping, each page would fault.
            let (file, entries) = (
                memory.shared.file(),
                routine.0.to_le_bytes().repeat(TABLE_ENTRIES),
            );
            file.write_all_at(&entries, memory.table_offset(table) as u64)?;
        }
        Ok(cache)
    }

    pub fn routines(&self) -> Routines {
        self.arenas[0].routines
    }

    pub fn state_at(&self, address: CacheAddr) -> Option<State> {
        self.arenas[self.arena_holding(address)]
            .index
            .state_at(address)
    }

    pub fn locate(&self, address: CacheAddr) -> Option<(Arc<Module>, GuestAddr, Mode)> {
        self.arenas[self.arena_holding(address)]
            .index
            .locate(address)
    }

    /// The runtime reports any change to it from now on.
    pub fn mapping_at(&mut self, memory: &Memory, tid: Pid, at: GuestAddr) -> Option<Mapping> {
        let mapping = self.guest.mapping_at(tid, at)?;
        watch(memory, &mapping.range);
        Some(mapping)
    }

    /// Answers a miss in the dispatch table, and sees that the same one does not happen again.
    pub fn translate(
        &mut self,
        memory: &Memory,
        tid: Pid,
        target: GuestAddr,
        mode: Mode,
    ) -> Result<CacheAddr, Uncounted> {
        let key = (target, mode);
        if target == self.hook {
            self.translations.entry(key).or_insert(Translation {
                code: self.arenas[0].routines.call_hook,
                entry: None,
                block: None,
                volatile: false,
            });
        }
        let mapping = self.mapping_at(memory, tid, target);
        let has_history = mode == Mode::Count && self.fast_paths;
        let expected = (mapping.as_ref().filter(|_| has_history))
            .and_then(|it| self.ahead.missed(&it.module, target));
        if !self.translations.contains_key(&key) {
            let mapping = mapping.ok_or(Uncounted::NotExecutable(target))?;
            self.translate_group(memory, &mapping, target, mode, expected.as_ref())?;
        } else if self.translations[&key].entry.is_none() {
            let code = self.translations[&key].code;
            let arena = self.arena_holding(code);
            let entry = unit::entry_to(self.builder(arena, mode), target, code);
            self.install(
                memory,
                arena,
                mode,
                entry.ok_or(Uncounted::Unencodable(target))?,
            )?;
        }
        Ok(self.translations[&key].code)
    }

    fn builder(&mut self, arena: usize, mode: Mode) -> Builder<'_> {
        let Arena { next, routines, .. } = self.arenas[arena];
        Builder::new(next, mode, routines, &mut self.catalog)
    }

    fn translate_group(
        &mut self,
        memory: &Memory,
        mapping: &Mapping,
        target: GuestAddr,
        mode: Mode,
        expected: Option<&Expected>,
    ) -> Result<(), Uncounted> {
        let next = expected.into_iter().flat_map(|it| it.after(target));
        let mut blocks = self.guest.discover(target, mapping, next, |address| {
            self.fast_paths
                && expected.is_none_or(|it| it.has_run(address))
                && !self.translations.contains_key(&(address, mode))
        })?;
        blocks.sort_by_key(|block| block.start);
        let sources = blocks.into_iter().map(|block| Source {
            id: self.catalog.identify(&block, &mapping.module),
            volatile: mapping.volatile,
            fast_paths: self.fast_paths,
            sample: self.sample,
            is_short_loop: self.short_loops.contains(&block.start),
            block,
        });
        let sources: Vec<_> = sources.collect();

        let returns = sources.iter().filter(|source| {
            matches!(
                source.block.end,
                End::Call(_) | End::IndirectCall | End::Syscall
            )
        });
        let mut indirect_targets: Vec<_> = returns.map(|source| source.block.next()).collect();
        let starts = sources.iter().map(|source| source.block.start);
        indirect_targets.extend(starts.filter(|&start| match expected {
            Some(expected) => expected.is_indirect_target(start),
            None => start == target && !self.links.contains_key(&(target, mode)),
        }));
        let arena = self.arena_near(target.0);
        let is_indirect_target = |address| indirect_targets.contains(&address);
        let unit = unit::translate(self.builder(arena, mode), &sources, is_indirect_target);
        if self.catalog.array_bytes() + SPARE_ARRAY_BYTES > memory.sizes.array_bytes {
            return Err(Uncounted::CacheFull);
        }
        let unit = unit.ok_or(Uncounted::Unencodable(target))?;
        let exits = unit.links.clone();
        self.install(memory, arena, mode, unit)?;
        (self.arenas[arena].index)
            .set_origin_of_last(mode, [(target, mapping.module.clone())].into());
        for source in &sources {
            let translation = self.translations.entry((source.block.start, mode));
            translation
                .and_modify(|it| (it.block, it.volatile) = (Some(source.id), source.volatile));
        }

        let end = sources
            .iter()
            .map(|source| source.block.next().0)
            .max()
            .unwrap_or(target.0);
        let guest = sources[0].block.start.0..end;
        for page in guest.start / PAGE_BYTES..guest.end.div_ceil(PAGE_BYTES) {
            self.groups_by_page
                .entry(page)
                .or_default()
                .push(self.groups.len());
        }
        self.groups.push(Some(Group {
            guest,
            exits,
            mode,
            blocks: sources.iter().map(|source| source.block.start).collect(),
        }));
        Ok(())
    }

    fn install(
        &mut self,
        memory: &Memory,
        arena: usize,
        mode: Mode,
        unit: Unit,
    ) -> Result<(), Uncounted> {
        self.append(memory, arena, unit.code)?;
        for link in unit.links {
            let translation = self.translations.get(&(link.target, mode));
            self.aim(memory, &link, translation.map_or(link.stub, |it| it.code));
            self.links
                .entry((link.target, mode))
                .or_default()
                .push(link);
        }
        for (start, code) in unit.blocks {
            self.retire_entry(memory, (start, mode));
            self.redirect(memory, (start, mode), code);
        }
        for entry in unit.entries {
            let head = &memory.table(mode as usize)[entry.target.0 as usize % TABLE_ENTRIES];
            self.word(memory, entry.next).set(head.get());
            head.set(entry.code.0);
            if let Some(translation) = self.translations.get_mut(&(entry.target, mode)) {
                translation.entry = Some(entry);
            }
        }
        Ok(())
    }

    /// Makes `code` the block's translation.
    fn redirect(&mut self, memory: &Memory, key: Key, code: CacheAddr) {
        let new = Translation {
            code,
            entry: None,
            block: None,
            volatile: false,
        };
        self.translations.entry(key).or_insert(new).code = code;
        for link in self.links.get(&key).into_iter().flatten() {
            self.aim(memory, link, code);
        }
    }

    fn retire_entry(&mut self, memory: &Memory, key: Key) {
        let translation = self.translations.get_mut(&key);
        let Some(entry) = translation.and_then(|it| it.entry.take()) else {
            return;
        };
        // No address in user space matches this.
        self.word(memory, entry.key).set(1 << 63);
        let head = &memory.table(key.1 as usize)[key.0.0 as usize % TABLE_ENTRIES];
        if head.get() == entry.code.0 {
            head.set(self.word(memory, entry.next).get());
        }
    }

    /// Otherwise each new translation of a target would have every dead jump to it to patch.
    fn unlink(&mut self, memory: &Memory, mode: Mode, exit: &Link) {
        self.aim(memory, exit, exit.stub);
        if let Some(links) = self.links.get_mut(&(exit.target, mode)) {
            links.retain(|link| link.jump != exit.jump);
        }
    }

    fn append(&mut self, memory: &Memory, index: usize, code: Assembled) -> Result<(), Uncounted> {
        let arena = &mut self.arenas[index];
        let used = arena.used();
        if used + code.bytes.len() + 16 > memory.sizes.arena_bytes {
            return Err(Uncounted::CacheFull);
        }
        memory
            .shared
            .write(memory.arena_offset(index) + used, &code.bytes);
        let start = arena.next;
        arena.next.0 += code.bytes.len().next_multiple_of(16) as u64;
        arena.index.push(start..arena.next, &code.points);
        self.newest = start.0..arena.next.0;
        faults::add_fault_points(memory, &code.fault_points);
        Ok(())
    }

    /// Drops the translations of guest code in `range`. Returns whether there were any.
    pub fn drop_code(&mut self, memory: &Memory, range: &Range<u64>) -> bool {
        self.drop_in_modes(memory, range, &[Mode::Count, Mode::Trace])
    }

    /// From its next translation on, the loop is traced like any other code. Returns whether one was dropped.
    pub fn trace_each_access(&mut self, memory: &Memory, short_loop: BlockId) -> bool {
        let start = self.catalog.blocks[short_loop.0 as usize].start;
        self.short_loops.insert(start)
            && self.drop_in_modes(memory, &(start.0..start.0 + 1), &[Mode::Trace])
    }

    fn drop_in_modes(&mut self, memory: &Memory, range: &Range<u64>, modes: &[Mode]) -> bool {
        let mut dropped = Vec::new();
        for (_, indices) in self
            .groups_by_page
            .range_mut(range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES))
        {
            indices.retain(|&index| {
                let overlaps = |group: &mut Group| {
                    group.guest.start < range.end
                        && range.start < group.guest.end
                        && modes.contains(&group.mode)
                };
                dropped.extend(self.groups[index].take_if(overlaps));
                self.groups[index].is_some()
            });
        }
        let counting = dropped.iter().filter(|group| group.mode == Mode::Count);
        let blocks = counting.flat_map(|group| &group.blocks);
        let stale = FxHashSet::from_iter(blocks.filter(|it| self.in_superblocks.remove(it)));
        if !stale.is_empty() {
            self.drop_superblocks(memory, |start| stale.contains(start));
        }
        for group in &dropped {
            for key in group.blocks.iter().map(|&start| (start, group.mode)) {
                self.retire_entry(memory, key);
                self.translations.remove(&key);
                for link in self.links.get(&key).into_iter().flatten() {
                    self.aim(memory, link, link.stub);
                }
            }
            (group.exits.iter()).for_each(|exit| self.unlink(memory, group.mode, exit));
        }
        !dropped.is_empty()
    }

    pub fn forget_mappings(&mut self, range: &Range<u64>) {
        self.guest.forget(range);
    }

    /// What is translated without need takes at most half, which leaves the rest for the program's other code.
    pub fn has_room_to_spare(&self, memory: &Memory) -> bool {
        let sizes = memory.sizes;
        (self.arenas.iter()).all(|it| it.used() <= sizes.arena_bytes / 2)
            && self.catalog.array_bytes() <= sizes.array_bytes / 2
    }

    fn arena_near(&self, address: u64) -> usize {
        (0..self.arenas.len())
            .min_by_key(|&index| self.arenas[index].start.0.abs_diff(address))
            .unwrap_or(0)
    }

    fn arena_holding(&self, address: CacheAddr) -> usize {
        self.arenas
            .iter()
            .position(|arena| (arena.start..arena.next).contains(&address))
            .unwrap_or(0)
    }

    /// The aligned word of code that holds `address`.
    fn word<'a>(&self, memory: &'a Memory, address: CacheAddr) -> &'a U64 {
        let index = self.arena_holding(address);
        memory
            .shared
            .at(memory.arena_offset(index)
                + (address.0 - self.arenas[index].start.0) as usize / 8 * 8)
    }

    /// A target out of reach is left to the link's stub.
    fn aim(&self, memory: &Memory, link: &Link, target: CacheAddr) {
        let displacement = match link.jump {
            Jump::Near(displacement) => displacement,
            Jump::Far(word) => return self.word(memory, word).set(target.0),
        };
        if let Ok(distance) = i32::try_from(target.0.wrapping_sub(displacement.0 + 4) as i64) {
            let (word, shift) = (self.word(memory, displacement), displacement.0 % 8 * 8);
            word.set(word.get() & !(0xffff_ffff << shift) | u64::from(distance as u32) << shift);
        }
    }
}

/// Has the runtime report changes to the mappings in `range`.
fn watch(memory: &Memory, range: &Range<u64>) {
    let control = memory.control();
    let count = control.code_range_count.get() as usize;
    let mut watched = control.code_ranges.iter().take(count);
    if count > MAX_CODE_RANGES
        || watched.any(|known| known.start.get() <= range.start && range.end <= known.end.get())
    {
        return;
    }
    if let Some(free) = control.code_ranges.get(count) {
        free.start.set(range.start);
        free.end.set(range.end);
    }
    control.code_range_count.add(1);
}
