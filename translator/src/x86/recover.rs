//! Gets the guest's registers back from a thread that was stopped in the cache.

use libc::user_regs_struct;

use super::emit::{Advance, Pc, Run, State};
use super::routines::{SIGNAL_FRAME_RIP, SYSCALL_BYTES};
use crate::address::CacheAddr;
use crate::ids::CounterId;
use crate::layout::{CounterArray, Thread};

/// What else must be put right before the guest runs on from the recovered registers.
#[derive(Default)]
pub struct Repairs {
    pub run: Option<Run>,
    pub overcount: Option<(CounterId, u64)>,
    /// An address in the guest, and the word that belongs there.
    pub memory: Option<(u64, u64)>,
}

/// Rewrites `regs` as the guest's. Returns `None` if the thread is in the runtime. Outside the
/// cache, where `state_at` finds nothing, the registers are the guest's already.
pub fn recover(
    regs: &mut user_regs_struct,
    thread: &Thread,
    array: &CounterArray,
    state_at: impl Fn(CacheAddr) -> Option<State>,
) -> Option<Repairs> {
    let mut repairs = Repairs::default();
    // The runtime can return to a routine that returns to a block, and no deeper.
    for depth in 0..3 {
        let Some(state) = state_at(CacheAddr(regs.rip)) else {
            break;
        };
        regs.rip = match state.pc {
            Pc::InRuntime if depth == 0 => return None,
            // A miss has just been answered with the hook's stand-in, which has yet to start.
            Pc::InRuntime => array.target.get(),
            Pc::Guest(address) => address.0,
            Pc::InR11 => regs.r11,
            Pc::InTarget => array.target.get(),
            Pc::BeforeSyscall => array.target.get().wrapping_sub(SYSCALL_BYTES),
            Pc::BeforeSigreturn { diverted } => {
                let frame_rip = regs.rsp.wrapping_add(SIGNAL_FRAME_RIP as u64);
                repairs.memory = diverted.then(|| (frame_rip, array.target.get()));
                array.scratch.get().wrapping_sub(SYSCALL_BYTES)
            }
            Pc::AtResume => array.resume.get(),
            Pc::EnteringRuntime => {
                regs.rsp = array.rsp.get();
                array.resume.get()
            }
            Pc::LeavingRuntime => {
                for (number, saved) in thread.registers.iter().enumerate() {
                    *general(regs, number) = saved.get();
                }
                regs.eflags = thread.rflags.get();
                // The last system call was the runtime's own.
                regs.orig_rax = u64::MAX;
                array.resume.get()
            }
        };
        restore_saved(regs, array, &state);
        repairs.run = state.run;
        repairs.overcount = state.advance.map(|advance| match advance {
            Advance::Lanes(counter) => (counter, array.lanes.get()),
            Advance::Elements(counter) => (counter, regs.rcx),
        });
    }
    Some(repairs)
}

fn restore_saved(regs: &mut user_regs_struct, array: &CounterArray, state: &State) {
    if let Some(register) = state.scratch {
        *general(regs, register.number()) = array.scratch.get();
    }
    if state.rcx_saved {
        regs.rcx = array.rcx.get();
    }
    if state.rax_saved {
        regs.rax = array.rax.get();
    }
    if state.flags_saved {
        const LAHF_FLAGS: u64 = 0xd5;
        const OVERFLOW: u64 = 1 << 11;
        let saved = array.flags.get();
        regs.eflags = regs.eflags & !(LAHF_FLAGS | OVERFLOW)
            | (saved >> 8) & LAHF_FLAGS
            | ((saved & 1) * OVERFLOW);
    }
}

/// A general register by its number in instruction encodings.
pub fn general(regs: &mut user_regs_struct, number: usize) -> &mut u64 {
    match number {
        0 => &mut regs.rax,
        1 => &mut regs.rcx,
        2 => &mut regs.rdx,
        3 => &mut regs.rbx,
        4 => &mut regs.rsp,
        5 => &mut regs.rbp,
        6 => &mut regs.rsi,
        7 => &mut regs.rdi,
        8 => &mut regs.r8,
        9 => &mut regs.r9,
        10 => &mut regs.r10,
        11 => &mut regs.r11,
        12 => &mut regs.r12,
        13 => &mut regs.r13,
        14 => &mut regs.r14,
        _ => &mut regs.r15,
    }
}
