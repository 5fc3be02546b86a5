//! Threads that stay for many parallel loops, as OpenMP's do.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::thread::{self, JoinHandle, Thread};

use super::{Error, Shared, host};

/// Some tens of microseconds: short loops pay for no wake-up, and long waits burn no CPU.
const SPINS: u32 = 2000;

/// The calling thread is number 0.
pub struct Team {
    shared: Arc<SharedState>,
    workers: Vec<JoinHandle<()>>,
    /// The caller's CPUs before it was pinned.
    unpinned: Option<Vec<u32>>,
    /// A `Cell` also keeps the team out of its own jobs, which must be `Sync`.
    round: Cell<usize>,
}

#[derive(Default)]
struct SharedState {
    round: AtomicUsize,
    /// Null tells workers to leave.
    job: AtomicPtr<Job<'static>>,
    busy: AtomicUsize,
}

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    caller: Thread,
}

impl Team {
    /// Pinned threads take the CPUs of [`host`] in order, and start over if there are too few.
    pub fn new(threads: usize, pin: bool) -> Result<Self, Error> {
        let cpus = &host().cpus;
        let mut team = Self {
            shared: Arc::default(),
            workers: Vec::new(),
            unpinned: pin.then(rprof_probes::allowed_cpus).and_then(Result::ok),
            round: Cell::new(0),
        };
        for number in 1..threads {
            let shared = Arc::clone(&team.shared);
            let worker = thread::Builder::new().spawn(move || serve(&shared, number));
            team.workers.push(worker.map_err(|source| Error::Os {
                action: format!("start {threads} threads"),
                source,
            })?);
        }
        if pin {
            let pinned = team.map(|thread| rprof_probes::confine_to(&[cpus[thread % cpus.len()]]));
            let failure = pinned.into_iter().find_map(Result::err);
            if let Some(source) = failure {
                let action = "pin threads to CPUs, which --set pin=off does without".into();
                return Err(Error::Os { action, source });
            }
        }
        Ok(team)
    }

    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Calls `work` with each thread's number, on that thread, and waits for all.
    pub fn run(&self, work: impl Fn(usize) + Sync) {
        if self.workers.is_empty() {
            return work(0);
        }
        let job = Job {
            work: &work,
            caller: thread::current(),
        };
        self.shared.busy.store(self.workers.len(), Relaxed);
        self.post((&raw const job).cast_mut().cast());
        perform(&job, 0);
        wait_until(|| self.shared.busy.load(Acquire) == 0);
    }

    /// Each thread's result, in order. It allocates, so it is not for short loops.
    pub fn map<T: Send>(&self, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let mut results: Vec<Option<T>> = (0..self.threads()).map(|_| None).collect();
        let keep = |thread, slot: &mut [Option<T>]| slot[0] = Some(work(thread));
        self.split(&mut results, |thread| thread, keep);
        results.into_iter().flatten().collect()
    }

    /// Gives each thread the part of `data` from its `start` to the next thread's, with that start.
    pub fn split<T: Send>(
        &self,
        data: &mut [T],
        start: impl Fn(usize) -> usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        if self.workers.is_empty() {
            let start = start(0);
            return work(start, &mut data[start..]);
        }
        let bounds: Vec<_> = (0..self.threads()).map(start).chain([data.len()]).collect();
        assert!(bounds.is_sorted(), "the parts {bounds:?} overlap");
        let data = Shared::new(data);
        self.run(|thread| {
            let (start, len) = (bounds[thread], bounds[thread + 1] - bounds[thread]);
            // SAFETY: the bounds rise to the length, so the parts are inside `data` and apart.
            let part = unsafe { std::slice::from_raw_parts_mut(data.get().add(start), len) };
            work(start, part);
        });
    }

    fn post(&self, job: *mut Job<'static>) {
        self.round.set(self.round.get() + 1);
        self.shared.job.store(job, Relaxed);
        self.shared.round.store(self.round.get(), Release);
        self.workers.iter().for_each(|w| w.thread().unpark());
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.post(std::ptr::null_mut());
        for worker in self.workers.drain(..) {
            let _ = worker.join();
        }
        if let Some(cpus) = &self.unpinned {
            let _ = rprof_probes::confine_to(cpus);
        }
    }
}

fn serve(shared: &SharedState, number: usize) {
    for round in 1.. {
        wait_until(|| shared.round.load(Acquire) == round);
        // SAFETY: `run` keeps the job alive until this thread has lowered `busy`.
        let Some(job) = (unsafe { shared.job.load(Relaxed).as_ref() }) else {
            return;
        };
        perform(job, number);
        let caller = job.caller.clone();
        if shared.busy.fetch_sub(1, Release) == 1 {
            caller.unpark();
        }
    }
}

/// Unwinding would free the job under the other threads, or leave them waiting for ever.
fn perform(job: &Job, number: usize) {
    if catch_unwind(AssertUnwindSafe(|| (job.work)(number))).is_err() {
        std::process::abort();
    }
}

fn wait_until(done: impl Fn() -> bool) {
    for _ in 0..SPINS {
        if done() {
            return;
        }
        std::hint::spin_loop();
    }
    while !done() {
        thread::park();
    }
}

/// One of `threads` nearly equal parts of `0..len`, cut at multiples of `granule`.
pub fn share(len: usize, granule: usize, thread: usize, threads: usize) -> Range<usize> {
    let cut = |thread: usize| (len.div_ceil(granule) * thread / threads * granule).min(len);
    cut(thread)..cut(thread + 1)
}
