//! Tight loops, and the polls that let rprof reach a thread in any loop.

use iced_x86::Register::{self, RCX};
use iced_x86::{Code, Instruction};

use super::{Layout, Source, leave_for};
use crate::address::GuestAddr;
use crate::mode::Mode;
use crate::x86::affine::{self, AffineLoop};
use crate::x86::builder::{Builder, free_register};
use crate::x86::emit::{Emitter, Label, Pc, Run, slot};
use crate::x86::operands;
use crate::x86::sampling::Sampled;

impl Layout<'_> {
    /// Unrolls the loop and counts once a round, since each increment waits for the one before.
    /// That makes much code, so a loop that may not be hot gets less of it.
    ///
    /// ```text
    /// head:  body; leave by exit 1 if done
    ///        body; leave by exit 2 if done
    ///        add gs:[counter], 2
    ///        back to head, unless a poll is requested
    /// exit n: add gs:[counter], n
    /// ```
    pub(super) fn tight_loop(&mut self, source: &Source, is_hot: bool, live_at_exit: bool) {
        let block = &source.block;
        let affine = (self.b.mode == Mode::Trace && !source.is_short_loop)
            .then(|| affine::analyse(block))
            .flatten();
        let traced = self.b.mode == Mode::Trace && affine.is_none();
        let counters = self.b.counters(source, traced);
        let counter = counters.executions;
        let affine = affine.filter(|affine| !affine.streams.is_empty());
        let open_record = affine.is_some();
        let accesses = affine.as_ref().map_or(0, AffineLoop::accesses);
        if let Some(affine) = affine {
            self.b.open_loop_record(source, affine, counter);
        }
        let copies: i8 = match block.len() * if traced { 2 } else { 1 } {
            _ if !is_hot => 1 + i8::from(self.b.mode == Mode::Trace),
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
                uncounted,
                open_record,
                ..Run::new(counter)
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
        let count = move |b: &mut Builder, times, flags_live| {
            if flags_live {
                b.e.save_rcx();
                b.count_through(RCX, counter, times);
            } else {
                b.count(counter, times);
            }
            if open_record {
                b.spend(accesses * i32::from(times), flags_live);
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
        // A sample moves the counter, and so must wait until no record holds its value.
        let sample = |b: &mut Builder, in_flags| match (counters.sampled, in_flags) {
            (Some(sampled), true) => b.sample_if_not_negative(sampled),
            (Some(sampled), false) => b.sample_if_due(sampled),
            (None, _) => {}
        };
        let leave = self.leave_to_poll(block.start, counters.sampled.filter(|_| open_record));
        if open_record {
            // The end of a burst or a gap falls on any iteration alike, and so samples the operands.
            let (id, factors) = (source.id, operands::factors(block, block.body_len()));
            let (start, sampled) = (block.start, counters.sampled);
            let spent = self.b.cold(move |b| {
                b.close_loop_record();
                factors.iter().for_each(|it| b.record_operands(id, it));
                sampled.into_iter().for_each(|it| b.sample_if_due(it));
                leave_for(b, start, b.routines.dispatch);
            });
            self.leave_if_spent(spent, live_at_head);
        } else {
            sample(&mut self.b, !live_at_head);
        }
        if live_at_head {
            self.poll(block.start, true);
            self.b.e.restore_rcx();
            self.b.e.jump(head);
        } else {
            self.test_for_poll_request();
            self.b.e.branch(Code::Je_rel32_64, head);
            self.b.e.jump(leave);
        }
        self.b.e.state.run = run(0);
        self.b.reach(source, block.len());
        self.b.e.bind(done);
        self.b.close_loop_record();
        sample(&mut self.b, !live_at_exit && !open_record);
        self.b.arrive(Pc::Guest(block.next()));
        if block.only_reads() {
            // What it waited for may be work in a region that has just begun.
            self.poll(block.next(), live_at_exit);
        }
    }

    fn leave_to_poll(&mut self, start: GuestAddr, sampled: Option<Sampled>) -> Label {
        self.b.cold(move |b| {
            if let Some(path) = b.e.state.run.filter(|run| run.done == Run::ALL) {
                b.e.save_rcx();
                b.count_through(RCX, path.counter, 1);
            }
            b.close_loop_record();
            sampled.into_iter().for_each(|it| b.sample_if_due(it));
            leave_for(b, start, b.routines.dispatch);
        })
    }

    /// Follows [`Builder::spend`]. Entering the loop again opens a new record, after a new context.
    fn leave_if_spent(&mut self, leave: Label, flags_live: bool) {
        if flags_live {
            self.b.read_sign_of_accesses_left();
            self.unless_rcx_zero(leave);
        } else {
            self.b.e.branch(Code::Js_rel32_64, leave);
        }
    }

    fn test_for_poll_request(&mut self) {
        self.b
            .e
            .emit(Instruction::with2(Code::Cmp_rm8_imm8, slot!(table), 0));
    }

    /// Leaves for the poll table, if the thread has been asked to poll.
    pub(super) fn poll(&mut self, start: GuestAddr, flags_live: bool) {
        if !flags_live {
            let leave = self.leave_to_poll(start, None);
            self.test_for_poll_request();
            return self.b.e.branch(Code::Jne_rel32_64, leave);
        }
        self.b.e.save_rcx();
        let leave = self.leave_to_poll(start, None);
        self.b.e.emit(Instruction::with2(
            Code::Movzx_r32_rm8,
            Register::ECX,
            slot!(table),
        ));
        self.unless_rcx_zero(leave);
    }

    pub(super) fn unless_rcx_zero(&mut self, label: Label) {
        let zero = self.b.e.label();
        self.b.e.if_rcx_zero(zero);
        self.b.e.jump(label);
        self.b.e.bind(zero);
    }
}
