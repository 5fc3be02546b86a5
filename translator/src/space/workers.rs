//! The two threads that serve an address space: one answers requests, one reads the trace.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use nix::unistd::Pid;
use rprof_process::maps::{self, Mapping};
use rprof_resident::futex;

use super::optimizer::Optimizer;
use super::reader::Reader;
use super::{Space, Uncounted};
use crate::Labels;
use crate::address::GuestAddr;
use crate::layout::*;
use crate::lock::lock;
use crate::mode::Mode;
use crate::uninstall::is_ours;

/// Misses come in bursts, and waking a sleeping thread takes longer than answering one.
const REQUEST_SPIN: Duration = Duration::from_micros(200);

pub struct Workers {
    space: Arc<Space>,
    handles: Vec<JoinHandle<()>>,
}

impl Workers {
    /// Returns once the target can tell whether rprof is alive.
    pub fn start(space: &Arc<Space>) -> io::Result<Self> {
        let mut workers = Self {
            space: space.clone(),
            handles: Vec::new(),
        };
        let (alive, is_alive) = mpsc::channel();
        workers.spawn("translate", move |space| {
            futex::while_alive(&space.memory.control().rprof_alive, || {
                let _ = alive.send(());
                let mut optimizer = Optimizer::new(space);
                let (bell, answer) = (&space.memory.control().requests, || space.answer_requests());
                space.serve(bell, REQUEST_SPIN, answer, || {
                    let was_due = lock(&space.cache).translate_ahead(&space.memory);
                    match was_due {
                        true => Duration::ZERO,
                        false => optimizer.step(),
                    }
                });
            });
            space.record_history();
        })?;
        workers.spawn("trace", |space| {
            let mut reader = Reader::new(space);
            let (bell, read) = (&space.memory.control().chunks, || {
                reader.read_oldest_chunk()
            });
            space.serve(bell, Duration::ZERO, read, || Duration::from_secs(1));
        })?;
        is_alive.recv().map_err(io::Error::other)?;
        Ok(workers)
    }

    fn spawn(&mut self, name: &str, work: impl FnOnce(&Space) + Send + 'static) -> io::Result<()> {
        let space = self.space.clone();
        self.handles.push(
            thread::Builder::new()
                .name(name.into())
                .spawn(move || work(&space))?,
        );
        Ok(())
    }
}

/// Waits for the rest of the trace to be read.
impl Drop for Workers {
    fn drop(&mut self) {
        self.space.closing.store(true, SeqCst);
        let control = self.space.memory.control();
        for bell in [&control.requests, &control.chunks] {
            bell.rings.add(1);
            futex::wake(&bell.rings);
        }
        for handle in mem::take(&mut self.handles) {
            let _ = handle.join();
        }
    }
}

impl Space {
    /// Calls `work`, which says whether it found any, whenever `bell` rings. When there is none it
    /// calls `idle`, which says how soon to call it again.
    fn serve(
        &self,
        bell: &Doorbell,
        spin: Duration,
        mut work: impl FnMut() -> bool,
        mut idle: impl FnMut() -> Duration,
    ) {
        let mut spin_until = Instant::now();
        let (clock, mut crowded_until, mut quick_yields) = (self.config.clock, 0, 0);
        loop {
            let (rings, closing) = (bell.rings.get(), self.closing.load(SeqCst));
            if work() {
                spin_until = Instant::now() + spin;
                continue;
            }
            if closing {
                return;
            }
            let pause = idle();
            if pause.is_zero() {
                continue;
            }
            while bell.rings.get() == rings && Instant::now() < spin_until {
                // As in the runtime's `try_yielding`.
                let before = clock.now();
                if before < crowded_until {
                    break;
                }
                thread::yield_now();
                let lost = clock.now().saturating_sub(before);
                quick_yields += 1;
                if lost > SLOW_YIELD_TICKS && mem::take(&mut quick_yields) < FEW_QUICK_YIELDS {
                    crowded_until = before + CROWDED_FOR_YIELDS * lost;
                }
            }
            if bell.rings.get() == rings {
                bell.asleep.set(1);
                futex::wait(&bell.rings, rings, pause);
                bell.asleep.set(0);
            }
        }
    }

    fn answer_requests(&self) -> bool {
        let mut found = false;
        for (slot, thread) in self
            .memory
            .threads()
            .filter(|(_, thread)| thread.request.get() != REQUEST_NONE)
        {
            found = true;
            let reply = self.answer(slot, thread).unwrap_or_else(|reason| {
                self.note_refusal(slot, reason);
                0
            });
            thread.reply.set(reply);
            thread.request.set(REQUEST_NONE);
            futex::wake(&thread.request);
        }
        found
    }

    fn answer(&self, slot: usize, thread: &Thread) -> Result<u64, Uncounted> {
        let (first, second) = (thread.arguments[0].get(), thread.arguments[1].get());
        let (tid, key) = (
            Pid::from_raw(thread.tid.get() as i32),
            thread.frame_key.get(),
        );
        let slot_plus_1 = |slot: Option<u32>| Ok(slot.map_or(0, |it| u64::from(it) + 1));
        let translate = || {
            let mode = if second == ORDER_TRACE {
                Mode::Trace
            } else {
                Mode::Count
            };
            let cache = &mut *lock(&self.cache);
            let translation = cache.translate(&self.memory, tid, GuestAddr(first), mode)?;
            let new = mem::take(&mut cache.newest);
            thread.new_code.set(new.start);
            thread.new_code_end.set(new.end);
            Ok(translation.0)
        };
        match thread.request.get() {
            REQUEST_TRANSLATE => translate(),
            REQUEST_RETRANSLATE => {
                lock(&self.cache).drop_code(&self.memory, &(first..first.saturating_add(1)));
                self.request_poll();
                translate()
            }
            REQUEST_ARRAY => Ok(self.assign_array(slot, Labels::unpack(first as u32))? as u64 + 1),
            REQUEST_FORGET_CODE => {
                let range = first
                    ..first
                        .saturating_add(second)
                        .checked_next_multiple_of(4096)
                        .unwrap_or(u64::MAX);
                let mut cache = lock(&self.cache);
                cache.forget_mappings(&range);
                lock(&self.frames).forget(&self.memory, &range);
                if cache.drop_code(&self.memory, &range) {
                    self.request_poll();
                }
                Ok(0)
            }
            REQUEST_NEXT_MAPPING => {
                let next = self.next_mapping(thread, first == 0).unwrap_or_default();
                thread.arguments[1].set(next.end - next.start);
                Ok(next.start)
            }
            REQUEST_STUB => Ok(lock(&self.cache)
                .stub_for(&self.memory, GuestAddr(first))
                .map_or(0, |it| it.0)),
            REQUEST_NATIVE_FRAME => slot_plus_1(self.describe_native_frame(tid, key, first)),
            REQUEST_PYTHON_FRAME => slot_plus_1(self.describe_python_frame(key, first, second)),
            _ => Err(Uncounted::UsesGs(GuestAddr(first))),
        }
    }

    fn next_mapping(&self, thread: &Thread, is_first: bool) -> Option<Range<u64>> {
        let mut listed = lock(&self.listed_mappings);
        if is_first {
            let all = maps::read(Pid::from_raw(thread.tid.get() as i32)).ok()?;
            let is_the_programs = |it: &Mapping| {
                !is_ours(&it.module.path) && !it.range.contains(&self.config.hook.shared_label.0)
            };
            *listed = Vec::from_iter(all.into_iter().filter(is_the_programs).map(|it| it.range));
        }
        listed.pop()
    }

    fn assign_array(&self, slot: usize, labels: Labels) -> Result<usize, Uncounted> {
        let mut counter_arrays = lock(&self.counter_arrays);
        if counter_arrays.is_first_use(labels) {
            self.on_new_label();
        }
        let has_threads = self.memory.control().thread_slots.get() > 1;
        if has_threads
            && counter_arrays.has_labels()
            && lock(&self.cache).poll_after_waits(&self.memory)
        {
            self.request_poll();
        }
        counter_arrays
            .assign(&self.memory, slot, labels)
            .map_or_else(
                || {
                    self.note_uncounted(Uncounted::TooManyCounterArrays);
                    counter_arrays
                        .assign(&self.memory, slot, Labels::default())
                        .ok_or(Uncounted::TooManyThreads)
                },
                Ok,
            )
    }
}
