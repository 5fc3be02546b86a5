//! Chooses the blocks of a superblock, the likeliest first.

use iced_x86::InstructionInfoFactory;
use rustc_hash::FxHashMap;

use super::profile::Profile;
use crate::address::GuestAddr;
use crate::space::cache::CodeCache;
use crate::x86::block::{Block, End, STATUS_FLAGS};
use crate::x86::unit::Source;
use crate::x86::unit::superblock::{Edge, Node};

const MOST_NODES: usize = 48;
const MOST_INSTRUCTIONS: usize = 400;
/// A path of this many instructions hides the cost of its counter. It ends at the next loop head
/// or superblock, since copies take room in the processor's caches.
const LONG_PATH: usize = 64;
/// The share of the root's executions that a node needs.
const LEAST_SHARE: f64 = 0.12;
/// The share of an indirect branch's executions that a target needs to be compared with.
const LEAST_TARGET_SHARE: f64 = 0.2;
const MOST_TARGETS: usize = 3;
/// A tight loop with more trips is better off in its own, unrolled translation.
const FEW_TRIPS: f64 = 12.0;
/// How many blocks ahead to look for a use of the flags.
const FLAGS_DEPTH: u32 = 3;

pub struct Grown {
    pub nodes: Vec<Node>,
    /// Where it leads, each with its share of the executions.
    pub exits: Vec<(GuestAddr, f64)>,
    /// It is wrong once one of these blocks has changed.
    pub depends_on: Vec<GuestAddr>,
}

/// A block that may become a node, and the path to it.
#[derive(Clone)]
struct Candidate {
    start: GuestAddr,
    /// The node and edge that lead to it.
    parent: Option<(usize, usize)>,
    share: f64,
    instructions: usize,
    /// Of the calls on the path that have not returned.
    return_addresses: Vec<GuestAddr>,
    is_join: bool,
}

pub struct Grower<'a> {
    cache: &'a CodeCache,
    profile: &'a Profile,
    factory: InstructionInfoFactory,
    /// At the start of each block that has been looked at.
    live_flags: FxHashMap<GuestAddr, u32>,
}

impl<'a> Grower<'a> {
    pub fn new(cache: &'a CodeCache, profile: &'a Profile) -> Self {
        Self {
            cache,
            profile,
            factory: InstructionInfoFactory::new(),
            live_flags: FxHashMap::default(),
        }
    }

    /// `None` if `root` needs no superblock, or can have none.
    pub fn grow(mut self, root: GuestAddr) -> Option<Grown> {
        if self.cache.has_superblock(root) || self.source(root)?.block.is_tight_loop() {
            return None;
        }
        let mut candidates = vec![Candidate {
            start: root,
            parent: None,
            share: 1.0,
            instructions: 0,
            return_addresses: Vec::new(),
            is_join: false,
        }];
        let (mut nodes, mut exits, mut instructions) = (Vec::<Node>::new(), Vec::new(), 0);
        while let Some(candidate) = candidates.pop() {
            let has_room = nodes.len() < MOST_NODES && instructions < MOST_INSTRUCTIONS;
            let Some(mut source) = has_room.then(|| self.accept(&candidate)).flatten() else {
                exits.push((candidate.start, candidate.share));
                continue;
            };
            if let Some((parent, edge)) = candidate.parent {
                nodes[parent].edges[edge].node = Some(nodes.len());
            }
            instructions += source.block.len();
            let live_after = self.live_flags_after(&source.block, FLAGS_DEPTH);
            source.block.set_live_flags_after(live_after);
            let mut edges = Vec::new();
            for (target, share) in self.successors(&source, &candidate) {
                let mut next = self.after(&candidate, &source.block, target);
                (next.parent, next.share) = (Some((nodes.len(), edges.len())), next.share * share);
                let rank = candidates.partition_point(|it| it.share < next.share);
                candidates.insert(rank, next);
                edges.push(Edge {
                    target,
                    node: None,
                    flags_live: self.live_flags_at(target, FLAGS_DEPTH) != 0,
                });
            }
            nodes.push(Node { source, edges });
        }
        Some(Grown {
            nodes,
            exits,
            depends_on: self.live_flags.into_keys().chain([root]).collect(),
        })
    }

    fn source(&mut self, start: GuestAddr) -> Option<Source> {
        self.cache.source(start, &mut self.factory)
    }

    fn accept(&mut self, candidate: &Candidate) -> Option<Source> {
        if candidate.share < LEAST_SHARE || candidate.is_join && candidate.instructions >= LONG_PATH
        {
            return None;
        }
        let source = self.source(candidate.start)?;
        let block = &source.block;
        let is_long_loop = block.is_tight_loop()
            && self.executions(block.start) > FEW_TRIPS * self.executions(block.next());
        (!is_long_loop).then_some(source)
    }

    fn after(&self, before: &Candidate, block: &Block, start: GuestAddr) -> Candidate {
        let mut next = Candidate {
            start,
            instructions: before.instructions + block.len(),
            is_join: false,
            ..before.clone()
        };
        match block.end {
            End::Call(_) | End::IndirectCall => next.return_addresses.push(block.next()),
            End::Return => _ = next.return_addresses.pop(),
            End::IndirectJump => {}
            _ => next.is_join = start <= block.start || self.cache.has_superblock(start),
        }
        next
    }

    fn executions(&self, start: GuestAddr) -> f64 {
        let block = self.cache.block_at(start);
        block.map_or(0.0, |block| self.profile.executions(block))
    }

    /// Each with its share of the block's executions, the largest first.
    fn successors(&self, source: &Source, path: &Candidate) -> Vec<(GuestAddr, f64)> {
        let (block, own) = (&source.block, self.profile.executions(source.id).max(1.0));
        let share = |start| self.executions(start) / own;
        let mut successors = match (block.end, path.return_addresses.last(), block.pointer()) {
            (End::Jump(to) | End::Call(to), ..) => vec![(to, 1.0)],
            (End::FallsThrough, ..) => Vec::from_iter(block.successors()[0].map(|it| (it, 1.0))),
            (End::Branch(to), ..) if block.ends_in_jcc() => {
                // A successor that ran more often than the block has other ways in.
                let taken = match (share(block.next()), share(to)) {
                    (untaken @ ..=1.0, _) => 1.0 - untaken,
                    (_, taken @ ..=1.0) => taken,
                    _ => 0.5,
                };
                vec![(block.next(), 1.0 - taken), (to, taken)]
            }
            (End::Return, Some(&address), _) => vec![(address, 1.0)],
            (_, _, Some(pointer)) => {
                Vec::from_iter(self.cache.read_pointer(pointer).map(|it| (it, 1.0)))
            }
            _ => {
                let targets = self.profile.targets(source.id).iter();
                let starts = targets.map(|it| self.cache.catalog.blocks[it.0 as usize].start);
                let mut targets = Vec::from_iter(starts.map(|it| (it, share(it).min(1.0))));
                let sum = targets.iter().map(|it| it.1).sum::<f64>().max(1.0);
                targets.iter_mut().for_each(|it| it.1 /= sum);
                targets.retain(|it| it.1 >= LEAST_TARGET_SHARE && block.branches_indirectly());
                targets
            }
        };
        successors.sort_by(|a, b| b.1.total_cmp(&a.1));
        successors.truncate(MOST_TARGETS);
        successors
    }

    fn live_flags_at(&mut self, start: GuestAddr, depth: u32) -> u32 {
        if let Some(&known) = self.live_flags.get(&start) {
            return known;
        }
        let Some(Source { mut block, .. }) = self.source(start) else {
            return STATUS_FLAGS;
        };
        if block.live_flags_at_start() != 0 && depth > 0 {
            block.set_live_flags_after(self.live_flags_after(&block, depth - 1));
        }
        self.live_flags.insert(start, block.live_flags_at_start());
        block.live_flags_at_start()
    }

    fn live_flags_after(&mut self, block: &Block, depth: u32) -> u32 {
        match block.end {
            End::Jump(to) | End::Call(to) => self.live_flags_at(to, depth),
            End::Branch(to) => {
                self.live_flags_at(to, depth) | self.live_flags_at(block.next(), depth)
            }
            _ => STATUS_FLAGS,
        }
    }
}
