//! The thread that reads the counters whenever a marker asks.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use super::accounting::Accounting;
use crate::measure::regions::Regions;

/// Markers wait for it for as long as it lives.
pub struct Reader {
    regions: Arc<Regions>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Reader {
    pub fn start(regions: &Arc<Regions>, accounting: &Arc<Mutex<Accounting>>) -> io::Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let (ready, is_ready) = mpsc::channel();
        let work = {
            let (regions, accounting, stop) = (regions.clone(), accounting.clone(), stop.clone());
            move || {
                let cpus = thread::available_parallelism().map_or(1, usize::from);
                let answer = |change| {
                    let mut accounting = lock(&accounting);
                    accounting.relabel(change);
                    accounting.thread_count() < cpus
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
pub fn lock(accounting: &Mutex<Accounting>) -> MutexGuard<'_, Accounting> {
    accounting.lock().unwrap_or_else(PoisonError::into_inner)
}
