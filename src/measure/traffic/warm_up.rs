//! Tells when the model has got over the start of a window, at which its caches still hold what the
//! last one left.

use std::time::{Duration, Instant};

use rprof_translator::Batch;
use rustc_hash::FxHashMap;

/// Of lines that are new to the window. Were they all misses, they would still be negligible.
const QUIET_BYTES_PER_SECOND: f64 = 1e8;
const FIRST_LOOK: Duration = Duration::from_millis(3);

pub struct WarmUp {
    began: Instant,
    /// Of a thread's CPU time, since on a busy machine the wall clock says little of what was traced.
    longest: Duration,
    /// By thread: its CPU clock when it joined the window.
    joined_at: FxHashMap<u32, u32>,
    /// When new lines were last counted, and their bytes until then.
    last_look: (Duration, u64),
    /// By the wall clock, once it is over.
    took: Option<Duration>,
}

impl WarmUp {
    pub fn new(longest: Duration) -> Self {
        Self {
            began: Instant::now(),
            longest,
            joined_at: FxHashMap::default(),
            last_look: (Duration::ZERO, 0),
            took: None,
        }
    }

    pub fn took(&self) -> Option<Duration> {
        self.took
    }

    /// Returns whether each level is warm, given its [`crate::cache::Outer::renewal`].
    pub fn check(&mut self, batch: &Batch, renewal: [(u64, bool); 2]) -> [bool; 2] {
        let now = batch.cpu_microseconds;
        let joined_at = *self.joined_at.entry(batch.thread_index).or_insert(now);
        let ran = Duration::from_micros(now.wrapping_sub(joined_at).into());
        let (new_bytes, is_renewed) = renewal[1];
        if is_renewed || ran >= self.longest || self.has_gone_quiet(ran, new_bytes) {
            self.took.get_or_insert_with(|| self.began.elapsed());
        }
        renewal.map(|(_, is_renewed)| is_renewed || self.took.is_some())
    }

    /// Data that fits is all in the cache once new lines have stopped coming, for as long as they came.
    fn has_gone_quiet(&mut self, ran: Duration, new_bytes: u64) -> bool {
        let (then, before) = self.last_look;
        if ran < FIRST_LOOK.max(2 * then) {
            return false;
        }
        self.last_look = (ran, new_bytes);
        let rate = new_bytes.saturating_sub(before) as f64 / (ran - then).as_secs_f64();
        rate < QUIET_BYTES_PER_SECOND
    }
}
