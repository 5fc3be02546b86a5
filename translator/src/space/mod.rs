//! One address space under translation: its shared memory, code cache and counters.

mod ahead;
mod cache;
mod counter_arrays;
mod footprint;
mod frames;
mod guest;
mod index;
mod masks;
mod memory;
mod optimizer;
mod points;
mod reader;
mod stacks;
mod threads;
mod uncounted;
mod uncounted_log;
mod workers;

use std::fs::{File, OpenOptions};
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ahead::Ahead;
use cache::CodeCache;
pub use counter_arrays::Activity;
use counter_arrays::CounterArrays;
use frames::Frames;
use guest::GuestCode;
use libc::user_regs_struct;
use memory::Memory;
pub(crate) use memory::Placement;
use nix::unistd::Pid;
use rprof_process::ptrace::Stopped;
use rprof_process::x86::Injector;
use rprof_process::{maps, proc};
pub use stacks::StackSamples;
pub(crate) use threads::NewThread;
pub use uncounted::Uncounted;
use uncounted::UncountedLog;
pub(crate) use workers::Workers;

use crate::address::{CacheAddr, GuestAddr};
use crate::config::Config;
use crate::ids::SpaceId;
use crate::layout::{Control, FIRST_REAL_TIME_SIGNAL, ORDER_COUNT, ORDER_LEAVE, ORDER_TRACE};
use crate::lock::lock;
use crate::mode::{Mode, Order};
use crate::x86::catalog::Counter;
use crate::{Count, Module, x86};

/// How long [`Config::order_for_new_labels`] overrides other orders.
const NEW_LABEL_AGE: Duration = Duration::from_millis(10);

pub struct Space {
    pub id: SpaceId,
    /// The process that it was made for.
    pub pid: Pid,
    config: Config,
    memory: Memory,
    guest_memory: File,
    cache: Mutex<CodeCache>,
    /// Locked before `cache` where both are needed.
    counter_arrays: Mutex<CounterArrays>,
    /// Locked after `cache`.
    frames: Mutex<Frames>,
    uncounted_log: Mutex<UncountedLog>,
    newest_label: Mutex<Option<Instant>>,
    /// Those that a thread has yet to lock.
    listed_mappings: Mutex<Vec<std::ops::Range<u64>>>,
    closing: AtomicBool,
}

impl Space {
    /// Sets up the address space of `thread`, which is left stopped with `regs`.
    pub(crate) fn install(
        id: SpaceId,
        pid: Pid,
        config: &Config,
        thread: &Stopped,
        regs: user_regs_struct,
        inherited: Option<Placement>,
    ) -> io::Result<Self> {
        let tid = thread.0;
        let guest_memory = OpenOptions::new()
            .read(true)
            .write(true)
            .open(format!("/proc/{tid}/mem"))?;
        let maps = maps::read(tid)?;
        let injector = Injector::new(thread, regs, &guest_memory, &maps)?;
        crate::fault_stubs::remove(&injector, &guest_memory, &maps)?;
        let memory = Memory::map_into(&injector, tid, &maps, inherited)?;
        drop(injector);
        let guest = GuestCode::new(guest_memory.try_clone()?);
        let ahead = Ahead::new(config.history.clone(), tid);
        let cache = CodeCache::new(&memory, guest, ahead, config)?;

        let (control, routines) = (memory.control(), cache.routines());
        let table = |number| memory.address(memory.table_offset(number)) / 8;
        control.tables[0].set(table(0));
        control.tables[1].set(table(1));
        control.poll_table.set(table(2) | 1);
        control
            .first_thread
            .set(memory.address(memory.thread_offset(0)));
        control
            .first_array
            .set(memory.address(memory.array_offset(0)));
        control.array_bytes.set(memory.sizes.array_bytes as u64);
        control.mapped_bytes.set(memory.arena_offset(2) as u64);
        let sampling = config.sampling;
        control.multiplier.set(sampling.lines.multiplier().into());
        control.sampling_factor.set(sampling.lines.factor());
        let period = sampling.burst_period.max(1).into();
        (control.burst_period).set(if sampling.lines.is_complete() {
            1
        } else {
            period
        });
        (control.waits_for_observer).set(sampling.waits_for_observer.into());
        control.seed.set(sampling.seed);
        control.uses_tsc.set(config.clock.uses_tsc().into());
        control
            .ticks_per_millisecond
            .set((1e-3 / config.clock.seconds_per_tick()).round() as u64);
        control.has_wrgsbase.set(x86::has_wrgsbase().into());
        control.hook.set(config.hook.entry.0);
        control.hook_shared_label.set(config.hook.shared_label.0);
        control
            .shared_label
            .set(memory.address(offset_of!(Control, no_label)));
        control
            .keeps_signal_order
            .set(catches_real_time_signals(tid).into());
        let tables = [
            &control.known_frames,
            &control.stack_counts,
            &control.frame_log,
        ];
        for (table, offset) in tables.into_iter().zip(memory.stack_offsets()) {
            table.set(memory.address(offset));
        }
        control.stack_slots.set(memory.sizes.stack_slots as u64);
        let reader = rprof_stacks::Reader::new(guest_memory.try_clone()?, config.files.clone());
        (control.fault_points).set(memory.address(memory.fault_points_offset()));
        (control.arenas.iter().zip(memory.placement.arenas)).for_each(|(own, it)| own.set(it.0));
        control.arena_bytes.set(memory.sizes.arena_bytes as u64);
        control.resume.set(routines.resume.0);
        control.plain_syscall.set(routines.plain_syscall.0);
        control.syscall_done.set(routines.syscall_done.0);
        Ok(Self {
            id,
            pid,
            config: config.clone(),
            memory,
            guest_memory,
            cache: Mutex::new(cache),
            counter_arrays: Mutex::default(),
            frames: Mutex::new(Frames::new(reader)),
            uncounted_log: Mutex::default(),
            newest_label: Mutex::default(),
            listed_mappings: Mutex::default(),
            closing: AtomicBool::new(false),
        })
    }

    pub(crate) fn placement(&self) -> Placement {
        self.memory.placement
    }

    /// Whether the hook is mapped already. If so, threads follow its shared label from now on.
    fn find_hook(&self) -> bool {
        let hook = &self.config.hook;
        let found = [hook.entry, hook.shared_label]
            .iter()
            .all(|address| self.guest_memory.read_exact_at(&mut [0], address.0).is_ok());
        if found {
            self.memory.control().shared_label.set(hook.shared_label.0);
        }
        found
    }

    pub(crate) fn order(&self, order: Order) {
        let newest_label = lock(&self.newest_label);
        if order == Order::Leave || newest_label.is_none_or(|met| met.elapsed() > NEW_LABEL_AGE) {
            self.set_order(order);
        }
    }

    /// Whether [`Config::order_for_new_labels`] holds.
    pub fn has_new_label(&self) -> bool {
        lock(&self.newest_label).is_some_and(|met| met.elapsed() <= NEW_LABEL_AGE)
    }

    fn on_new_label(&self) {
        let mut newest_label = lock(&self.newest_label);
        *newest_label = Some(Instant::now());
        if self.memory.control().order.get() != ORDER_LEAVE {
            self.set_order(self.config.order_for_new_labels);
        }
    }

    fn set_order(&self, order: Order) {
        self.memory.control().order.set(match order {
            Order::Count => ORDER_COUNT,
            Order::Trace { window } => ORDER_TRACE | u64::from(window) << 8,
            Order::Leave => ORDER_LEAVE,
        });
        self.request_poll();
    }

    /// Has every thread read its order, charge its time and hand over its trace.
    pub(crate) fn request_poll(&self) {
        let poll_table = self.memory.control().poll_table.get();
        for (_, thread) in self
            .memory
            .threads()
            .filter(|(_, thread)| thread.live.get() != 0)
        {
            self.memory.current_array(thread).table.set(poll_table);
        }
    }

    /// What the threads have done since the last call.
    pub fn collect_activity(&self) -> Vec<Activity> {
        lock(&self.counter_arrays).collect_activity(&self.memory, &lock(&self.cache).catalog)
    }

    /// Visits all that has been counted.
    pub fn counts(&self, mut visit: impl FnMut(&Count)) {
        let (counter_arrays, cache) = (lock(&self.counter_arrays), lock(&self.cache));
        counter_arrays.counts(
            &self.memory,
            &cache.catalog,
            |tid, labels, counter, times| {
                let Counter {
                    block,
                    mode,
                    instruction,
                    ref cost,
                    ..
                } = *counter;
                visit(&Count {
                    tid,
                    labels,
                    block,
                    code: &cache.catalog.blocks[block.0 as usize],
                    mode,
                    instruction,
                    cost,
                    times,
                    fetch_cycles: counter_arrays.fetch_cycles.per_execution(block),
                });
            },
        );
    }

    fn record_history(&self) {
        let mut has_run = vec![false; lock(&self.cache).catalog.blocks.len()];
        self.counts(|count| has_run[count.block.0 as usize] = true);
        lock(&self.cache).record_history(&has_run);
    }

    /// The guest code that the translated code at `address` belongs to.
    pub fn locate(&self, address: u64) -> Option<(Arc<Module>, GuestAddr, Mode)> {
        lock(&self.cache).locate(CacheAddr(address))
    }

    /// The ticks that some calls of the hook took, and how many those were.
    pub fn hook_cost(&self) -> (u64, u64) {
        (
            self.memory.control().hook_ticks.get(),
            self.memory.control().hook_samples.get(),
        )
    }

    /// Whether the program asked for a shadow stack, and was refused.
    pub fn refused_shadow_stack(&self) -> bool {
        self.memory.control().refused_shadow_stack.get() != 0
    }

    /// As [`Self::has_backlog`], or a thread that is ready to run has yet to hand some over.
    pub fn has_unread_trace(&self) -> bool {
        let mut threads = self.memory.threads();
        self.has_backlog()
            || threads.any(|(_, it)| {
                it.chunk_is_open.get() != 0
                    && rprof_process::proc::is_runnable(Pid::from_raw(it.tid.get() as i32))
            })
    }

    /// Whether the observer has yet to see some of the trace that threads have handed over.
    pub fn has_backlog(&self) -> bool {
        self.memory
            .threads()
            .any(|(_, thread)| thread.produced.get() != thread.consumed.get())
    }
}

/// The runtime sees handlers that are installed later.
fn catches_real_time_signals(tid: Pid) -> bool {
    proc::status(tid).is_none_or(|it| it.sigcgt >> (FIRST_REAL_TIME_SIGNAL - 1) != 0)
}
