//! The code that all translations in an arena share, and that joins them to the runtime.

use std::mem::offset_of;

use iced_x86::Register::{self, AX, ECX, R8, R10, R11, RAX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Code, Instruction, MemoryOperand};

use super::emit::{Assembled, Emitter, Label, Pc, State, at, slot};
use crate::address::{CacheAddr, GuestAddr};
use crate::layout::{
    Control, REASON_BEFORE_SYSCALL, REASON_CHUNK_FULL, REASON_MISS, REASON_POLL, REASON_SAMPLE,
    REASON_STALE, REASON_SYSCALL, Thread,
};

const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.bin"));
const RUNTIME_ENTER: u64 = 0;
const RUNTIME_CALL_HOOK: u64 = 8;
const RUNTIME_RESTORE_FAULT: u64 = 16;

/// Where `rt_sigreturn` finds the program counter, from the stack pointer.
pub const SIGNAL_FRAME_RIP: usize = 168;
pub use rprof_process::x86::SYSCALL_BYTES;

#[derive(Clone, Copy, Default)]
pub struct Routines {
    /// Takes a guest address in R11, with R11 saved.
    pub dispatch: CacheAddr,
    /// The end of every chain in a dispatch table.
    pub miss: CacheAddr,
    /// Every entry of the poll table.
    pub poll: CacheAddr,
    /// As `miss`, for a block whose guest code has changed.
    pub stale: CacheAddr,
    /// Returns to `CounterArray::resume` with room in the trace ring, and `CounterArray::accesses_left` not below 0.
    pub chunk_full: CacheAddr,
    /// Returns to `CounterArray::resume`, which a `SamplePoint` comes just before.
    pub sample: CacheAddr,
    /// Goes on from `CounterArray::target`, with the guest's registers in place.
    pub resume: CacheAddr,
    /// Takes the next guest address in `CounterArray::target`, and in R11 code for calls that make a task.
    pub syscall: CacheAddr,
    pub plain_syscall: CacheAddr,
    /// Directly follows the `syscall` instruction, so that the kernel can restart it.
    pub syscall_done: CacheAddr,
    /// Stands in for the hook.
    pub call_hook: CacheAddr,
    /// Goes on to the handler in R11. See `runtime/faults.c`.
    fault: CacheAddr,
}

#[derive(Clone, Copy)]
enum SyscallClass {
    Sigreturn = 1,
    Runtime,
}

/// A byte for each system call number, which is 0 for those that need no attention.
pub fn syscall_classes() -> Vec<u8> {
    use libc::*;
    let runtime = [
        SYS_rt_sigaction,
        SYS_futex,
        SYS_brk,
        SYS_mmap,
        SYS_mprotect,
        SYS_pkey_mprotect,
        SYS_munmap,
        SYS_mremap,
        SYS_clone,
        SYS_clone3,
        SYS_fork,
        SYS_vfork,
        SYS_mlockall,
        SYS_setrlimit,
        SYS_prlimit64,
        SYS_arch_prctl,
        SYS_exit,
        SYS_exit_group,
        SYS_execve,
        SYS_execveat,
    ];
    let mut classes = vec![0; 512];
    for (class, numbers) in [
        (SyscallClass::Sigreturn, &[SYS_rt_sigreturn][..]),
        (SyscallClass::Runtime, &runtime),
    ] {
        for &number in numbers {
            classes[number as usize] = class as u8;
        }
    }
    classes
}

/// Whether a call may go straight to [`Routines::plain_syscall`] with nothing but time unaccounted.
pub fn can_skip_runtime(number: u64) -> bool {
    use libc::*;
    let is_plain = syscall_classes()
        .get(number as u16 as usize)
        .is_none_or(|&class| class == 0);
    is_plain
        || [
            SYS_futex,
            SYS_exit,
            SYS_exit_group,
            SYS_execve,
            SYS_execveat,
        ]
        .contains(&(number as i64))
}

/// Assembles the runtime and the routines. `classes` is the address of a 64 KiB table that starts
/// with [`syscall_classes`].
pub fn assemble(origin: CacheAddr, control: u64, classes: u64) -> Option<(Routines, Assembled)> {
    let mut e = Emitter::new(origin);
    e.raw(RUNTIME);
    e.align(16);
    let [enter, resume] = [e.label(), e.label()];

    let mut routines = Routines {
        resume: begin(&mut e, State::clean(Pc::InTarget)),
        ..Routines::default()
    };
    e.bind(resume);
    e.save_scratch(R11);
    e.load(R11, slot!(target));
    e.state.pc = Pc::InR11;
    routines.dispatch = e.here();
    e.dispatch();

    let mut from_table = |reason| {
        let address = begin(&mut e, State::dispatching());
        e.store(slot!(target), R11);
        e.state.pc = Pc::InTarget;
        e.address_of(R11, resume);
        e.store(slot!(resume), R11);
        e.restore_all();
        enter_runtime(&mut e, reason, enter);
        address
    };
    routines.miss = from_table(REASON_MISS);
    routines.poll = from_table(REASON_POLL);
    routines.stale = from_table(REASON_STALE);

    routines.chunk_full = begin(&mut e, State::clean(Pc::AtResume));
    enter_runtime(&mut e, REASON_CHUNK_FULL, enter);
    routines.sample = begin(&mut e, State::clean(Pc::AtResume));
    enter_runtime(&mut e, REASON_SAMPLE, enter);

    syscalls(&mut e, &mut routines, classes, enter);
    routines.call_hook = call_hook(&mut e, origin, routines.resume);
    routines.fault = fault(&mut e, origin, control);
    e.bind(enter);
    call_runtime(&mut e, origin);
    Some((routines, e.finish()?))
}

fn begin(e: &mut Emitter, state: State) -> CacheAddr {
    e.state = state;
    e.here()
}

/// `CounterArray::resume` must be an address with the present state, for a signal that comes on the way in.
fn enter_runtime(e: &mut Emitter, reason: u32, enter: Label) {
    e.store_small(slot!(reason), reason);
    e.jump(enter);
}

/// `syscall` overwrites RCX and R11, so they are free here.
fn syscalls(e: &mut Emitter, routines: &mut Routines, classes: u64, enter: Label) {
    let [start, detour, unblocked, plain, sigreturn] = [(); 5].map(|()| e.label());
    let before = State::clean(Pc::BeforeSyscall);
    routines.syscall = begin(e, before);
    e.bind(start);
    // With rprof gone, handlers would see cache addresses. The product drops the futex's flags.
    e.load(RCX, slot!(thread));
    e.load(RCX, at(RCX, offset_of!(Thread, control)));
    e.emit(Instruction::with2(
        Code::Mov_r32_rm32,
        ECX,
        at(RCX, offset_of!(Control, rprof_alive)),
    ));
    e.emit(Instruction::with2(
        Code::Lea_r32_m,
        ECX,
        MemoryOperand::with_index_scale_displ_size(RCX, 4, 0, 4),
    ));
    e.if_rcx_zero(detour);
    // The call may wait for a signal that is being put off, or read the mask.
    e.load(RCX, slot!(thread));
    e.load(RCX, at(RCX, offset_of!(Thread, signals_deferred)));
    e.if_rcx_zero(unblocked);
    e.bind(detour);
    e.address_of(RCX, start);
    e.store(slot!(resume), RCX);
    enter_runtime(e, REASON_BEFORE_SYSCALL, enter);

    e.bind(unblocked);
    e.store(slot!(resume), R11);
    e.set(R11, classes);
    e.emit(Instruction::with2(Code::Movzx_r32_rm16, ECX, AX));
    e.emit(Instruction::with2(
        Code::Movzx_r32_rm8,
        ECX,
        MemoryOperand::with_base_index(R11, RCX),
    ));
    for label in [plain, sigreturn] {
        e.if_rcx_zero(label);
        e.offset(RCX, -1);
    }
    enter_runtime(e, REASON_SYSCALL, enter);

    e.bind(plain);
    routines.plain_syscall = e.here();
    e.op(Code::Syscall);
    routines.syscall_done = begin(e, State::clean(Pc::InTarget));
    e.load(RCX, slot!(target));
    e.jump(routines.resume);

    // The frame holds a guest address. Have the kernel return to `resume` instead.
    e.state = before;
    e.bind(sigreturn);
    e.load(RCX, slot!(target));
    e.store(slot!(scratch), RCX);
    e.state.pc = Pc::BeforeSigreturn { diverted: false };
    e.load(RCX, at(RSP, SIGNAL_FRAME_RIP));
    e.store(slot!(target), RCX);
    e.set(RCX, routines.resume.0);
    e.store(at(RSP, SIGNAL_FRAME_RIP), RCX);
    e.state.pc = Pc::BeforeSigreturn { diverted: true };
    e.op(Code::Syscall);
}

/// The guest has made an ordinary call, so its stack and caller-saved registers are free.
fn call_hook(e: &mut Emitter, runtime: CacheAddr, resume: CacheAddr) -> CacheAddr {
    let deferred = e.label();
    let address = begin(e, State::clean(Pc::InRuntime));
    e.load(RCX, slot!(thread));
    e.emit(Instruction::with1(Code::Push_r64, RCX));
    e.branch(
        Code::Call_rel32_64,
        CacheAddr(runtime.0 + RUNTIME_CALL_HOOK),
    );
    e.emit(Instruction::with1(Code::Pop_r64, R8));
    e.emit(Instruction::with1(Code::Pop_r64, R11));
    e.state = State::dispatching();
    test_for_deferred_signal(e, R8);
    e.branch(Code::Jne_rel32_64, deferred);
    e.dispatch();

    e.bind(deferred);
    e.store(slot!(target), R11);
    e.state = State::clean(Pc::InTarget);
    unblock_signals(e, R8);
    e.jump(resume);
    address
}

/// What the kernel calls in place of `handler`, whose address comes just before it.
pub fn fault_stub(
    origin: CacheAddr,
    routines: Routines,
    handler: GuestAddr,
) -> Option<(CacheAddr, Assembled)> {
    let mut e = Emitter::new(origin);
    e.raw(&handler.0.to_le_bytes());
    let stub = begin(&mut e, State::clean(Pc::Guest(handler)));
    e.set(R11, handler.0);
    e.jump(routines.fault);
    Some((stub, e.finish()?))
}

fn fault(e: &mut Emitter, runtime: CacheAddr, control: u64) -> CacheAddr {
    let (address, done) = (begin(e, State::clean(Pc::InR11)), e.label());
    // A handler that passes a signal on may call this with no context.
    e.lea(R8, at(RSP, 8));
    e.emit(Instruction::with2(Code::Cmp_r64_rm64, R8, RDX));
    e.branch(Code::Jne_rel32_64, done);
    // While rprof lives, it has taken the thread out, and could not tell what the runtime is doing.
    e.set(RCX, control);
    let inside = e.label();
    for arena in 0..2 {
        let start = at(RCX, offset_of!(Control, arenas) + 8 * arena);
        e.load(R8, at(RDX, SIGNAL_FRAME_RIP));
        e.emit(Instruction::with2(Code::Sub_r64_rm64, R8, start));
        e.emit(Instruction::with2(
            Code::Cmp_r64_rm64,
            R8,
            at(RCX, offset_of!(Control, arena_bytes)),
        ));
        e.branch(Code::Jb_rel32_64, inside);
    }
    e.jump(done);
    e.bind(inside);
    let kept = [RDI, RSI, RDX, R11, RAX];
    (kept.iter()).for_each(|&it| e.emit(Instruction::with1(Code::Push_r64, it)));
    e.branch(
        Code::Call_rel32_64,
        CacheAddr(runtime.0 + RUNTIME_RESTORE_FAULT),
    );
    (kept.iter().rev()).for_each(|&it| e.emit(Instruction::with1(Code::Pop_r64, it)));
    e.bind(done);
    e.emit(Instruction::with1(Code::Jmp_rm64, R11));
    address
}

fn test_for_deferred_signal(e: &mut Emitter, thread: Register) {
    e.emit(Instruction::with2(
        Code::Cmp_rm64_imm8,
        at(thread, offset_of!(Thread, signals_deferred)),
        0,
    ));
}

fn unblock_signals(e: &mut Emitter, thread: Register) {
    let held = at(thread, offset_of!(Thread, held_signals));
    e.lea(RSI, at(thread, offset_of!(Thread, mask_on_return)));
    e.load(RAX, at(thread, offset_of!(Thread, signal_mask)));
    e.emit(Instruction::with2(Code::Or_r64_rm64, RAX, held));
    e.store(at(RSI, 0), RAX);
    e.set(RDX, 0);
    set_signal_mask(e);
    e.load(RAX, held);
    e.store(at(thread, offset_of!(Thread, signals_deferred)), RAX);
}

/// Takes the new mask's address in RSI, and in RDX where to keep the old.
fn set_signal_mask(e: &mut Emitter) {
    e.set(RAX, libc::SYS_rt_sigprocmask as u64);
    e.set(RDI, libc::SIG_SETMASK as u64);
    e.set(R10, 8);
    e.op(Code::Syscall);
}

/// See `Control::keeps_signal_order`. RSP points at `Thread`.
fn block_signals_to_keep_order(e: &mut Emitter) {
    let (all, mask_is_kept, done) = (e.literal(u64::MAX), e.label(), e.label());
    e.load(RAX, at(RSP, offset_of!(Thread, control)));
    e.load(RCX, at(RAX, offset_of!(Control, keeps_signal_order)));
    e.if_rcx_zero(done);
    e.address_of(RSI, all);
    e.set(RDX, 0);
    test_for_deferred_signal(e, RSP);
    e.branch(Code::Jne_rel32_64, mask_is_kept);
    e.lea(RDX, at(RSP, offset_of!(Thread, signal_mask)));
    e.bind(mask_is_kept);
    set_signal_mask(e);
    e.state.pc = Pc::InRuntime;
    e.store_small(at(RSP, offset_of!(Thread, signals_deferred)), 1);
    e.bind(done);
}

/// Calls `enter` on the stack below `Thread`, and goes where it says. The runtime keeps off the
/// vector registers.
fn call_runtime(e: &mut Emitter, runtime: CacheAddr) {
    let saved = |register: Register| at(RSP, offset_of!(Thread, registers) + 8 * register.number());
    let rflags = at(RSP, offset_of!(Thread, rflags));
    let others = || {
        (0..16u32)
            .map(|number| RAX + number)
            .filter(|&register| register != RSP)
    };
    let unblocked = e.label();

    e.state = State::clean(Pc::AtResume);
    e.store(slot!(rsp), RSP);
    e.state.pc = Pc::EnteringRuntime;
    e.load(RSP, slot!(thread));
    for register in others() {
        e.store(saved(register), register);
    }
    e.emit(Instruction::with1(Code::Push_rm64, slot!(rsp)));
    e.emit(Instruction::with1(Code::Pop_rm64, saved(RSP)));
    e.op(Code::Pushfq);
    e.emit(Instruction::with1(Code::Pop_rm64, rflags));
    e.state.pc = Pc::LeavingRuntime;
    block_signals_to_keep_order(e);
    // C needs the direction and alignment-check flags clear.
    e.emit(Instruction::with1(Code::Pushq_imm8, 0));
    e.op(Code::Popfq);
    e.emit(Instruction::with2(Code::Mov_r64_rm64, RDI, RSP));
    e.branch(Code::Call_rel32_64, CacheAddr(runtime.0 + RUNTIME_ENTER));
    e.store(slot!(resume), RAX);

    e.state.pc = Pc::LeavingRuntime;
    test_for_deferred_signal(e, RSP);
    e.branch(Code::Je_rel32_64, unblocked);
    unblock_signals(e, RSP);
    e.bind(unblocked);
    e.emit(Instruction::with1(Code::Push_rm64, rflags));
    e.op(Code::Popfq);
    for register in others().chain([RSP]) {
        e.load(register, saved(register));
    }
    e.emit(Instruction::with1(Code::Jmp_rm64, slot!(resume)));
}
