//! The code that writes trace records, whose formats are in [`crate::trace::site`].

use iced_x86::Register::{self, RCX, RDI, RSI};
use iced_x86::{Code, Instruction, MemoryOperand, UsedMemory};

use super::affine::AffineLoop;
use super::body::{Counters, read_mask};
use super::builder::{Builder, Source};
use super::emit::{Emitter, at, in_array, slot};
use super::groups::{Group, Groups};
use super::instruction::{Decoded, Operand, Repeat, access_kind};
use super::operands::Recorded;
use crate::ids::{BlockId, CounterId};
use crate::layout::BYTES_PER_ACCESS;
use crate::trace::sample::{LINE_BYTES, PAGE_BITS};
use crate::trace::site::{Pattern, Site};

const WORD: usize = 8;

impl Builder<'_> {
    /// Records the accesses that instruction `index` is about to make, and the rest of their groups.
    pub fn trace(&mut self, source: &Source, index: usize, counters: &Counters) {
        let Some(groups) = &counters.groups else {
            return;
        };
        let (block, decoded) = (&source.block, &source.block.instructions[index]);
        let flags_are_dead = block.live_flags[..block.body_len()]
            .iter()
            .position(|&it| it == 0);
        if index == flags_are_dead.unwrap_or(0) && groups.records_frame() {
            self.trace_frame(source, index, groups);
        }
        if let Some(recorded) = groups.operands.clone().filter(|it| it.before == index) {
            let id = source.id;
            self.record_in_burst(block.live_flags[index] != 0, move |b| {
                b.record_operands(id, &recorded)
            });
        }
        let numbered = groups.filtered.iter().zip(1..);
        for (group, number) in numbered.filter(|(group, _)| group.first == index) {
            self.trace_group(source, group, number);
        }
        if let Some((mask, _)) = decoded
            .each
            .as_ref()
            .filter(|_| decoded.instruction.is_vsib())
        {
            for operand in &decoded.operands {
                self.trace_gather(source, decoded, operand, *mask);
            }
        }
    }

    /// See [`crate::trace::sample`]. A scalar is taken to lie in one line.
    ///
    /// ```text
    /// lea  scratch, [address]     ; or its last byte
    /// and  scratch, -64           ; for a scalar
    /// ror  scratch, 12
    /// imul scratch, gs:[multiplier]
    /// cmp  scratch, limit
    /// jb   record
    /// ```
    fn trace_group(&mut self, source: &Source, group: &Group, number: usize) {
        let decoded = &source.block.instructions[group.first];
        let members = group.members.clone();
        let site = Site {
            block: source.id,
            operand_bytes: group.operand_bytes,
            pattern: Pattern::Group { members },
        };
        let site = self.catalog.site_of_access(number, site);
        self.restore(decoded.used.with(RCX));
        let scratch = self.scratch(&source.block, decoded);
        let (memory, low, (start, bytes)) = (group.memory, scratch.full_register32(), group.span());
        let is_scalar = bytes <= WORD as u64;
        let (tested, limit) = match is_scalar {
            true => (start, source.sample.line_limit()),
            false => (start + bytes as i64 - 1, source.sample.span_limit(bytes)),
        };
        let filter = |e: &mut Emitter| {
            let tested = address(&memory, (tested as i32).into());
            e.emit(Instruction::with2(Code::Lea_r32_m, low, tested));
            if is_scalar {
                e.emit(Instruction::with2(
                    Code::And_rm32_imm8,
                    low,
                    -(LINE_BYTES as i32),
                ));
            }
            e.emit(Instruction::with2(Code::Ror_rm32_imm8, low, PAGE_BITS));
            e.emit(Instruction::with2(
                Code::Imul_r32_rm32,
                low,
                slot!(multiplier),
            ));
            e.emit(Instruction::with2(Code::Cmp_rm32_imm32, low, limit));
        };
        self.record_if_below(
            source.block.live_flags[group.first] != 0,
            filter,
            move |b| {
                b.e.load(scratch, slot!(accesses_per_record));
                b.e.emit(Instruction::with2(
                    Code::Sub_rm64_r64,
                    slot!(accesses_left),
                    scratch,
                ));
                b.e.lea(scratch, address(&memory, 0));
                b.record_word(site, scratch);
            },
        );
    }

    fn trace_frame(&mut self, source: &Source, index: usize, groups: &Groups) {
        let members = groups.frame.clone();
        let site = Site {
            block: source.id,
            operand_bytes: groups.frame_bytes,
            pattern: Pattern::Frame { members },
        };
        let site = self.catalog.site_of_access(0, site);
        self.record_in_burst(source.block.live_flags[index] != 0, move |b| {
            b.spend(1, false);
            b.record_word(site, Register::RSP);
        });
    }

    /// Leaves the flags alone.
    pub fn record_operands(&mut self, block: BlockId, recorded: &Recorded) {
        let (kind, count) = (recorded.kind, recorded.registers.len());
        let site = Site {
            block,
            operand_bytes: 0,
            pattern: Pattern::Values { kind, count },
        };
        let site = (self.catalog).site_of_access(usize::MAX - recorded.before, site);
        self.begin_record(site, false);
        for (&register, word) in recorded.registers.iter().zip(1..) {
            let code = match register.number() {
                16.. => Code::EVEX_Vmovq_xmmm64_xmm,
                _ if recorded.has_vex => Code::VEX_Vmovq_xmmm64_xmm,
                _ => Code::Movq_xmmm64_xmm,
            };
            (self.e).emit(Instruction::with2(code, at(RCX, word * WORD), register));
        }
        self.end_record(count + 1);
    }

    fn record_in_burst(&mut self, flags_live: bool, record: impl FnOnce(&mut Builder) + 'static) {
        self.e.restore_rcx();
        let in_burst = |e: &mut Emitter| {
            e.emit(Instruction::with2(
                Code::Cmp_rm32_imm8,
                slot!(multiplier),
                1,
            ))
        };
        self.record_if_below(flags_live, in_burst, record);
    }

    /// Puts `record` out of line. Both it and `compare` may change the flags.
    fn record_if_below(
        &mut self,
        flags_live: bool,
        compare: impl FnOnce(&mut Emitter),
        record: impl FnOnce(&mut Builder) + 'static,
    ) {
        let (taken, resume) = (self.e.label(), self.e.label());
        let mut state_at_branch = self.e.state;
        self.e.changing_flags(flags_live, |e| {
            compare(e);
            e.branch(Code::Jb_rel32_64, taken);
            e.bind(resume);
            state_at_branch = e.state;
        });
        self.cold(move |builder| {
            builder.e.state = state_at_branch;
            builder.e.bind(taken);
            record(builder);
            builder.e.restore_rcx();
            builder.e.jump(resume);
        });
    }

    /// Takes `accesses` off `CounterArray::accesses_left`. Unless the flags are live, they show its sign.
    pub fn spend(&mut self, accesses: i32, flags_live: bool) {
        let left = slot!(accesses_left);
        if !flags_live {
            return self
                .e
                .emit(Instruction::with2(Code::Sub_rm64_imm32, left, accesses));
        }
        self.e.save_rcx();
        self.e.load(RCX, left);
        self.e.offset(RCX, (-accesses).into());
        self.e.store(left, RCX);
    }

    /// Leaves 0 in RCX, which must be free, unless `CounterArray::accesses_left` is below 0.
    pub fn read_sign_of_accesses_left(&mut self) {
        self.read_byte(slot!(accesses_left), WORD - 1);
    }

    fn read_byte(&mut self, mut word: MemoryOperand, byte: usize) {
        word.displacement += byte as i64;
        (self.e).emit(Instruction::with2(Code::Movzx_r32_rm8, Register::ECX, word));
    }

    /// Returns the tag of the site's records, and their length in words.
    fn add_site(&mut self, source: &Source, operand_bytes: u64, pattern: Pattern) -> (u32, usize) {
        let words = pattern.record_words();
        let site = Site {
            block: source.id,
            operand_bytes,
            pattern,
        };
        (self.catalog.add_site(site), words)
    }

    fn record_word(&mut self, site: u32, value: Register) {
        self.begin_record(site, false);
        self.e.store(at(RCX, WORD), value);
        self.end_record(2);
    }

    fn trace_gather(
        &mut self,
        source: &Source,
        decoded: &Decoded,
        operand: &Operand,
        mask: Repeat,
    ) {
        let memory = operand.memory;
        self.restore(decoded.used);
        let scratch = self.scratch(&source.block, decoded);
        let (Repeat::Mask { lanes, .. } | Repeat::Signs { lanes, .. }) = mask else {
            return;
        };
        let pattern = Pattern::Gather {
            lanes,
            index_bytes: memory.vsib_size(),
            scale: memory.scale(),
            bytes: operand.bytes,
            kind: access_kind(decoded, operand),
        };
        let (site, words) = self.add_site(source, operand.bytes.into(), pattern);
        self.spend(lanes as i32, true);
        self.restore(decoded.used);
        match memory.base() {
            Register::None => self.e.set(scratch, memory.displacement()),
            base => self.e.lea(
                scratch,
                MemoryOperand::with_base_displ(base, memory.displacement() as i32 as i64),
            ),
        }
        self.begin_record(site, false);
        self.e.store(at(RCX, WORD), scratch);
        read_mask(&mut self.e, scratch, mask);
        self.e.store(at(RCX, 2 * WORD), scratch);
        let store_indices = match (memory.index().size(), mask) {
            (64, _) => Code::EVEX_Vmovups_zmmm512_k1z_zmm,
            (32, Repeat::Mask { .. }) => Code::EVEX_Vmovups_ymmm256_k1z_ymm,
            (_, Repeat::Mask { .. }) => Code::EVEX_Vmovups_xmmm128_k1z_xmm,
            (32, _) => Code::VEX_Vmovups_ymmm256_ymm,
            _ => Code::VEX_Vmovups_xmmm128_xmm,
        };
        self.e.emit(Instruction::with2(
            store_indices,
            at(RCX, 3 * WORD),
            memory.index(),
        ));
        self.end_record(words);
    }

    /// Follows a `rep` instruction, whose first RCX is in `CounterArray::lanes`.
    pub fn trace_string(&mut self, source: &Source, index: usize, flags_live: bool) {
        let decoded = &source.block.instructions[index];
        let scratch = self.scratch(&source.block, decoded);
        for operand in &decoded.operands {
            let pattern = Pattern::String {
                downwards: source.block.sets_direction_before(index),
                bytes: operand.bytes,
                kind: access_kind(decoded, operand),
            };
            let (site, words) = self.add_site(source, operand.bytes.into(), pattern);
            self.begin_record(site, true);
            self.e.store(
                at(RCX, WORD),
                if operand.memory.base().full_register() == RSI {
                    RSI
                } else {
                    RDI
                },
            );
            for (word, count) in [(2, slot!(lanes)), (3, slot!(rcx))] {
                self.e.load(scratch, count);
                self.e.store(at(RCX, word * WORD), scratch);
            }
            self.end_record(words);
            let shift = (BYTES_PER_ACCESS / u64::from(operand.bytes)).max(1).ilog2();
            self.e.changing_flags(flags_live, |e| {
                e.load(scratch, slot!(lanes));
                e.emit(Instruction::with2(Code::Sub_r64_rm64, scratch, slot!(rcx)));
                e.emit(Instruction::with2(Code::Shr_rm64_imm8, scratch, shift));
                e.emit(Instruction::with2(
                    Code::Sub_rm64_r64,
                    slot!(accesses_left),
                    scratch,
                ));
            });
        }
    }

    /// Records the registers on entry to an affine loop, and its counter twice.
    pub fn open_loop_record(&mut self, source: &Source, affine: AffineLoop, counter: CounterId) {
        let pattern = Pattern::Loop {
            registers: affine.registers.len(),
            streams: affine.streams,
        };
        let operand_bytes = source.block.cost_from(0).operand_bytes as u64;
        let (site, words) = self.add_site(source, operand_bytes, pattern);
        self.e.save_scratch(Register::R11);
        self.begin_record(site, true);
        // R11 still holds the guest's value, until it has to fetch that of RCX.
        let (rcx, others): (Vec<_>, Vec<_>) = affine
            .registers
            .iter()
            .zip(1..)
            .partition(|(register, _)| **register == RCX);
        for (&register, word) in others {
            self.e.store(at(RCX, word * WORD), register);
        }
        for (_, word) in rcx {
            self.e.load(Register::R11, slot!(rcx));
            self.e.store(at(RCX, word * WORD), Register::R11);
        }
        self.e.load(Register::R11, in_array(counter.offset()));
        self.e.store(at(RCX, (words - 2) * WORD), Register::R11);
        self.e.store(at(RCX, (words - 1) * WORD), Register::R11);
        self.end_record(words);
        self.e.restore_all();
    }

    /// Puts the counter's final value in the loop's record, if one is open.
    pub fn close_loop_record(&mut self) {
        let Some(run) = self.e.state.run.filter(|run| run.open_record) else {
            return;
        };
        self.e.save_scratch(Register::R11);
        self.e.save_rcx();
        self.e.load(RCX, slot!(cursor));
        self.e.load(Register::R11, in_array(run.counter.offset()));
        self.e.store(
            MemoryOperand::with_base_displ(RCX, -(WORD as i64)),
            Register::R11,
        );
        self.e.state.run = None;
    }

    /// Points RCX at room for a record, and writes its tag. One that `may_be_long` also ends a
    /// burst or a gap that is spent. Others leave that to the end of the chunk.
    ///
    /// ```text
    /// retry: movzx ecx, byte gs:[cursor + 1]
    ///        jrcxz full
    ///        jmp   room
    /// full:  jmp   ask the runtime, then retry
    /// room:  mov   rcx, gs:[cursor]
    /// ```
    fn begin_record(&mut self, site: u32, may_be_long: bool) {
        let [retry, full, room] = [self.e.label(), self.e.label(), self.e.label()];
        self.e.save_rcx();
        let ask = self.cold(move |builder| {
            builder.e.address_of(RCX, retry);
            builder.e.store(slot!(resume), RCX);
            builder.e.jump(builder.routines.chunk_full);
        });
        self.e.bind(retry);
        if may_be_long {
            let unspent = self.e.label();
            self.read_sign_of_accesses_left();
            self.e.if_rcx_zero(unspent);
            self.e.jump(ask);
            self.e.bind(unspent);
        }
        self.read_byte(slot!(cursor), 1);
        self.e.if_rcx_zero(full);
        self.e.branch(Code::Jmp_rel8_64, room);
        self.e.bind(full);
        self.e.jump(ask);
        self.e.bind(room);
        self.e.load(RCX, slot!(cursor));
        self.e.store_small(at(RCX, 0), site);
    }

    fn end_record(&mut self, words: usize) {
        self.e.offset(RCX, (words * WORD) as i64);
        self.e.store(slot!(cursor), RCX);
    }
}

fn address(memory: &UsedMemory, displacement: i64) -> MemoryOperand {
    MemoryOperand::with_base_index_scale_displ_size(
        memory.base(),
        memory.index(),
        memory.scale(),
        displacement,
        1,
    )
}
