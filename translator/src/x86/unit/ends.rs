//! Rewrites the branch, call or system call that ends a block.

use iced_x86::Register::{self, R11, RCX};
use iced_x86::{Code, Instruction, MemoryOperand};

use super::{Layout, Source, leave_for};
use crate::address::{CacheAddr, GuestAddr};
use crate::x86::block::End;
use crate::x86::builder::Builder;
use crate::x86::emit::{Pc, State, at, slot};

impl Layout<'_> {
    pub(super) fn end(&mut self, source: &Source) {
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
                self.b.push(block.next(), Pc::Guest(target));
                self.b.note_frame();
                self.go_on_to(target);
            }
            End::Return | End::IndirectJump | End::IndirectCall => self.b.branch_indirectly(source),
            End::Syscall => self.syscall(block.next()),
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
    pub(super) fn go_on_to(&mut self, target: GuestAddr) {
        self.b.e.state.pc = Pc::Guest(target);
        self.b.e.state.run = None;
        self.b.e.restore_all();
        if self.following != Some(target) {
            self.exit(Code::Jmp_rel32_64, target);
        }
    }

    fn exit(&mut self, jump: Code, target: GuestAddr) {
        if let Some(&label) = self.blocks.get(&target)
            && Some(target) > self.linked_up_to
        {
            return self.b.e.branch(jump, label);
        }
        let stub = self
            .b
            .cold(move |b| leave_for(b, target, b.routines.dispatch));
        if (self.is_far)(target) {
            let word = self.b.e.literal(0);
            let leave = move |b: &mut Builder| {
                (b.e).with_label(word, |word| Instruction::with1(Code::Jmp_rm64, word))
            };
            self.far_links.push((target, word, stub));
            if jump == Code::Jmp_rel32_64 {
                return leave(&mut self.b);
            }
            let leave = self.b.cold(leave);
            return self.b.e.branch(jump, leave);
        }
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

impl Builder<'_> {
    pub(super) fn branch_indirectly(&mut self, source: &Source) {
        let block = &source.block;
        let last = &block.instructions[block.len() - 1];
        self.restore(last.used);
        self.e.save_scratch(R11);
        match last.instruction.code() {
            Code::Retnq => self.e.emit(Instruction::with1(Code::Pop_r64, R11)),
            _ => self.load_target(&last.instruction, R11),
        }
        if last.instruction.code() == Code::Retnq_imm16 {
            (self.e).offset(Register::RSP, 8 + i64::from(last.instruction.immediate16()));
        }
        if block.end == End::IndirectCall {
            self.push(block.next(), Pc::InR11);
            self.note_frame();
        }
        self.e.state.pc = Pc::InR11;
        self.e.state.run = None;
        self.e
            .dispatch_from(self.notes_branches.then_some(source.id));
    }

    /// The call has been made once the address is pushed, and the guest is `then` in the callee.
    pub(super) fn push(&mut self, address: GuestAddr, then: Pc) {
        let literal = self.e.literal(address.0);
        self.e.may_fault();
        self.e.with_label(literal, |literal| {
            Instruction::with1(Code::Push_rm64, literal)
        });
        self.arrive(then);
    }

    /// Follows a call, for samples of a callee that has no unwind rules.
    pub(super) fn note_frame(&mut self) {
        self.e.store(slot!(rsp_at_call), Register::RSP);
        self.e.store(slot!(rbp_at_call), Register::RBP);
    }

    pub(super) fn load_target(&mut self, branch: &Instruction, to: Register) {
        let e = &mut self.e;
        match branch.code() {
            Code::Retnq | Code::Retnq_imm16 => e.load(to, at(Register::RSP, 0)),
            _ if branch.op0_register() != Register::None => {
                e.emit(Instruction::with2(
                    Code::Mov_r64_rm64,
                    to,
                    branch.op0_register(),
                ));
            }
            _ if branch.is_ip_rel_memory_operand()
                && !e.reaches(branch.ip_rel_memory_address()) =>
            {
                e.set(to, branch.ip_rel_memory_address());
                e.load(to, at(to, 0));
            }
            _ => {
                e.may_fault();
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
                    to,
                    MemoryOperand::new(base, index, scale, displacement, size, false, segment),
                );
            }
        }
    }
}
