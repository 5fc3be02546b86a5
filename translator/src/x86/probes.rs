//! The code that writes trace records, whose formats are in [`crate::trace::site`].

use iced_x86::Register::{self, RCX, RDI, RSI};
use iced_x86::{Code, Instruction, MemoryOperand, Mnemonic, UsedMemory};

use super::affine::AffineLoop;
use super::body::read_mask;
use super::builder::{Builder, Source};
use super::emit::{at, in_bank, slot};
use super::instruction::{Decoded, Operand, Repeat};
use crate::catalog::CounterId;
use crate::trace::sample::{self, PERIOD};
use crate::trace::site::{AccessKind, Pattern, Site};

const WORD: usize = 8;

pub fn access_kind(decoded: &Decoded, operand: &Operand) -> AccessKind {
    use Mnemonic::*;
    match decoded.instruction.mnemonic() {
        _ if !operand.stores => AccessKind::Load,
        Movnti | Movntq | Movntdq | Movntpd | Movntps | Movntsd | Movntss | Vmovntdq | Vmovntpd
        | Vmovntps | Maskmovdqu | Vmaskmovdqu | Movdiri => AccessKind::StreamingStore,
        _ if matches!(decoded.each, Some((Repeat::String, _))) => AccessKind::Overwrite,
        _ => AccessKind::Store,
    }
}

impl Builder<'_> {
    /// Records the accesses that instruction `index` is about to make.
    pub fn trace(&mut self, source: &Source, index: usize) {
        let decoded = &source.block.instructions[index];
        for operand in &decoded.operands {
            match decoded.each {
                Some((Repeat::String, _)) => {}
                Some((mask, _)) if decoded.instruction.is_vsib() => {
                    self.trace_gather(source, decoded, operand, mask)
                }
                // `xlat` indexes with AL, and a tile's index is its stride.
                _ if operand.memory.index().is_gpr8() || operand.bytes > 576 => {}
                _ => self.trace_access(source, index, operand),
            }
        }
    }

    /// ```text
    /// lea scratch, [address + bias]
    /// and scratch, gs:[filter]
    /// cmp scratch, span
    /// jb  record
    /// ```
    fn trace_access(&mut self, source: &Source, index: usize, operand: &Operand) {
        let decoded = &source.block.instructions[index];
        let memory = operand.memory;
        let is_fixed = memory.base() == Register::None && memory.index() == Register::None;
        if is_fixed && !sample::is_sampled(memory.displacement(), operand.bytes) {
            return;
        }
        let pattern = Pattern::Single {
            bytes: operand.bytes,
            kind: access_kind(decoded, operand),
            thread_local: memory.segment() == Register::FS,
        };
        let site = self.catalog.site_of_access(
            (index, memory.base().number()),
            Site {
                block: source.id,
                pattern,
            },
        );
        self.restore(decoded.used.with(RCX));
        let scratch = self.scratch(&source.block, decoded);
        if is_fixed {
            self.e.set(scratch, memory.displacement());
            return self.record_word(site, scratch);
        }
        let (bias, span) = sample::filter(operand.bytes);
        let low = scratch.full_register32();
        let (record, resume) = (self.e.label(), self.e.label());
        let mut state_at_branch = self.e.state;
        self.e
            .changing_flags(source.block.live_flags[index] != 0, |e| {
                let biased = memory.displacement().wrapping_add(bias) % PERIOD;
                e.emit(Instruction::with2(
                    Code::Lea_r32_m,
                    low,
                    address(&memory, biased as i64),
                ));
                e.emit(Instruction::with2(Code::And_r32_rm32, low, slot!(filter)));
                e.emit(Instruction::with2(Code::Cmp_rm32_imm32, low, span));
                e.branch(Code::Jb_rel32_64, record);
                e.bind(resume);
                state_at_branch = e.state;
            });
        self.cold(move |builder| {
            builder.e.state = state_at_branch;
            builder.e.bind(record);
            builder.e.lea(
                scratch,
                address(&memory, memory.displacement() as i32 as i64),
            );
            builder.record_word(site, scratch);
            builder.e.restore_rcx();
            builder.e.jump(resume);
        });
    }

    /// Returns the tag of the site's records, and their length in words.
    fn add_site(&mut self, source: &Source, pattern: Pattern) -> (u32, usize) {
        let words = pattern.record_words();
        let block = source.id;
        (self.catalog.add_site(Site { block, pattern }), words)
    }

    fn record_word(&mut self, site: u32, value: Register) {
        self.begin_record(site);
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
        let (site, words) = self.add_site(source, pattern);
        match memory.base() {
            Register::None => self.e.set(scratch, memory.displacement()),
            base => self.e.lea(
                scratch,
                MemoryOperand::with_base_displ(base, memory.displacement() as i32 as i64),
            ),
        }
        self.begin_record(site);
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

    /// Follows a `rep` instruction, whose first RCX is in `Bank::lanes`.
    pub fn trace_string(&mut self, source: &Source, index: usize) {
        let decoded = &source.block.instructions[index];
        let scratch = self.scratch(&source.block, decoded);
        for operand in &decoded.operands {
            let pattern = Pattern::String {
                downwards: source.block.sets_direction_before(index),
                bytes: operand.bytes,
                kind: access_kind(decoded, operand),
            };
            let (site, words) = self.add_site(source, pattern);
            self.begin_record(site);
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
        }
    }

    /// Records the registers on entry to an affine loop, and its counter twice.
    pub fn open_loop_record(&mut self, source: &Source, affine: AffineLoop, counter: CounterId) {
        let pattern = Pattern::Loop {
            registers: affine.registers.len(),
            streams: affine.streams,
        };
        let (site, words) = self.add_site(source, pattern);
        self.e.save_scratch(Register::R11);
        self.begin_record(site);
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
        self.e.load(Register::R11, in_bank(counter.offset()));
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
        self.e.load(Register::R11, in_bank(run.counter.offset()));
        self.e.store(
            MemoryOperand::with_base_displ(RCX, -(WORD as i64)),
            Register::R11,
        );
        self.e.state.run = None;
    }

    /// Points RCX at room for a record, and writes its tag.
    ///
    /// ```text
    /// retry: movzx ecx, byte gs:[cursor + 1]
    ///        jrcxz full
    ///        jmp   room
    /// full:  jmp   ask the runtime, then retry
    /// room:  mov   rcx, gs:[cursor]
    /// ```
    fn begin_record(&mut self, site: u32) {
        let [retry, full, room] = [self.e.label(), self.e.label(), self.e.label()];
        self.e.save_rcx();
        let ask = self.cold(move |builder| {
            builder.e.address_of(RCX, retry);
            builder.e.store(slot!(resume), RCX);
            builder.e.jump(builder.routines.chunk_full);
        });
        self.e.bind(retry);
        let mut second_byte = slot!(cursor);
        second_byte.displacement += 1;
        self.e.emit(Instruction::with2(
            Code::Movzx_r32_rm8,
            Register::ECX,
            second_byte,
        ));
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
