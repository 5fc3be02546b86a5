//! The thread that reads the counters whenever a marker asks.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use super::ledger::Ledger;
use crate::measure::regions::Regions;

/// Markers wait for it for as long as it lives.
pub struct Reader {
    regions: Arc<Regions>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Reader {
    pub fn start(regions: &Arc<Regions>, ledger: &Arc<Mutex<Ledger>>) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let (ready, is_ready) = mpsc::channel();
        let work = {
            let (regions, ledger, stop) = (regions.clone(), ledger.clone(), stop.clone());
            move || {
                let cpus = thread::available_parallelism().map_or(1, usize::from);
                let answer = |change| {
                    let mut ledger = lock(&ledger);
                    ledger.relabel(change);
                    ledger.thread_count() < cpus
                };
                regions.answer_requests(&stop, || _ = ready.send(()), answer);
            }
        };
        let thread = thread::Builder::new().name("counters".into()).spawn(work)?;
        is_ready.recv().map_err(io::Error::other)?;
        Ok(Self {
            regions: regions.clone(),
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.regions.stop_answering(&self.stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// A panic in the reader must not also keep the program from being let go.
pub fn lock(ledger: &Mutex<Ledger>) -> MutexGuard<'_, Ledger> {
    ledger.lock().unwrap_or_else(PoisonError::into_inner)
}
