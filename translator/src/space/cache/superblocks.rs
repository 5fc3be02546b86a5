//! Puts superblocks in the place of their roots' first translations, and takes them out again.

use iced_x86::InstructionInfoFactory;

use super::{CodeCache, Translation};
use crate::address::{CacheAddr, GuestAddr};
use crate::space::memory::Memory;
use crate::x86::block::Block;
use crate::x86::unit::superblock::{self, Node, Superblock};
use crate::x86::unit::{Link, Source};
use crate::{BlockId, Mode};

pub struct Installed {
    /// The root's first translation.
    replaced: CacheAddr,
    exits: Vec<Link>,
    depends_on: Vec<GuestAddr>,
}

impl CodeCache {
    fn counting(&self, start: GuestAddr) -> Option<&Translation> {
        self.translations.get(&(start, Mode::Count))
    }

    pub fn is_volatile(&self, start: GuestAddr) -> bool {
        self.counting(start).is_some_and(|it| it.volatile)
    }

    pub fn was_rewritten(&self, block: BlockId) -> bool {
        self.catalog.blocks[block.0 as usize].is_rewritten
    }

    /// `None` unless it has a counting translation.
    pub fn block_at(&self, start: GuestAddr) -> Option<BlockId> {
        self.counting(start)?.block
    }

    pub fn source(&self, start: GuestAddr, factory: &mut InstructionInfoFactory) -> Option<Source> {
        let id = self.block_at(start)?;
        let bytes = &self.catalog.blocks[id.0 as usize].bytes;
        Some(Source {
            id,
            block: Block::decode(start, bytes, factory).ok()?,
            volatile: self.is_volatile(start),
            fast_paths: self.fast_paths,
            sample: self.sample,
            is_short_loop: false,
        })
    }

    pub fn has_entry(&self, start: GuestAddr) -> bool {
        self.counting(start).is_some_and(|it| it.entry.is_some())
    }

    pub fn has_superblock(&self, root: GuestAddr) -> bool {
        self.superblocks.contains_key(&root)
    }

    pub fn read_pointer(&self, address: u64) -> Option<GuestAddr> {
        self.guest.read_pointer(address)
    }

    pub fn add_superblock(
        &mut self,
        memory: &Memory,
        nodes: Vec<Node>,
        depends_on: Vec<GuestAddr>,
    ) {
        let root = nodes[0].source.block.start;
        let Some(replaced) = self.counting(root).map(|it| it.code) else {
            return;
        };
        let arena = self.arena_holding(replaced);
        let module = |&start: &GuestAddr| {
            let block = &self.catalog.blocks[self.block_at(start)?.0 as usize];
            Some((start, block.module.clone()))
        };
        let modules = depends_on.iter().filter_map(module).collect();
        let targets = nodes.iter().flat_map(|it| &it.edges).map(|it| it.target);
        let arena_of = |target: GuestAddr| match self.counting(target) {
            Some(translation) => self.arena_holding(translation.code),
            None => self.arena_near(target.0),
        };
        let far = Vec::from_iter(targets.filter(|&it| arena_of(it) != arena));
        let factory = &mut InstructionInfoFactory::new();
        let volatile = depends_on.iter().filter(|&&it| self.is_volatile(it));
        let superblock = Superblock {
            volatile: Vec::from_iter(volatile.filter_map(|&it| self.source(it, factory))),
            nodes,
            polls_after_waits: self.polls_after_waits,
        };
        let (builder, is_far) = (self.builder(arena, Mode::Count), |it| far.contains(&it));
        let Some(unit) = superblock::translate(builder, &superblock, &is_far) else {
            return;
        };
        let installed = Installed {
            replaced,
            exits: unit.links.clone(),
            depends_on,
        };
        if self.install(memory, arena, Mode::Count, unit).is_ok() {
            (self.arenas[arena].index).set_origin_of_last(Mode::Count, modules);
            self.in_superblocks.extend(&installed.depends_on);
            self.superblocks.insert(root, installed);
        }
    }

    /// From now on, see [`Superblock::polls_after_waits`]. Returns whether that is a change.
    pub fn poll_after_waits(&mut self, memory: &Memory) -> bool {
        let is_change = !std::mem::replace(&mut self.polls_after_waits, true);
        self.drop_superblocks(memory, |_| is_change);
        is_change
    }

    /// Drops those that depend on a block for which `is_stale` holds.
    pub(super) fn drop_superblocks(
        &mut self,
        memory: &Memory,
        is_stale: impl Fn(&GuestAddr) -> bool,
    ) {
        let is_stale = |_: &_, it: &mut Installed| it.depends_on.iter().any(&is_stale);
        for (root, installed) in Vec::from_iter(self.superblocks.extract_if(is_stale)) {
            self.retire_entry(memory, (root, Mode::Count));
            self.redirect(memory, (root, Mode::Count), installed.replaced);
            (installed.exits.iter()).for_each(|exit| self.unlink(memory, Mode::Count, exit));
        }
    }
}
