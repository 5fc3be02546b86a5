//! Moves threads into and out of an address space's cache.

use std::io;
use std::mem::offset_of;

use libc::user_regs_struct;
use nix::unistd::Pid;
use rprof_process::ptrace::Stopped;
use rprof_resident::{U64, futex};

use super::{Space, Uncounted};
use crate::address::{CacheAddr, GuestAddr};
use crate::ids::CounterId;
use crate::layout::{CHUNKS, ORDER_COUNT, REQUEST_NONE, Thread};
use crate::lock::lock;
use crate::x86::emit::{Pc, Run};
use crate::x86::recover::{general, recover};
use crate::x86::trips::Trips;

const FIRST_WORK_PER_SAMPLE: u64 = 200_000;

/// A thread that is about to get a slot.
pub struct NewThread {
    pub tid: Pid,
    pub thread_index: u32,
    /// It is a process of its own, which shares the memory.
    pub is_own_process: bool,
    /// It may have called the hook already.
    pub ran_natively: bool,
    /// When rprof began to hold it up.
    pub stopped_at: u64,
}

impl Space {
    pub(crate) fn add_thread(&self, new_thread: &NewThread) -> Result<usize, Uncounted> {
        let (memory, control) = (&self.memory, self.memory.control());
        let slots = control.thread_slots.get() as usize;
        let slot = memory
            .threads()
            // The answer to a dead thread's request must not reach its successor.
            .find(|(_, thread)| thread.live.get() == 0 && thread.request.get() == REQUEST_NONE)
            .map_or(slots, |(slot, _)| slot);
        if slot >= memory.sizes.threads {
            return Err(Uncounted::TooManyThreads);
        }
        let (thread, address) = (
            memory.thread(slot),
            memory.address(memory.thread_offset(slot)),
        );
        thread.control.set(memory.address(0));
        thread.ring.set(memory.address(memory.ring_offset(slot)));
        thread.array.set(address + offset_of!(Thread, boot) as u64);
        thread.tid.set(new_thread.tid.as_raw() as u32);
        thread.is_main.set((new_thread.tid == self.pid).into());
        thread.work_per_sample.set(FIRST_WORK_PER_SAMPLE);
        thread.thread_index.set(new_thread.thread_index);
        thread
            .follows_shared_label
            .set((!new_thread.is_own_process).into());
        thread
            .must_query_hook
            .set((new_thread.ran_natively && self.find_hook()).into());
        thread.order.set(ORDER_COUNT);
        thread.labels.set(0);
        self.close_refusal(slot);
        thread.stays_native.set(0);
        thread.signals_deferred.set(0);
        thread.held_signals.set(0);
        thread.last_tick.set(new_thread.stopped_at);
        thread.boot.thread.set(address);
        thread.boot.table.set(control.poll_table.get());

        thread.live.set(1);
        control.thread_slots.set(slots.max(slot + 1) as u64);
        Ok(slot)
    }

    /// Frees the slot of a thread that has ended, and does what it had no chance to.
    pub(crate) fn remove_thread(&self, slot: usize) {
        let thread = self.memory.thread(slot);
        let array = self.memory.current_array(thread);
        thread.live.set(0);
        if thread.stays_native.get() == 0 {
            // One that was running charged its time at the last poll request, so most of this was sleep.
            let rest = self
                .config
                .clock
                .now()
                .saturating_sub(thread.last_tick.get());
            array.idle_ticks.add(rest);
            array.ticks.add(rest);
        }
        if thread.chunk_is_open.get() != 0 {
            thread.chunk_ends[thread.produced.get() as usize % CHUNKS].set(array.cursor.get());
            thread.chunk_is_open.set(0);
            thread.produced.add(1);
            let bell = &self.memory.control().chunks;
            bell.rings.add(1);
            futex::wake(&bell.rings);
        }
        lock(&self.counter_arrays).end_thread(&self.memory, &lock(&self.cache).catalog, slot);
    }

    pub(crate) fn stays_native(&self, slot: usize) -> bool {
        self.memory.thread(slot).stays_native.get() != 0
    }

    /// The thread that waits for its process to be let go, and its stack pointer.
    pub(crate) fn asks_for_release(&self) -> Option<(Pid, u64)> {
        let control = self.memory.control();
        let tid = Pid::from_raw(control.release_tid.get() as i32);
        (tid.as_raw() != 0).then(|| (tid, control.release_stack.get()))
    }

    pub(crate) fn has_polled(&self, slot: usize) -> bool {
        let array = self.memory.current_array(self.memory.thread(slot));
        array.table.get() != self.memory.control().poll_table.get()
    }

    /// Has the thread poll before it runs any more guest code. Returns when it last did.
    pub(crate) fn demand_poll(&self, slot: usize) -> u64 {
        let (thread, poll_table) = (
            self.memory.thread(slot),
            self.memory.control().poll_table.get(),
        );
        self.memory.current_array(thread).table.set(poll_table);
        thread.last_tick.get()
    }

    pub(crate) fn count_stop(&self, slot: usize) {
        self.memory.thread(slot).stops.add(1);
    }

    /// `ticks` is the part of some stops that rprof saw.
    pub(crate) fn charge_stop(&self, slot: usize, ticks: u64) {
        self.memory.thread(slot).stopped_ticks.add(ticks);
    }

    /// For a thread that is making a task: when it began to.
    pub(crate) fn spawn_began_at(&self, slot: usize) -> u64 {
        self.memory.thread(slot).last_tick.get()
    }

    /// Makes `regs`, which are the guest's, go on in the cache. If they are in an interrupted
    /// system call, the kernel can still restart it.
    pub(crate) fn enter(&self, slot: usize, regs: &mut user_regs_struct, in_syscall: bool) {
        let (thread, control) = (self.memory.thread(slot), self.memory.control());
        self.memory.current_array(thread).target.set(regs.rip);
        regs.rip = if in_syscall {
            control.syscall_done.get()
        } else {
            control.resume.get()
        };
        regs.gs_base = thread.array.get();
    }

    /// Takes a stopped thread out of the cache, leaving the guest's registers in `regs` and the
    /// counters right. Returns false, and changes nothing, if the thread is in the runtime.
    pub(crate) fn leave(
        &self,
        slot: usize,
        stopped: &Stopped,
        regs: &mut user_regs_struct,
    ) -> io::Result<bool> {
        if self.config.hook.code.contains(&GuestAddr(regs.rip)) && !self.stays_native(slot) {
            return Ok(false);
        }
        let thread = self.memory.thread(slot);
        let repairs = {
            let cache = lock(&self.cache);
            recover(regs, thread, self.memory.current_array(thread), |address| {
                cache.state_at(address)
            })
        };
        let Some(repairs) = repairs else {
            return Ok(false);
        };
        self.restore_signal_mask(slot, stopped)?;
        if let Some((address, word)) = repairs.memory {
            stopped.write_word(address, word)?;
        }
        if let Some((counter, excess)) = repairs.overcount {
            self.adjust(thread, counter, (excess as i64).wrapping_neg());
        }
        if let Some(run) = repairs.run {
            self.take_back_trips(thread, run, regs);
            self.settle(thread, run);
        }
        Ok(true)
    }

    fn take_back_trips(&self, thread: &Thread, run: Run, regs: &mut user_regs_struct) {
        let block = || lock(&self.cache).catalog.block_of(run.counter);
        if let Some(trips) = run.is_counted_ahead.then(|| Trips::of(&block()?)).flatten() {
            let left = trips.left(run.done.into(), |it| *general(regs, it.number()));
            self.adjust(thread, run.counter, (left as i64).wrapping_neg());
        }
    }

    /// Counts the part of a block that has run.
    fn settle(&self, thread: &Thread, run: Run) {
        let count = self.adjust(
            thread,
            run.counter,
            i64::from(run.uncounted) - i64::from(run.done == 0),
        );
        // The path has been taken as far as this block.
        if let Some(before) = lock(&self.cache)
            .catalog
            .before(run.counter)
            .filter(|_| run.done == 0)
        {
            self.adjust(thread, before, 1);
        }
        if let Some(remainder) = (run.done > 0)
            .then(|| lock(&self.cache).catalog.remainder(run.counter, run.done))
            .flatten()
        {
            self.adjust(thread, remainder, -1);
        }
        let record_end = self.memory.offset(
            self.memory
                .current_array(thread)
                .cursor
                .get()
                .wrapping_sub(8),
        );
        if let Some(offset) = record_end.filter(|_| run.open_record) {
            self.memory.shared.at::<U64>(offset).set(count);
        }
    }

    /// Returns the counter's new value.
    fn adjust(&self, thread: &Thread, counter: CounterId, by: i64) -> u64 {
        if counter.offset() >= self.memory.sizes.array_bytes {
            return 0;
        }
        let count: &U64 = self
            .memory
            .shared
            .at(self.memory.current_array_offset(thread) + counter.offset());
        count.add(by as u64);
        count.get()
    }

    /// Where a task that the cache has just made, or a thread at a handler's stub, would go on natively.
    pub(crate) fn guest_address(&self, rip: u64) -> u64 {
        match lock(&self.cache)
            .state_at(CacheAddr(rip))
            .map(|state| state.pc)
        {
            Some(Pc::Guest(address)) => address.0,
            _ => rip,
        }
    }
}
