//! Lays out a unit, which is a set of blocks translated together, and rewrites their branches.
//!
//! The stack keeps the guest's return addresses, so unwinders work and a thread can go back to
//! its own code at any instruction.

mod counted;
mod ends;
mod loops;
pub mod superblock;

use iced_x86::Register::{self, R11, RCX};
use iced_x86::{Code, Instruction, MemoryOperand};
use rustc_hash::FxHashMap;

use super::block::End;
use super::body::Counters;
pub use super::builder::{Builder, Source};
use super::emit::{Assembled, Label, Pc, Run, State, at};
use crate::Mode;
use crate::address::{CacheAddr, GuestAddr};

/// A jump out of a unit. It goes to `stub`, which dispatches, until it is linked.
#[derive(Clone, Copy)]
pub struct Link {
    pub target: GuestAddr,
    pub jump: Jump,
    pub stub: CacheAddr,
}

/// Where a jump's destination is. It is aligned so that it can be changed in one store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    /// A 32-bit displacement.
    Near(CacheAddr),
    /// A whole address.
    Far(CacheAddr),
}

/// The code that a dispatch table points to for one guest address.
#[derive(Clone, Copy)]
pub struct Entry {
    pub target: GuestAddr,
    pub code: CacheAddr,
    /// Holds the negated guest address. Changing it retires the entry.
    pub key: CacheAddr,
    /// Must be filled with the address of the next entry in the chain.
    pub next: CacheAddr,
}

pub struct Unit {
    pub code: Assembled,
    pub blocks: Vec<(GuestAddr, CacheAddr)>,
    pub links: Vec<Link>,
    pub entries: Vec<Entry>,
}

/// Translates `sources`, which are in address order. Those for which `is_indirect_target` holds
/// get entries.
pub fn translate(
    builder: Builder,
    sources: &[Source],
    is_indirect_target: impl Fn(GuestAddr) -> bool,
) -> Option<Unit> {
    let (mode, mut layout) = (builder.mode, Layout::new(builder));
    layout.b.notes_branches = mode == Mode::Count;
    for source in sources {
        layout.blocks.insert(source.block.start, layout.b.e.label());
        if source.block.is_tight_loop()
            && source.fast_paths
            && mode == Mode::Count
            && !source.volatile
            && !source.block.has_repeats()
        {
            layout.heads.insert(source.block.start, layout.b.e.label());
        }
        if source.block.live_flags[0] == 0 && !source.volatile {
            layout.ignore_flags.push(source.block.start);
        }
    }
    for (index, source) in sources.iter().enumerate() {
        let start = source.block.start;
        if is_indirect_target(start) {
            layout.entry(start);
        }
        let following = sources.get(index + 1).map(|next| next.block.start);
        layout.following = following.filter(|&next| !is_indirect_target(next));
        layout.linked_up_to = (mode == Mode::Count).then_some(start);
        layout.block(source);
    }
    layout.finish()
}

/// An entry for code that is already in the cache at `to`.
pub fn entry_to(builder: Builder, target: GuestAddr, to: CacheAddr) -> Option<Unit> {
    let mut layout = Layout::new(builder);
    layout.entry(target);
    layout.b.e.jump(to);
    layout.finish()
}

struct Layout<'a> {
    b: Builder<'a>,
    blocks: FxHashMap<GuestAddr, Label>,
    /// Blocks of the unit that overwrite the flags before they read any.
    ignore_flags: Vec<GuestAddr>,
    /// Where tight loops start to iterate, past their first poll.
    heads: FxHashMap<GuestAddr, Label>,
    /// The block that the current one can run on into.
    following: Option<GuestAddr>,
    /// Jumps back to here or before are links, since a superblock may take a loop over.
    linked_up_to: Option<GuestAddr>,
    is_far: &'a dyn Fn(GuestAddr) -> bool,
    /// Each with its displacement, and its stub.
    links: Vec<(GuestAddr, CacheAddr, Label)>,
    /// Each with the word that it jumps through, and its stub.
    far_links: Vec<(GuestAddr, Label, Label)>,
    entries: Vec<(GuestAddr, CacheAddr, Label, Label)>,
}

impl<'a> Layout<'a> {
    fn new(b: Builder<'a>) -> Self {
        Self {
            b,
            blocks: FxHashMap::default(),
            ignore_flags: Vec::new(),
            heads: FxHashMap::default(),
            following: None,
            linked_up_to: None,
            is_far: &|_| false,
            links: Vec::new(),
            far_links: Vec::new(),
            entries: Vec::new(),
        }
    }

    fn finish(mut self) -> Option<Unit> {
        self.b.emit_cold_code();
        let code = self.b.e.finish()?;
        let find = |label| code.address_of(label);
        let link = |(target, displacement, stub)| Link {
            target,
            jump: Jump::Near(displacement),
            stub: find(stub),
        };
        let far_link = |(target, word, stub)| Link {
            target,
            jump: Jump::Far(find(word)),
            stub: find(stub),
        };
        let far_links = self.far_links.into_iter().map(far_link);
        let entry = |(target, code, key, next)| Entry {
            target,
            code,
            key: find(key),
            next: find(next),
        };
        Some(Unit {
            blocks: self
                .blocks
                .into_iter()
                .map(|(start, label)| (start, find(label)))
                .collect(),
            links: self.links.into_iter().map(link).chain(far_links).collect(),
            entries: self.entries.into_iter().map(entry).collect(),
            code,
        })
    }

    /// ```text
    ///        mov   rcx, [key]
    ///        lea   rcx, [rcx + r11]
    ///        jrcxz found
    ///        jmp   [next]
    /// found: restore rcx and r11
    /// ```
    fn entry(&mut self, target: GuestAddr) {
        let e = &mut self.b.e;
        let (key, next, found) = (e.literal(target.0.wrapping_neg()), e.literal(0), e.label());
        e.state = State::dispatching();
        self.entries.push((target, e.here(), key, next));
        e.with_label(key, |key| Instruction::with2(Code::Mov_r64_rm64, RCX, key));
        e.lea(RCX, MemoryOperand::with_base_index(RCX, R11));
        e.if_rcx_zero(found);
        e.with_label(next, |next| Instruction::with1(Code::Jmp_rm64, next));
        e.bind(found);
        e.state.pc = Pc::Guest(target);
        e.restore_all();
    }

    fn block(&mut self, source: &Source) {
        let block = &source.block;
        self.b.e.state = State::clean(Pc::Guest(block.start));
        self.b.e.bind(self.blocks[&block.start]);
        if source.volatile {
            self.check_unchanged(source, block.start);
        }
        if block.is_tight_loop() && source.fast_paths {
            let live_at_exit = !self.ignore_flags.contains(&block.next());
            // Code that can change may never get a superblock.
            self.tight_loop(source, block.has_flops() || source.volatile, live_at_exit);
            return self.go_on_to(block.next());
        }
        // The first iteration of a loop leaves polling to the rest.
        let enters_loop = matches!(block.end, End::Branch(target) if target > block.start && self.heads.contains_key(&target));
        if block.jumps_back() && !enters_loop {
            self.poll(block.start, block.live_flags[0] != 0);
        }
        let traced = self.b.mode == Mode::Trace;
        let counters = self.b.counters(source, traced);
        self.counted_block(source, &counters);
    }

    fn counted_block(&mut self, source: &Source, counters: &Counters) {
        let block = &source.block;
        let counter = counters.executions;
        let count_before = (0..block.body_len()).find(|&index| block.live_flags[index] == 0);
        self.b.e.state.run = Some(Run::new(counter));
        for index in 0..block.body_len() {
            if count_before == Some(index) {
                self.b.count(counter, 1);
                (counters.sampled)
                    .into_iter()
                    .for_each(|it| self.b.sample_if_not_negative(it));
            }
            self.b.instruction(source, index, counters);
        }
        let unchecked = counters.sampled.filter(|_| count_before.is_none());
        if count_before.is_none() {
            let register = match unchecked {
                Some(_) => {
                    self.b.e.save_rcx();
                    RCX
                }
                None => self.b.scratch(block, &block.instructions[block.len() - 1]),
            };
            self.b.count_through(register, counter, 1);
        }
        if block.body_len() < block.len() {
            self.b.trace(source, block.body_len(), counters);
        }
        match unchecked {
            Some(sampled) if block.leaves_indirectly() => {
                return self
                    .b
                    .sample_if_due_then(sampled, |b| b.branch_indirectly(source));
            }
            Some(sampled) => self.b.sample_if_due(sampled),
            None => {}
        }
        self.end(source);
    }

    /// Compares the guest's code with what was translated, a few bytes at a time. The loads are
    /// aligned because the JVM turns alignment checking on while it identifies the processor. The guest is at `pc`.
    fn check_unchanged(&mut self, source: &Source, pc: GuestAddr) {
        let (start, bytes) = (source.block.start, &source.block.bytes);
        self.b.e.save_scratch(R11);
        self.b.e.save_rcx();
        let stale = self.b.cold(move |b| leave_for(b, pc, b.routines.stale));
        let mut r11_is_start = false;
        for (offset, width) in source.block.aligned_parts() {
            let mut expected = [0; 8];
            expected[..width].copy_from_slice(&bytes[offset..offset + width]);
            let negated = i64::from_le_bytes(expected).wrapping_neg();
            let e = &mut self.b.e;
            if !std::mem::replace(&mut r11_is_start, width < 8) {
                e.set(R11, start.0);
            }
            if width == 8 {
                e.load(RCX, at(R11, offset));
                e.set(R11, negated as u64);
                e.lea(RCX, MemoryOperand::with_base_index(RCX, R11));
            } else {
                let load = [
                    Code::Movzx_r32_rm8,
                    Code::Movzx_r32_rm16,
                    Code::Mov_r32_rm32,
                ][width / 2];
                let difference = MemoryOperand::with_base_displ(RCX, (negated as i32).into());
                e.emit(Instruction::with2(load, Register::ECX, at(R11, offset)));
                e.emit(Instruction::with2(
                    Code::Lea_r32_m,
                    Register::ECX,
                    difference,
                ));
            }
            self.unless_rcx_zero(stale);
        }
        self.b.e.restore_all();
    }
}

/// Jumps to a routine that takes the guest address in R11.
fn leave_for(b: &mut Builder, target: GuestAddr, routine: CacheAddr) {
    b.e.state.pc = Pc::Guest(target);
    b.e.state.run = None;
    if routine == b.routines.dispatch {
        b.e.restore_rcx();
    }
    b.e.save_scratch(R11);
    b.e.set(R11, target.0);
    b.e.jump(routine);
}
