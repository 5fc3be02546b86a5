//! An assembler that notes, for every instruction, how to get the guest's state back from there.

use std::mem::take;

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use super::encode::encode_common;
use crate::address::{CacheAddr, GuestAddr};
use crate::ids::{BlockId, CounterId};
use crate::layout::{TABLE_BYTES, TABLES};

/// A field of the current counter array's header, as a memory operand.
macro_rules! slot {
    ($field:ident) => {
        $crate::x86::emit::in_array(std::mem::offset_of!($crate::layout::CounterArray, $field))
    };
}
pub(super) use slot;

pub fn in_array(offset: usize) -> MemoryOperand {
    MemoryOperand::new(
        Register::None,
        Register::None,
        1,
        offset as i64,
        8,
        false,
        Register::GS,
    )
}

pub fn at(base: Register, offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, offset as i64)
}

/// Where the guest's program counter is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pc {
    Guest(GuestAddr),
    InR11,
    InTarget,
    /// At the `syscall` that ends where `CounterArray::target` points.
    BeforeSyscall,
    /// As `BeforeSyscall`, but with `CounterArray::scratch`. If `diverted`, the signal frame's own program
    /// counter has been moved to `CounterArray::target`.
    BeforeSigreturn {
        diverted: bool,
    },
    /// As at the cache address in `CounterArray::resume`.
    AtResume,
    /// Likewise, with the stack pointer in `CounterArray::rsp`.
    EnteringRuntime,
    /// Likewise, with the registers in `Thread`. That also holds just before the runtime starts.
    LeavingRuntime,
    /// The guest's state cannot be had until the runtime returns.
    InRuntime,
}

/// How far the current block has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    pub counter: CounterId,
    /// Instructions executed.
    pub done: u16,
    /// What to add to the counter for it to include this execution and no later one.
    pub uncounted: i8,
    /// The last trace record still lacks the counter's final value.
    pub open_record: bool,
    /// The counter also has the [`super::trips::Trips`] that the loop has yet to make.
    pub is_counted_ahead: bool,
}

impl Run {
    /// For `done`.
    pub const ALL: u16 = u16::MAX;

    pub fn new(counter: CounterId) -> Self {
        Self {
            counter,
            done: 0,
            uncounted: 1,
            open_record: false,
            is_counted_ahead: false,
        }
    }
}

/// A count made in advance for the current instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Advance {
    /// `CounterArray::lanes` too many.
    Lanes(CounterId),
    /// RCX too many.
    Elements(CounterId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub pc: Pc,
    /// The register whose guest value is in `CounterArray::scratch`.
    pub scratch: Option<Register>,
    pub rcx_saved: bool,
    pub rax_saved: bool,
    pub flags_saved: bool,
    pub run: Option<Run>,
    pub advance: Option<Advance>,
}

impl State {
    /// Every register holds the guest's value, and the counters are right.
    pub fn clean(pc: Pc) -> Self {
        Self {
            pc,
            scratch: None,
            rcx_saved: false,
            rax_saved: false,
            flags_saved: false,
            run: None,
            advance: None,
        }
    }

    /// Between an indirect branch and its target.
    pub fn dispatching() -> Self {
        Self {
            scratch: Some(Register::R11),
            rcx_saved: true,
            ..Self::clean(Pc::InR11)
        }
    }
}

/// `state` holds from `at` until the next point.
#[derive(Clone, Copy)]
pub struct Point {
    pub at: CacheAddr,
    pub state: State,
}

#[derive(Clone, Copy)]
pub struct Label(usize);

#[derive(Clone, Copy)]
pub enum Target {
    Label(Label),
    Address(CacheAddr),
}

impl From<Label> for Target {
    fn from(label: Label) -> Self {
        Self::Label(label)
    }
}

impl From<CacheAddr> for Target {
    fn from(address: CacheAddr) -> Self {
        Self::Address(address)
    }
}

/// A displacement in the last `len` bytes of the instruction that ends at `end`.
struct Fixup {
    end: usize,
    len: usize,
    label: Label,
}

pub struct Assembled {
    pub bytes: Vec<u8>,
    pub points: Vec<Point>,
    /// At the instructions that can fault for the guest.
    pub fault_points: Vec<Point>,
    labels: Vec<Option<CacheAddr>>,
}

impl Assembled {
    pub fn address_of(&self, label: Label) -> CacheAddr {
        self.labels[label.0].unwrap_or_default()
    }
}

pub struct Emitter {
    pub state: State,
    origin: CacheAddr,
    bytes: Vec<u8>,
    encoder: Encoder,
    points: Vec<Point>,
    fault_points: Vec<Point>,
    labels: Vec<Option<CacheAddr>>,
    fixups: Vec<Fixup>,
    literals: Vec<(Label, u64)>,
    failed: bool,
}

impl Emitter {
    pub fn new(origin: CacheAddr) -> Self {
        Self {
            state: State::clean(Pc::InRuntime),
            origin,
            bytes: Vec::with_capacity(4096),
            encoder: Encoder::new(64),
            points: Vec::with_capacity(256),
            fault_points: Vec::with_capacity(32),
            labels: Vec::with_capacity(128),
            fixups: Vec::with_capacity(128),
            literals: Vec::new(),
            failed: false,
        }
    }

    pub fn here(&self) -> CacheAddr {
        CacheAddr(self.origin.0 + self.bytes.len() as u64)
    }

    /// Whether a 32-bit displacement from anywhere in this piece of code reaches `address`.
    pub fn reaches(&self, address: u64) -> bool {
        const MARGIN: u64 = 1 << 26;
        self.origin.0.abs_diff(address) < (1 << 31) - MARGIN
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        if self
            .points
            .last()
            .is_none_or(|last| last.state != self.state)
        {
            self.points.push(Point {
                at: self.here(),
                state: self.state,
            });
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        self.raw(&[]);
        let here = self.here().0;
        if (instruction.as_ref()).is_ok_and(|it| encode_common(it, here, &mut self.bytes)) {
            return;
        }
        self.encoder.set_buffer(take(&mut self.bytes));
        self.failed |= instruction
            .and_then(|instruction| self.encoder.encode(&instruction, here))
            .is_err();
        self.bytes = self.encoder.take_buffer();
    }

    /// The next instruction can fault, as the guest's would.
    pub fn may_fault(&mut self) {
        self.fault_points.push(Point {
            at: self.here(),
            state: self.state,
        });
    }

    pub fn op(&mut self, code: Code) {
        self.emit(Ok(Instruction::with(code)));
    }

    pub fn load(&mut self, to: Register, from: MemoryOperand) {
        self.emit(Instruction::with2(Code::Mov_r64_rm64, to, from));
    }

    pub fn store(&mut self, to: MemoryOperand, from: Register) {
        self.emit(Instruction::with2(Code::Mov_rm64_r64, to, from));
    }

    pub fn store_small(&mut self, to: MemoryOperand, value: u32) {
        self.emit(Instruction::with2(Code::Mov_rm64_imm32, to, value as i32));
    }

    pub fn set(&mut self, register: Register, value: u64) {
        self.emit(match u32::try_from(value) {
            Ok(small) => Instruction::with2(Code::Mov_r32_imm32, register.full_register32(), small),
            Err(_) => Instruction::with2(Code::Mov_r64_imm64, register, value),
        });
    }

    pub fn lea(&mut self, to: Register, address: MemoryOperand) {
        self.emit(Instruction::with2(Code::Lea_r64_m, to, address));
    }

    /// Adds without changing flags.
    pub fn offset(&mut self, register: Register, by: i64) {
        self.lea(register, MemoryOperand::with_base_displ(register, by));
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some(self.here());
    }

    /// An aligned constant after the code.
    pub fn literal(&mut self, value: u64) -> Label {
        let label = self.label();
        self.literals.push((label, value));
        label
    }

    /// Emits an instruction, without an immediate, whose memory operand is at `label`.
    pub fn with_label(
        &mut self,
        label: Label,
        make: impl FnOnce(MemoryOperand) -> Result<Instruction, IcedError>,
    ) {
        self.emit(make(MemoryOperand::with_base_displ(
            Register::RIP,
            self.here().0 as i64,
        )));
        self.fixups.push(Fixup {
            end: self.bytes.len(),
            len: 4,
            label,
        });
    }

    pub fn address_of(&mut self, to: Register, label: Label) {
        self.with_label(label, |memory| {
            Instruction::with2(Code::Lea_r64_m, to, memory)
        });
    }

    /// Jumps any distance.
    pub fn jump_far(&mut self, address: u64) {
        let literal = self.literal(address);
        self.with_label(literal, |memory| Instruction::with1(Code::Jmp_rm64, memory));
    }

    pub fn jump(&mut self, target: impl Into<Target>) {
        self.branch(Code::Jmp_rel32_64, target);
    }

    pub fn branch(&mut self, code: Code, target: impl Into<Target>) {
        match target.into() {
            Target::Address(address) => self.emit(Instruction::with_branch(code, address.0)),
            Target::Label(label) => {
                let start = self.bytes.len();
                self.emit(Instruction::with_branch(code, self.here().0));
                let end = self.bytes.len();
                self.fixups.push(Fixup {
                    end,
                    len: if end - start < 5 { 1 } else { 4 },
                    label,
                });
            }
        }
    }

    /// Branches up to 127 bytes if RCX is zero, without using flags.
    pub fn if_rcx_zero(&mut self, label: Label) {
        self.branch(Code::Jrcxz_rel8_64, label);
    }

    pub fn pad(&mut self, mut len: usize) {
        while len > 0 {
            // `nop [rax+rax+disp]` with longer and longer displacements.
            let nop: &[u8] = match len {
                1 => &[0x90],
                2 => &[0x66, 0x90],
                3 => &[0x0f, 0x1f, 0x00],
                4 => &[0x0f, 0x1f, 0x40, 0],
                5..8 => &[0x0f, 0x1f, 0x44, 0, 0],
                _ => &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
            };
            self.raw(nop);
            len -= nop.len();
        }
    }

    pub fn align(&mut self, to: u64) {
        self.pad((self.here().0.next_multiple_of(to) - self.here().0) as usize);
    }

    /// Frees RCX, unless it is free already.
    pub fn save_rcx(&mut self) {
        if !self.state.rcx_saved {
            self.store(slot!(rcx), Register::RCX);
            self.state.rcx_saved = true;
        }
    }

    pub fn restore_rcx(&mut self) {
        if self.state.rcx_saved {
            self.load(Register::RCX, slot!(rcx));
            self.state.rcx_saved = false;
        }
    }

    /// Makes `register` the scratch register, in place of any other.
    pub fn save_scratch(&mut self, register: Register) {
        if self.state.scratch != Some(register) {
            self.restore_scratch();
            self.store(slot!(scratch), register);
            self.state.scratch = Some(register);
        }
    }

    pub fn restore_scratch(&mut self) {
        if let Some(register) = self.state.scratch {
            self.load(register, slot!(scratch));
            self.state.scratch = None;
        }
    }

    pub fn restore_all(&mut self) {
        self.restore_rcx();
        self.restore_scratch();
    }

    /// Runs `code`, which may change the status flags, keeping them if they are `live`.
    pub fn changing_flags(&mut self, live: bool, code: impl FnOnce(&mut Self)) {
        if !live {
            return code(self);
        }
        self.borrowing_rax(|e| {
            e.op(Code::Lahf);
            e.emit(Instruction::with1(Code::Seto_rm8, Register::AL));
            e.store(slot!(flags), Register::RAX);
            e.state.flags_saved = true;
        });
        code(self);
        self.borrowing_rax(|e| {
            e.load(Register::RAX, slot!(flags));
            // Overflows if AL is 1.
            e.emit(Instruction::with2(Code::Add_AL_imm8, Register::AL, 0x7f));
            e.op(Code::Sahf);
            e.state.flags_saved = false;
        });
    }

    fn borrowing_rax(&mut self, code: impl FnOnce(&mut Self)) {
        self.store(slot!(rax), Register::RAX);
        self.state.rax_saved = true;
        code(self);
        self.load(Register::RAX, slot!(rax));
        self.state.rax_saved = false;
    }

    /// Jumps to the translation of the guest address in R11. The table has 65,536 entries, and
    /// each translation checks that it is the one wanted.
    ///
    /// ```text
    /// mov rcx, gs:[table]
    /// mov cx, r11w
    /// jmp [rcx*8]
    /// ```
    pub fn dispatch(&mut self) {
        self.dispatch_from(None);
    }

    /// Also notes the block that branches, beside the table's entry for the target.
    pub fn dispatch_from(&mut self, block: Option<BlockId>) {
        let entry =
            |offset| MemoryOperand::with_index_scale_displ_size(Register::RCX, 8, offset, 4);
        self.save_rcx();
        self.load(Register::RCX, slot!(table));
        self.emit(Instruction::with2(
            Code::Mov_r16_rm16,
            Register::CX,
            Register::R11W,
        ));
        if let Some(BlockId(block)) = block {
            let note = entry((TABLES * TABLE_BYTES) as i64);
            self.emit(Instruction::with2(Code::Mov_rm32_imm32, note, block));
        }
        self.emit(Instruction::with1(Code::Jmp_rm64, entry(0)));
    }

    /// Returns `None` if some instruction could not be encoded.
    pub fn finish(mut self) -> Option<Assembled> {
        self.align(8);
        for (label, value) in take(&mut self.literals) {
            self.bind(label);
            self.bytes.extend_from_slice(&value.to_le_bytes());
        }
        for Fixup { end, len, label } in self.fixups {
            let distance = self.labels[label.0]?
                .0
                .wrapping_sub(self.origin.0 + end as u64) as i64;
            self.failed |= len == 1 && i8::try_from(distance).is_err();
            self.bytes[end - len..end].copy_from_slice(&distance.to_le_bytes()[..len]);
        }
        (!self.failed).then_some(Assembled {
            bytes: self.bytes,
            points: self.points,
            fault_points: self.fault_points,
            labels: self.labels,
        })
    }
}
