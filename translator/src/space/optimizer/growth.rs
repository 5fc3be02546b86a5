//! Chooses the blocks of a superblock, the likeliest first.

use iced_x86::InstructionInfoFactory;
use rustc_hash::FxHashMap;

use super::profile::Profile;
use super::volatile;
use crate::address::GuestAddr;
use crate::space::cache::CodeCache;
use crate::x86::block::{Block, End, STATUS_FLAGS};
use crate::x86::trips::Trips;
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
const NEARLY_ALWAYS: f64 = 0.9;
const MOST_TARGETS: usize = 3;
/// A tight loop with more trips is better off unrolled, as the root of its own superblock.
const FEW_TRIPS: f64 = 12.0;
/// Unless it can be counted on entry, and left as it is.
const FEW_KNOWN_TRIPS: f64 = 5.0;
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
    /// Those on the path that have not returned.
    calls: Vec<Call>,
    is_join: bool,
    has_flops: bool,
    /// The path must be counted before it, and so end there.
    is_barred: bool,
}

#[derive(Clone, Copy)]
struct Call {
    /// Its node and edge.
    edge: (usize, usize),
    share: f64,
    return_address: GuestAddr,
    /// How far above the stack pointer that is, while it is known not to have changed.
    distance: Option<i64>,
}

pub struct Grower<'a> {
    cache: &'a CodeCache,
    profile: &'a Profile,
    factory: InstructionInfoFactory,
    /// At the start of each block that has been looked at.
    live_flags: FxHashMap<GuestAddr, u32>,
    /// Only under a root that the program can rewrite may there be other such code.
    volatile_root: Option<GuestAddr>,
}

impl<'a> Grower<'a> {
    pub fn new(cache: &'a CodeCache, profile: &'a Profile) -> Self {
        Self {
            cache,
            profile,
            factory: InstructionInfoFactory::new(),
            live_flags: FxHashMap::default(),
            volatile_root: None,
        }
    }

    /// `None` if `root` needs no superblock, or can have none.
    pub fn grow(mut self, root: GuestAddr) -> Option<Grown> {
        if self.cache.has_superblock(root) {
            return None;
        }
        self.volatile_root = self.cache.is_volatile(root).then_some(root);
        let mut candidates = vec![Candidate {
            start: root,
            parent: None,
            share: 1.0,
            instructions: 0,
            calls: Vec::new(),
            is_join: false,
            has_flops: false,
            is_barred: false,
        }];
        let (mut nodes, mut exits, mut instructions) = (Vec::<Node>::new(), Vec::new(), 0);
        let mut returned = FxHashMap::default();
        while let Some(mut candidate) = candidates.pop() {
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
            for call in &mut candidate.calls {
                call.distance = call.distance.and_then(|it| source.block.follow_slot(it));
            }
            let call = candidate
                .calls
                .last()
                .filter(|_| source.block.end == End::Return);
            if let Some(call) = call {
                let returned = returned.entry(call.edge).or_insert(0.0);
                *returned += candidate.share / call.share;
                nodes[call.edge.0].edges[call.edge.1].is_short_call = *returned >= NEARLY_ALWAYS;
            }
            let (is_certain, mut edges) =
                (call.is_some_and(|it| it.distance == Some(0)), Vec::new());
            for (target, share) in self.successors(&source, &candidate) {
                let edge = (nodes.len(), edges.len());
                let next = self.after(&candidate, &source.block, edge, target, share);
                let rank = candidates.partition_point(|it| it.share < next.share);
                candidates.insert(rank, next);
                edges.push(Edge {
                    target,
                    node: None,
                    flags_live: self.live_flags_at(target, FLAGS_DEPTH) != 0,
                    is_short_call: false,
                });
            }
            nodes.push(Node {
                source,
                edges,
                is_certain,
            });
        }
        let grown = (!nodes.is_empty()).then(|| Grown {
            nodes,
            exits,
            depends_on: self.live_flags.into_keys().chain([root]).collect(),
        })?;
        match self.volatile_root {
            Some(root) => volatile::loop_alone(grown, root),
            None => Some(grown),
        }
    }

    fn source(&mut self, start: GuestAddr) -> Option<Source> {
        let source = self.cache.source(start, &mut self.factory);
        source.filter(|it| !it.volatile || self.volatile_root.is_some())
    }

    fn accept(&mut self, candidate: &Candidate) -> Option<Source> {
        let is_whole = match self.volatile_root {
            Some(root) => candidate.parent.is_some() && candidate.start == root,
            None => candidate.is_join && candidate.instructions >= LONG_PATH,
        };
        if candidate.share < LEAST_SHARE || is_whole || candidate.is_barred {
            return None;
        }
        let source = self.source(candidate.start)?;
        let block = &source.block;
        // A thread serializes to see another's changes.
        let hints_at_change = || block.serializes() || self.cache.was_rewritten(source.id);
        if self.volatile_root.is_some() && hints_at_change() {
            return None;
        }
        let few_trips = Trips::countable(block).map_or(FEW_TRIPS, |_| FEW_KNOWN_TRIPS);
        let is_long_loop = block.is_tight_loop()
            && self.executions(block.start) > few_trips * self.executions(block.next());
        (candidate.parent.is_none() || !is_long_loop).then_some(source)
    }

    fn after(
        &self,
        before: &Candidate,
        block: &Block,
        edge: (usize, usize),
        start: GuestAddr,
        share: f64,
    ) -> Candidate {
        let mut next = Candidate {
            start,
            parent: Some(edge),
            share: before.share * share,
            instructions: before.instructions + block.len(),
            calls: before.calls.clone(),
            is_join: false,
            has_flops: before.has_flops || block.has_flops(),
            is_barred: false,
        };
        for Call { distance, .. } in &mut next.calls {
            *distance = distance
                .map(|it| it - block.stack_change_at_end())
                .filter(|&it| it >= 0);
        }
        match block.end {
            End::Call(_) | End::IndirectCall => next.calls.push(Call {
                edge,
                share: next.share,
                return_address: block.next(),
                distance: Some(0),
            }),
            End::Return => _ = next.calls.pop(),
            // An interpreter's next opcode may be of another line, which a sample would charge.
            End::IndirectJump => next.is_barred = next.has_flops && block.pointer().is_none(),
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
        let (block, branch) = (&source.block, self.profile.branch(source));
        if path.parent.is_none() && block.is_tight_loop() {
            return vec![(block.next(), 1.0)];
        }
        let share = |start| self.executions(start) / branch.executions;
        let mut successors = match (block.end, path.calls.last(), block.pointer()) {
            (End::Jump(to) | End::Call(to), ..) => vec![(to, 1.0)],
            (End::FallsThrough, ..) => Vec::from_iter(block.successors()[0].map(|it| (it, 1.0))),
            (End::Branch(to), ..) if block.ends_in_jcc() => {
                // Code that was moved out of line jumps back. A successor that ran more often
                // than the block even without that has other ways in.
                let share =
                    |it| (share(it) - self.profile.jumps_to(it) / branch.executions).max(0.0);
                let taken = match (share(block.next()), share(to)) {
                    (untaken @ ..=1.0, _) => 1.0 - untaken,
                    (_, taken @ ..=1.0) => taken,
                    _ => 0.5,
                };
                vec![(block.next(), 1.0 - taken), (to, taken)]
            }
            (End::Return, Some(call), _) => vec![(call.return_address, 1.0)],
            (_, _, Some(pointer)) => {
                Vec::from_iter(self.cache.read_pointer(pointer).map(|it| (it, 1.0)))
            }
            _ => {
                let targets = branch.targets.iter().map(|&it| (it, share(it).min(1.0)));
                let mut targets = Vec::from_iter(targets);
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
            _ if self.volatile_root.is_some() => STATUS_FLAGS,
            End::Jump(to) | End::Call(to) => self.live_flags_at(to, depth),
            End::Branch(to) => {
                self.live_flags_at(to, depth) | self.live_flags_at(block.next(), depth)
            }
            _ => STATUS_FLAGS,
        }
    }
}
