//! The code that asks for a sample of the stack when a block's counter comes up to 0.

use iced_x86::Register::{ECX, RCX};
use iced_x86::{Code, Instruction};

use super::block::{Block, End};
use super::builder::Builder;
use super::emit::{Label, Pc, in_array, slot};
use crate::ids::CounterId;

impl Block {
    /// So every function and every loop has such a block.
    pub(super) fn must_be_sampled(&self) -> bool {
        self.jumps_back() || self.leaves_indirectly()
    }

    pub(super) fn leaves_indirectly(&self) -> bool {
        matches!(self.end, End::Return | End::IndirectJump)
    }
}

/// The rest of a [`crate::layout::SamplePoint`].
#[derive(Clone, Copy)]
pub struct Sampled {
    pub counter: CounterId,
    pub work: u32,
    pub has_flops: bool,
}

impl Builder<'_> {
    /// Follows [`Self::count`], which leaves the counter's sign in the flags.
    pub fn sample_if_not_negative(&mut self, sampled: Sampled) {
        let (due, resume) = self.sample(sampled);
        self.e.branch(Code::Jns_rel32_64, due);
        self.e.bind(resume);
    }

    /// Leaves the flags alone.
    pub fn sample_if_due(&mut self, sampled: Sampled) {
        self.read_sign(sampled.counter);
        let (due, resume) = self.sample(sampled);
        let near = self.e.label();
        self.e.if_rcx_zero(near);
        self.e.branch(Code::Jmp_rel8_64, resume);
        self.e.bind(near);
        self.e.jump(due);
        self.e.bind(resume);
    }

    /// As [`Self::sample_if_due`], with no taken jump. `leave` is short, and does not run on.
    pub fn sample_if_due_then(&mut self, sampled: Sampled, leave: impl FnOnce(&mut Self)) {
        self.read_sign(sampled.counter);
        let ((due, resume), near, state) = (self.sample(sampled), self.e.label(), self.e.state);
        self.e.if_rcx_zero(near);
        self.e.bind(resume);
        leave(self);
        self.e.state = state;
        self.e.bind(near);
        self.e.jump(due);
    }

    fn read_sign(&mut self, counter: CounterId) {
        self.e.save_rcx();
        let top_byte = in_array(counter.offset() + 7);
        (self.e).emit(Instruction::with2(Code::Movzx_r32_rm8, ECX, top_byte));
    }

    /// Returns where the sample is taken, and a label to be bound where the code goes on.
    fn sample(&mut self, sampled: Sampled) -> (Label, Label) {
        let (resume, before) = (self.e.label(), self.e.state);
        let pc = if let Pc::Guest(pc) = before.pc {
            pc.0
        } else {
            0
        };
        let due = self.cold(move |b| {
            let back = b.e.label();
            b.e.save_rcx();
            b.e.address_of(RCX, back);
            b.e.store(slot!(resume), RCX);
            b.e.jump(b.routines.sample);
            b.e.align(8);
            let words = [sampled.counter.offset() as u32, sampled.work];
            b.e.raw(&pc.to_le_bytes());
            b.e.raw(words.map(u32::to_le_bytes).as_flattened());
            b.e.raw(&u64::from(sampled.has_flops).to_le_bytes());
            b.e.bind(back);
            if !before.rcx_saved {
                b.e.restore_rcx();
            }
            b.e.jump(resume);
        });
        (due, resume)
    }
}
