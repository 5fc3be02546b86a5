//! Lays out a unit, which is a set of blocks translated together, and rewrites their branches.
//!
//! The stack keeps the guest's return addresses, so unwinders work and a thread can go back to
//! its own code at any instruction.

use iced_x86::Register::{self, R11, RCX};
use iced_x86::{Code, Instruction, MemoryOperand};
use rustc_hash::FxHashMap;

use super::affine;
use super::block::End;
pub use super::builder::Source;
use super::builder::{Builder, free_register};
use super::emit::{Assembled, Emitter, Label, Pc, Run, State, at, slot};
use super::routines::Routines;
use crate::Mode;
use crate::address::{CacheAddr, GuestAddr};
use crate::catalog::Catalog;

/// A jump out of a unit. It goes to `stub`, which dispatches, until it is linked.
#[derive(Clone, Copy)]
pub struct Link {
    pub target: GuestAddr,
    /// The jump's 32-bit displacement, which is aligned so that it can be changed in one store.
    pub displacement: CacheAddr,
    pub stub: CacheAddr,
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
    origin: CacheAddr,
    mode: Mode,
    routines: Routines,
    catalog: &mut Catalog,
    sources: &[Source],
    is_indirect_target: impl Fn(GuestAddr) -> bool,
) -> Option<Unit> {
    let mut layout = Layout::new(Builder::new(Emitter::new(origin), mode, routines, catalog));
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
        layout.block(source);
    }
    layout.finish()
}

/// An entry for code that is already in the cache at `to`.
pub fn entry_to(
    origin: CacheAddr,
    routines: Routines,
    catalog: &mut Catalog,
    target: GuestAddr,
    to: CacheAddr,
) -> Option<Unit> {
    let mut layout = Layout::new(Builder::new(
        Emitter::new(origin),
        Mode::Count,
        routines,
        catalog,
    ));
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
    links: Vec<(GuestAddr, CacheAddr, Label)>,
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
            links: Vec::new(),
            entries: Vec::new(),
        }
    }

    fn finish(mut self) -> Option<Unit> {
        self.b.emit_cold_code();
        let code = self.b.e.finish()?;
        let find = |label| code.address_of(label);
        let link = |(target, displacement, stub)| Link {
            target,
            displacement,
            stub: find(stub),
        };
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
            links: self.links.into_iter().map(link).collect(),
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
            self.check_unchanged(source);
        }
        if block.is_tight_loop() && source.fast_paths {
            return self.tight_loop(source);
        }
        // The first iteration of a loop leaves polling to the rest.
        let enters_loop = matches!(block.end, End::Branch(target) if target > block.start && self.heads.contains_key(&target));
        if block.jumps_back() && !enters_loop {
            self.poll(block.start, block.live_flags[0] != 0);
        }
        let traced = self.b.mode == Mode::Trace;
        let counters = self.b.counters(source, traced);
        let counter = counters.executions;
        let count_before = block.live_flags.iter().position(|&live| live == 0);
        self.b.e.state.run = Some(Run {
            counter,
            done: 0,
            uncounted: 1,
            open_record: false,
        });
        for index in 0..block.body_len() {
            if count_before == Some(index) {
                self.b.count(counter, 1);
            }
            self.b.instruction(source, index, &counters);
        }
        if count_before.is_none() {
            let last = &block.instructions[block.len() - 1];
            let register = self.b.scratch(block, last);
            self.b.count_through(register, counter, 1);
        }
        if traced && block.body_len() < block.len() {
            self.b.trace(source, block.body_len());
        }
        self.end(source);
    }

    /// Unrolls the loop and counts once a round, since each increment waits for the one before.
    ///
    /// ```text
    /// head:  body; leave by exit 1 if done
    ///        body; leave by exit 2 if done
    ///        add gs:[counter], 2
    ///        back to head, unless nudged
    /// exit n: add gs:[counter], n
    /// ```
    fn tight_loop(&mut self, source: &Source) {
        let block = &source.block;
        let affine = (self.b.mode == Mode::Trace)
            .then(|| affine::analyse(block))
            .flatten();
        let traced = self.b.mode == Mode::Trace && affine.is_none();
        let counters = self.b.counters(source, traced);
        let counter = counters.executions;
        let affine = affine.filter(|affine| !affine.streams.is_empty());
        let open_record = affine.is_some();
        if let Some(affine) = affine {
            self.b.open_loop_record(source, affine, counter);
        }
        let copies: i8 = match block.len() * if traced { 2 } else { 1 } {
            ..=7 => 16,
            8..=10 => 8,
            11..=24 => 4,
            25..=48 => 2,
            _ => 1,
        };
        let needs_scratch = traced || block.has_repeats();
        let kept = free_register(block).filter(|_| needs_scratch);
        let settle = |e: &mut Emitter| {
            e.restore_rcx();
            match kept {
                Some(register) => e.save_scratch(register),
                None => e.restore_scratch(),
            }
        };
        settle(&mut self.b.e);
        let run = |uncounted| {
            Some(Run {
                counter,
                done: 0,
                uncounted,
                open_record,
            })
        };
        self.b.e.state.run = run(1);

        let done = self.b.e.label();
        let head = self
            .heads
            .get(&block.start)
            .copied()
            .unwrap_or_else(|| self.b.e.label());
        let mut out = block.instructions[block.body_len()].instruction;
        out.as_near_branch();
        out.negate_condition_code();
        let live_at_head = block.live_flags[0] != 0;
        let live_at_exit = !self.ignore_flags.contains(&block.next());
        let count = move |b: &mut Builder, times, flags_live| {
            if flags_live {
                b.e.save_rcx();
                b.count_through(RCX, counter, times);
            } else {
                b.count(counter, times);
            }
        };
        self.poll(block.start, live_at_head);
        self.b.e.restore_rcx();
        self.b.e.align(16);
        self.b.e.bind(head);
        for copy in 1..=copies {
            self.b.e.state.run = run(copy);
            self.b.reach(source, 0);
            for index in 0..block.body_len() {
                self.b.instruction(source, index, &counters);
            }
            settle(&mut self.b.e);
            let at_branch = self.b.e.state;
            self.b.reach(source, block.len());
            let exit = self.b.cold(move |b| {
                count(b, copy, live_at_exit);
                b.e.restore_rcx();
                b.e.jump(done);
            });
            self.b.e.state = at_branch;
            self.b.e.branch(out.code(), exit);
        }
        self.b.e.state.run = run(copies + 1);
        self.b.reach(source, 0);
        count(&mut self.b, copies, live_at_head);
        if live_at_head {
            self.poll(block.start, true);
            self.b.e.restore_rcx();
            self.b.e.jump(head);
        } else {
            let leave = self.leave_to_poll(block.start);
            self.test_for_nudge();
            self.b.e.branch(Code::Je_rel32_64, head);
            self.b.e.jump(leave);
        }
        self.b.e.state.run = run(0);
        self.b.reach(source, block.len());
        self.b.e.bind(done);
        self.b.close_loop_record();
        if block.only_reads() {
            // What it waited for may be work in a region that has just begun.
            self.b.e.state.run = None;
            self.poll(block.next(), live_at_exit);
        }
        self.go_on_to(block.next());
    }

    fn leave_to_poll(&mut self, start: GuestAddr) -> Label {
        self.b.cold(move |b| {
            b.close_loop_record();
            leave_for(b, start, b.routines.dispatch);
        })
    }

    fn test_for_nudge(&mut self) {
        self.b
            .e
            .emit(Instruction::with2(Code::Cmp_rm8_imm8, slot!(table), 0));
    }

    /// Leaves for the poll table, if the thread has been nudged.
    fn poll(&mut self, start: GuestAddr, flags_live: bool) {
        if !flags_live {
            let leave = self.leave_to_poll(start);
            self.test_for_nudge();
            return self.b.e.branch(Code::Jne_rel32_64, leave);
        }
        self.b.e.save_rcx();
        let leave = self.leave_to_poll(start);
        self.b.e.emit(Instruction::with2(
            Code::Movzx_r32_rm8,
            Register::ECX,
            slot!(table),
        ));
        self.unless_rcx_zero(leave);
    }

    fn unless_rcx_zero(&mut self, label: Label) {
        let zero = self.b.e.label();
        self.b.e.if_rcx_zero(zero);
        self.b.e.jump(label);
        self.b.e.bind(zero);
    }

    /// Compares the guest's code with what was translated, a few bytes at a time. The loads are
    /// aligned because the JVM turns alignment checking on while it identifies the processor.
    fn check_unchanged(&mut self, source: &Source) {
        let (start, bytes) = (source.block.start, &source.block.bytes);
        self.b.e.save_scratch(R11);
        self.b.e.save_rcx();
        let stale = self.b.cold(move |b| leave_for(b, start, b.routines.stale));
        let (mut offset, mut r11_is_start) = (0, false);
        while offset < bytes.len() {
            let alignment = (start.0 + offset as u64).trailing_zeros().min(3);
            let width = 1 << alignment.min((bytes.len() - offset).ilog2());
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
            offset += width;
        }
        self.b.e.restore_all();
    }

    fn end(&mut self, source: &Source) {
        let block = &source.block;
        let last = &block.instructions[block.len() - 1];
        let mut instruction = last.instruction;
        match block.end {
            End::FallsThrough => self.go_on_to(block.next()),
            End::Jump(target) => self.go_on_to(target),
            End::Transaction(fallback) => {
                // Translated code cannot commit, so abort with no hint to retry.
                self.b.e.set(Register::RAX, 0);
                self.go_on_to(fallback);
            }
            End::Branch(target) if instruction.is_jcc_short_or_near() => {
                instruction.as_near_branch();
                self.b.e.restore_all();
                match self.heads.get(&target).filter(|_| block.jumps_back()) {
                    Some(&head) => self.b.e.branch(instruction.code(), head),
                    None => self.exit(instruction.code(), target),
                }
                self.go_on_to(block.next());
            }
            End::Branch(target) => {
                // `loop` and `jrcxz` have no near form.
                let taken = self.b.e.label();
                self.b.e.restore_all();
                self.b.e.branch(instruction.code(), taken);
                let following = self.following.take();
                self.go_on_to(block.next());
                self.following = following;
                self.b.e.bind(taken);
                self.go_on_to(target);
            }
            End::Call(target) => {
                self.push(block.next());
                self.go_on_to(target);
            }
            End::Return | End::IndirectJump | End::IndirectCall => {
                self.b.restore(last.used);
                self.b.e.save_scratch(R11);
                self.fetch_target(&instruction);
                if block.end == End::IndirectCall {
                    self.push(block.next());
                }
                self.b.e.state.pc = Pc::InR11;
                self.b.e.state.run = None;
                self.b.e.dispatch();
            }
            End::Syscall => self.syscall(block.next()),
        }
    }

    fn push(&mut self, address: GuestAddr) {
        let literal = self.b.e.literal(address.0);
        self.b.e.with_label(literal, |literal| {
            Instruction::with1(Code::Push_rm64, literal)
        });
    }

    /// Loads an indirect branch's target into R11.
    fn fetch_target(&mut self, branch: &Instruction) {
        let e = &mut self.b.e;
        match branch.code() {
            Code::Retnq => e.emit(Instruction::with1(Code::Pop_r64, R11)),
            Code::Retnq_imm16 => {
                e.load(R11, at(Register::RSP, 0));
                e.offset(Register::RSP, 8 + i64::from(branch.immediate16()));
            }
            _ if branch.op0_register() != Register::None => {
                e.emit(Instruction::with2(
                    Code::Mov_r64_rm64,
                    R11,
                    branch.op0_register(),
                ));
            }
            _ if branch.is_ip_rel_memory_operand()
                && !e.reaches(branch.ip_rel_memory_address()) =>
            {
                e.set(R11, branch.ip_rel_memory_address());
                e.load(R11, at(R11, 0));
            }
            _ => {
                // DS on a branch means `notrack`.
                let segment = if branch.segment_prefix() == Register::FS {
                    Register::FS
                } else {
                    Register::None
                };
                let (base, index, scale) = (
                    branch.memory_base(),
                    branch.memory_index(),
                    branch.memory_index_scale(),
                );
                let (displacement, size) = (
                    branch.memory_displacement64() as i64,
                    branch.memory_displ_size(),
                );
                e.load(
                    R11,
                    MemoryOperand::new(base, index, scale, displacement, size, false, segment),
                );
            }
        }
    }

    /// A new task starts in the guest's own code, since its GS is still its parent's. rprof, if it
    /// is alive, moves it into the cache first.
    fn syscall(&mut self, next: GuestAddr) {
        let (routines, e) = (self.b.routines, &mut self.b.e);
        let (spawn, child) = (e.label(), e.label());
        e.restore_all();
        e.set(RCX, next.0);
        e.store(slot!(target), RCX);
        e.state = State::clean(Pc::BeforeSyscall);
        e.address_of(R11, spawn);
        e.jump(routines.syscall);
        e.bind(spawn);
        e.op(Code::Syscall);
        e.state.pc = Pc::Guest(next);
        e.emit(Instruction::with2(Code::Mov_r64_rm64, RCX, Register::RAX));
        e.if_rcx_zero(child);
        e.jump(routines.syscall_done);
        e.bind(child);
        e.jump_far(next.0);
    }

    /// The block is over, and the guest goes to `target`.
    fn go_on_to(&mut self, target: GuestAddr) {
        self.b.e.state.pc = Pc::Guest(target);
        self.b.e.state.run = None;
        self.b.e.restore_all();
        if self.following != Some(target) {
            self.exit(Code::Jmp_rel32_64, target);
        }
    }

    fn exit(&mut self, jump: Code, target: GuestAddr) {
        if let Some(&label) = self.blocks.get(&target) {
            return self.b.e.branch(jump, label);
        }
        let stub = self
            .b
            .cold(move |b| leave_for(b, target, b.routines.dispatch));
        let opcode_bytes = if jump == Code::Jmp_rel32_64 { 1 } else { 2 };
        let displacement = self.b.e.here().0 + opcode_bytes;
        let within_word = displacement % 8;
        self.b.e.pad(if within_word > 4 {
            8 - within_word as usize
        } else {
            0
        });
        self.links
            .push((target, CacheAddr(self.b.e.here().0 + opcode_bytes), stub));
        self.b.e.branch(jump, stub);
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
