//! Lays out a superblock: a tree of copies of hot blocks, with one way in and many ways out.
//!
//! Each way out ends one path from the root, so its counter counts all the blocks on that path.
//! Calls are inlined. An indirect branch or a return is compared with its usual targets.

use std::collections::VecDeque;

use iced_x86::Register::{self, RCX};
use iced_x86::{Code, Instruction};

use super::{Layout, Source, Unit};
use crate::address::GuestAddr;
use crate::cost::Overhead;
use crate::x86::block::{Block, End};
use crate::x86::body::Path;
use crate::x86::builder::Builder;
use crate::x86::emit::{Emitter, Label, Pc, Run, State};
use crate::x86::trips::Trips;

pub struct Superblock {
    /// The root is first. If it is a tight loop, its only edge is its way out.
    pub nodes: Vec<Node>,
    /// Whether to poll wherever a wait for another thread may have ended, as other code does. That
    /// thread may have begun a region meanwhile.
    pub polls_after_waits: bool,
    /// The blocks that it depends on and that the program can rewrite. They are checked on the way in,
    /// and so after each poll, but not on the way back to the root.
    pub volatile: Vec<Source>,
}

pub struct Node {
    pub source: Source,
    /// The likeliest first. Any other target of an indirect branch is looked up.
    pub edges: Vec<Edge>,
    /// It returns from a call in the superblock, whose return address cannot have changed.
    pub is_certain: bool,
}

impl Node {
    fn is_guarded(&self) -> bool {
        self.source.block.branches_indirectly() && !self.edges.is_empty() && !self.is_certain
    }
}

pub struct Edge {
    pub target: GuestAddr,
    /// `None` where it leaves the superblock.
    pub node: Option<usize>,
    pub flags_live: bool,
    /// It is a call that nearly always returns within the superblock, before any sample.
    pub is_short_call: bool,
}

/// A place in the tree, with the paths up to its node and through it.
#[derive(Clone, Copy)]
struct Position<'a> {
    node: &'a Node,
    edge: usize,
    before: Path,
    through: Path,
}

struct Tree<'a, 'b> {
    layout: Layout<'a>,
    superblock: &'b Superblock,
    /// Branches whose code comes later.
    pending: VecDeque<(Label, State, Position<'b>)>,
}

/// `is_far` holds of the targets whose translations are out of a jump's reach.
pub fn translate<'a>(
    builder: Builder<'a>,
    superblock: &Superblock,
    is_far: &'a dyn Fn(GuestAddr) -> bool,
) -> Option<Unit> {
    let Node { source, edges, .. } = &superblock.nodes[0];
    let (root, mut layout) = (&source.block, Layout::new(builder));
    let [start, head, long_loop, after_loop] = [(); 4].map(|()| layout.b.e.label());
    layout.is_far = is_far;
    layout.entry(root.start);
    layout.b.e.bind(start);
    (superblock.volatile.iter()).for_each(|it| layout.check_unchanged(it, root.start));
    let mut all_edges = superblock.nodes.iter().flat_map(|node| &node.edges);
    if !root.is_tight_loop() && all_edges.any(|edge| edge.target == root.start) {
        layout.b.e.align(32);
    }
    layout.b.e.bind(head);
    // Its own paths come back to after the checks.
    layout.blocks.insert(root.start, head);
    let mut tree = Tree {
        layout,
        superblock,
        pending: VecDeque::new(),
    };
    if let ([exit], Some(trips)) = (&edges[..], Trips::countable(root)) {
        tree.layout.poll(root.start, false);
        let before_loop = tree.layout.counted_loop(source, trips, long_loop);
        tree.layout.b.e.bind(after_loop);
        tree.follow(exit, Path::default());
        tree.layout.b.e.state = before_loop;
        tree.layout.b.e.bind(long_loop);
        tree.layout.b.e.restore_all();
        tree.layout.tight_loop(source, true, exit.flags_live);
        tree.layout.b.e.restore_all();
        tree.layout.b.e.jump(after_loop);
    } else if let ([exit], true) = (&edges[..], root.is_tight_loop()) {
        tree.layout.tight_loop(source, true, exit.flags_live);
        tree.follow(exit, Path::default());
    } else {
        tree.layout.poll(root.start, root.live_flags[0] != 0);
        tree.node(0, Path::default());
    }
    while let Some((label, state, position)) = tree.pending.pop_front() {
        tree.layout.b.e.state = state;
        tree.layout.b.e.bind(label);
        tree.edge(position);
    }
    // Other code comes in before them.
    tree.layout.blocks.insert(root.start, start);
    tree.layout.finish()
}

impl<'b> Tree<'_, 'b> {
    fn node(&mut self, index: usize, before: Path) {
        let node = &self.superblock.nodes[index];
        let (source, block, b) = (&node.source, &node.source.block, &mut self.layout.b);
        let is_guarded = node.is_guarded();
        if !is_guarded && !node.is_certain && node.edges.iter().all(|edge| edge.node.is_none()) {
            let counters = b.counters_of_exit(before, source);
            return self.layout.counted_block(source, &counters);
        }
        let (through, counters) = b.counters_on_path(before, source, is_guarded);
        b.e.state.run = Some(Run::new(counters.executions));
        (0..block.body_len()).for_each(|index| b.instruction(source, index, &counters));
        let position = Position {
            node,
            edge: 0,
            before,
            through,
        };
        if let End::Branch(target) = block.end {
            let last = &block.instructions[block.body_len()];
            let mut jump = last.instruction;
            jump.as_near_branch();
            if node.edges[0].target == target {
                jump.negate_condition_code();
            }
            let other = b.e.label();
            b.e.branch(jump.code(), other);
            self.put_off(other, position);
        }
        self.edge(position);
    }

    /// Has `label` lead to the edge after the one at `position`.
    fn put_off(&mut self, label: Label, mut position: Position<'b>) {
        position.edge += 1;
        let pending = (label, self.layout.b.e.state, position);
        match position.node.edges.get(position.edge) {
            Some(Edge { node: Some(_), .. }) => self.pending.push_front(pending),
            _ => self.pending.push_back(pending),
        }
    }

    fn edge(&mut self, position: Position<'b>) {
        let (block, b) = (&position.node.source.block, &mut self.layout.b);
        let Some(edge) = position.node.edges.get(position.edge) else {
            return self.look_up(position);
        };
        if position.node.is_guarded() {
            let (hit, miss) = (b.e.label(), b.e.label());
            b.compare_target(block, edge.target);
            b.e.if_rcx_zero(hit);
            b.e.jump(miss);
            b.e.bind(hit);
            self.put_off(miss, position);
        } else if !matches!(block.end, End::Call(_) | End::Return) {
            b.arrive(Pc::Guest(edge.target));
        }
        if edge.node.is_none() {
            self.count_exit(position, edge);
        }
        self.layout.b.transfer(block, edge);
        let may_end_a_wait =
            block.branches_indirectly() || block.jumps_back() && !block.has_flops();
        if self.superblock.polls_after_waits && may_end_a_wait {
            self.layout.poll(edge.target, edge.flags_live);
        }
        self.follow(edge, position.through);
    }

    fn follow(&mut self, edge: &Edge, path: Path) {
        match edge.node {
            Some(node) => self.node(node, path),
            None => self.layout.go_on_to(edge.target),
        }
    }

    /// A call or a return must come after this, so that a sample sees the node's own stack.
    fn count_exit(&mut self, position: Position, edge: &Edge) {
        let (source, b) = (&position.node.source, &mut self.layout.b);
        // Each time that it is left, it was entered once.
        let is_left = edge.target != self.superblock.nodes[0].source.block.start;
        let checked = self.superblock.volatile.iter().filter(|_| is_left);
        let overhead = Overhead {
            increments: 1,
            guards: i64::from(position.node.is_guarded()) * (position.edge as i64 + 1),
            checks: checked.flat_map(|it| it.block.aligned_parts()).count() as i64,
            ..Overhead::default()
        };
        let sampled = b.exit_counter(position.before, source, overhead);
        if edge.flags_live {
            b.e.save_rcx();
            b.count_through(RCX, sampled.counter, 1);
            b.sample_if_due(sampled);
        } else {
            b.count(sampled.counter, 1);
            b.sample_if_not_negative(sampled);
        }
    }

    /// The indirect branch goes to none of its usual targets.
    fn look_up(&mut self, position: Position) {
        let (source, b) = (&position.node.source, &mut self.layout.b);
        let overhead = Overhead {
            guards: position.edge as i64,
            ..Overhead::of_exit(&source.block)
        };
        let sampled = b.exit_counter(position.before, source, overhead);
        b.count_through(RCX, sampled.counter, 1);
        b.sample_if_due_then(sampled, |b| b.branch_indirectly(source));
    }
}

impl Builder<'_> {
    /// Leaves 0 in RCX if the block's indirect branch goes to `target`. It changes no flag.
    ///
    /// ```text
    /// mov   rcx, [rsp]
    /// lea   rcx, [rcx - low half]
    /// bswap rcx
    /// lea   rcx, [rcx - high half, swapped]
    /// ```
    fn compare_target(&mut self, block: &Block, target: GuestAddr) {
        let last = &block.instructions[block.body_len()];
        self.restore(last.used);
        self.e.save_rcx();
        self.load_target(&last.instruction, RCX);
        let low = i64::from((target.0 as i32).wrapping_neg());
        self.e.offset(RCX, low);
        let high = target.0.wrapping_add_signed(low).swap_bytes();
        if high != 0 {
            self.e.emit(Instruction::with1(Code::Bswap_r64, RCX));
            subtract(&mut self.e, high);
        }
    }

    /// Does to the stack what the block's last instruction would, on its way along `edge`.
    fn transfer(&mut self, block: &Block, edge: &Edge) {
        let (then, popped) = (Pc::Guest(edge.target), block.stack_change_at_end());
        match block.end {
            End::Call(_) | End::IndirectCall => self.push(block.next(), then),
            End::Return if popped == 8 && self.e.state.rcx_saved => {
                self.e.emit(Instruction::with1(Code::Pop_r64, RCX))
            }
            End::Return => self.e.offset(Register::RSP, popped),
            _ => {}
        }
        self.arrive(then);
        if popped < 0 && !edge.is_short_call {
            self.note_frame();
        }
    }
}

fn subtract(e: &mut Emitter, mut value: u64) {
    while value != 0 {
        let step = value.min(1 << 31);
        e.offset(RCX, -(step as i64));
        value -= step;
    }
}
