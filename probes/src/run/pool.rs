//! One pinned thread for each CPU. The caller only waits, so its own affinity never changes.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use super::worker::{Usage, Worker};
use crate::Error;
use crate::plan::sizes::BLOCK;
use crate::system::arena::{Arena, Placement};
use crate::system::thread;

type Task = Box<dyn FnOnce(&mut Worker) + Send>;

/// Dropping it ends the threads and frees their memory.
pub struct Pool {
    cpus: Vec<u32>,
    queues: Vec<mpsc::Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
    pub pinned: bool,
}

impl Pool {
    pub fn new(cpus: Vec<u32>) -> Result<Self, Error> {
        let mut pool = Self {
            cpus: cpus.clone(),
            queues: Vec::new(),
            threads: Vec::new(),
            pinned: false,
        };
        for cpu in &cpus {
            let (queue, tasks) = mpsc::channel::<Task>();
            let builder = std::thread::Builder::new().name(format!("probe-{cpu}"));
            let thread = builder.spawn(move || {
                let mut worker = Worker::default();
                tasks.into_iter().for_each(|task| task(&mut worker));
            });
            pool.threads
                .push(thread.map_err(Error::os("start a probe thread"))?);
            pool.queues.push(queue);
        }
        let pins = pool.on(&pool.everyone(), move |index, _| {
            thread::pin_to(cpus[index])
        })?;
        pool.pinned = pins.iter().all(Result::is_ok);
        Ok(pool)
    }

    pub fn everyone(&self) -> Vec<usize> {
        (0..self.queues.len()).collect()
    }

    /// Runs `task` on each of `workers` at once, and gives their results in that order.
    pub(super) fn on<T: Send + 'static>(
        &self,
        workers: &[usize],
        task: impl Fn(usize, &mut Worker) -> T + Send + Sync + 'static,
    ) -> Result<Vec<T>, Error> {
        let task = Arc::new(task);
        let start = |&index: &usize| {
            let (task, (reply, result)) = (Arc::clone(&task), mpsc::channel());
            // If the worker is gone, so is `reply`, which receiving reports.
            let _ = self.queues[index].send(Box::new(move |worker| {
                let _ = reply.send(task(index, worker));
            }));
            result
        };
        // The worker on this thread's own CPU goes last, since it may take that CPU at once.
        let here = thread::current_cpu();
        let mut order: Vec<_> = workers.iter().enumerate().collect();
        order.sort_by_key(|&(_, &worker)| Some(self.cpus[worker]) == here);
        let mut results: Vec<_> = order.iter().map(|&(at, w)| (at, start(w))).collect();
        results.sort_by_key(|result| result.0);
        let results = results.iter().map(|result| result.1.recv());
        results
            .collect::<Result<_, _>>()
            .map_err(|_| Error::WorkerLost)
    }

    /// Gives each of `workers` up to `bytes[worker]`, and says how much each got by `deadline`.
    pub fn allocate(
        &self,
        workers: &[usize],
        bytes: Vec<u64>,
        placement: Placement,
        deadline: Instant,
    ) -> Result<Vec<u64>, Error> {
        let arenas = self.on(workers, move |index, worker| {
            let mut arena = Arena::new(bytes[index] as usize, placement, BLOCK as usize, deadline)?;
            let got = arena.bytes().len() as u64;
            worker.arenas.insert(placement, arena);
            Ok(got)
        })?;
        let arenas = arenas.into_iter().collect::<Result<_, _>>();
        arenas.map_err(Error::os("allocate memory for the probes"))
    }

    /// Summed over the workers.
    pub(super) fn usage(&self) -> Result<Usage, Error> {
        let each = self.on(&self.everyone(), |_, worker| worker.usage)?;
        Ok(Usage {
            wall: each.iter().map(|usage| usage.wall).sum(),
            cpu: each.iter().map(|usage| usage.cpu).sum(),
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.queues.clear();
        for thread in self.threads.drain(..) {
            // A worker's panic has been reported already, as `WorkerLost`.
            let _ = thread.join();
        }
    }
}
