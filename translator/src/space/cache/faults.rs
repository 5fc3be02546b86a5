//! What `runtime/faults.c` needs to take a thread out of the cache once rprof has died.

use iced_x86::Register;

use super::CodeCache;
use crate::address::{CacheAddr, GuestAddr};
use crate::layout::{FAULT_RCX_SHIFT, FAULT_SCRATCH_SHIFT};
use crate::space::memory::Memory;
use crate::x86::emit::{Pc, Point};
use crate::x86::routines;

impl CodeCache {
    /// What the kernel is to call in place of `handler`.
    pub fn stub_for(&mut self, memory: &Memory, handler: GuestAddr) -> Option<CacheAddr> {
        if let Some(&known) = self.stubs.get(&handler) {
            return Some(known);
        }
        let (stub, code) = routines::fault_stub(self.arenas[0].next, self.routines(), handler)?;
        self.append(memory, 0, code).ok()?;
        memory.control().has_stubs.set(1);
        self.stubs.insert(handler, stub);
        Some(stub)
    }
}

pub(super) fn add_fault_points(memory: &Memory, points: &[Point]) {
    let count = &memory.control().fault_point_count;
    let free = memory.fault_points().get(count.get() as usize..);
    let in_guest = |&Point { at, state }: &Point| match state.pc {
        Pc::Guest(GuestAddr(pc)) => Some((at, state, pc)),
        _ => None,
    };
    let mut added = 0;
    for ((at, state, pc), entry) in points
        .iter()
        .filter_map(in_guest)
        .zip(free.unwrap_or_default())
    {
        let scratch = state.scratch.map_or(0, |it| place_in_context(it) + 1);
        let rcx_saved = u64::from(state.rcx_saved);
        entry.code.set(at.0);
        (entry.guest).set(scratch << FAULT_SCRATCH_SHIFT | rcx_saved << FAULT_RCX_SHIFT | pc);
        added += 1;
    }
    count.add(added);
}

/// Among the registers of a signal's context.
fn place_in_context(scratch: Register) -> u64 {
    let place = match scratch {
        Register::RDI => libc::REG_RDI,
        Register::RSI => libc::REG_RSI,
        Register::RBX => libc::REG_RBX,
        Register::RDX => libc::REG_RDX,
        numbered => libc::REG_R8 + numbered.number() as i32 - 8,
    };
    place as u64
}
