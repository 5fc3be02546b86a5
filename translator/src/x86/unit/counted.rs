//! Tight loops that are counted once, on entry, and then run as the program wrote them.
//!
//! Short loops suffer most from any other way. Unrolling gives a load many addresses, which defeats
//! the stride prefetcher, and a counter in the body leaves room for fewer loads in flight.

use iced_x86::{Code, Instruction};

use super::{Layout, Source};
use crate::x86::builder::register_besides;
use crate::x86::emit::{Label, Pc, Run, State, in_array};
use crate::x86::trips::{Limit, Trips};

/// A loop has no poll in it, so this bounds how long rprof waits for one.
const MOST_INSTRUCTIONS: usize = 1 << 15;
const LINE_BYTES: u64 = 64;

impl Layout<'_> {
    /// Goes to `otherwise`, in the state that it returns, unless the trips are known and few.
    ///
    /// ```text
    ///        mov scratch, limit
    ///        sub scratch, index
    ///        jle otherwise
    ///        ror scratch, log2(step)      ; a remainder makes it huge
    ///        cmp scratch, most
    ///        ja  otherwise
    ///        add gs:[counter], scratch
    /// head:  body; back to head
    /// ```
    pub(super) fn counted_loop(
        &mut self,
        source: &Source,
        trips: Trips,
        otherwise: Label,
    ) -> State {
        let block = &source.block;
        let counters = self.b.counters(source, false);
        let counter = counters.executions;
        self.count_trips(source, trips, otherwise);
        let e = &mut self.b.e;
        let (before, scratch) = (e.state, e.state.scratch.unwrap_or_default());
        let total = in_array(counter.offset());
        e.emit(Instruction::with2(Code::Add_rm64_r64, total, scratch));
        let run = Run {
            uncounted: 0,
            is_counted_ahead: true,
            ..Run::new(counter)
        };
        e.state.run = Some(run);
        (counters.sampled.into_iter()).for_each(|it| self.b.sample_if_not_negative(it));

        let (e, bytes) = (&mut self.b.e, block.bytes.len() as u64);
        e.restore_all();
        // The processor fetches a line at a time.
        let lines = |start: u64| (start % LINE_BYTES + bytes).div_ceil(LINE_BYTES);
        if lines(e.here().0) > lines(block.start.0) {
            e.align(LINE_BYTES);
        }
        let (head, start) = (e.label(), e.here().0);
        e.bind(head);
        (0..block.body_len()).for_each(|index| self.b.instruction(source, index, &counters));
        let (e, mut back) = (
            &mut self.b.e,
            block.instructions[block.body_len()].instruction,
        );
        e.restore_all();
        match e.here().0 - start {
            ..=126 => back.as_short_branch(),
            _ => back.as_near_branch(),
        }
        e.branch(back.code(), head);
        self.b.arrive(Pc::Guest(block.next()));
        before
    }

    /// Leaves them in the scratch register.
    fn count_trips(&mut self, source: &Source, trips: Trips, otherwise: Label) {
        let (e, index) = (&mut self.b.e, Limit::Register(trips.index));
        let whole = register_besides(|it| {
            let names = |register| Limit::Register(register) == trips.limit;
            it == trips.index.full_register() || names(it) || names(it.full_register32())
        });
        let is_wide = trips.index.is_gpr64();
        let scratch = [whole.full_register32(), whole][usize::from(is_wide)];
        let with = |codes: [[Code; 2]; 2], operand| match operand {
            Limit::Register(it) => Instruction::with2(codes[0][usize::from(is_wide)], scratch, it),
            Limit::Constant(it) => Instruction::with2(codes[1][usize::from(is_wide)], scratch, it),
        };
        let (high, low) = match trips.step > 0 {
            true => (trips.limit, index),
            false => (index, trips.limit),
        };
        let if_past = [Code::Jle_rel32_64, Code::Jbe_rel32_64][usize::from(trips.is_unsigned)];
        e.restore_rcx();
        e.save_scratch(whole);
        e.emit(with(MOV, high));
        e.emit(with(SUB, low));
        e.branch(if_past, otherwise);
        if let shift @ 1.. = trips.step.trailing_zeros() {
            let code = [Code::Ror_rm32_imm8, Code::Ror_rm64_imm8][usize::from(is_wide)];
            e.emit(Instruction::with2(code, scratch, shift));
        }
        let most = (MOST_INSTRUCTIONS / source.block.len()) as i32;
        let code = [Code::Cmp_rm32_imm32, Code::Cmp_rm64_imm32][usize::from(is_wide)];
        e.emit(Instruction::with2(code, scratch, most));
        e.branch(Code::Ja_rel32_64, otherwise);
    }
}

// With a register and with a constant, each in 32 and in 64 bits.
const MOV: [[Code; 2]; 2] = [
    [Code::Mov_r32_rm32, Code::Mov_r64_rm64],
    [Code::Mov_rm32_imm32, Code::Mov_rm64_imm32],
];
const SUB: [[Code; 2]; 2] = [
    [Code::Sub_r32_rm32, Code::Sub_r64_rm64],
    [Code::Sub_rm32_imm32, Code::Sub_rm64_imm32],
];
