//! rprof's side of `requests.c`: markers that wait for the counters to be read.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rprof_resident::futex;

use super::Regions;
use super::layout::{COUNTED_HOOK_OFFSET, LABEL_IS_SHARED};

/// Markers come in bursts, and waking a sleeping thread takes longer than a reading.
const SPIN: Duration = Duration::from_micros(50);
/// After polling in vain, this many waits sleep at once. The poll may have kept the marker's thread
/// from its CPU.
const WAITS_WITHOUT_POLLING: u32 = 8;

/// What a marker has just done.
#[derive(Clone, Copy, Debug)]
pub struct Relabelling {
    /// As the thread's own PID namespace numbers it.
    pub tid: u32,
    pub label: u16,
    /// The label is that of all the threads of its process.
    pub is_shared: bool,
}

impl Regions {
    /// Gives programs that connect from now on the hook that makes requests.
    pub fn ask_for_readings(&self) {
        self.session().hook_offset.set(COUNTED_HOOK_OFFSET);
    }

    /// Calls `ready`, and then `answer` for each request until [`Self::stop_answering`]. It needs a
    /// thread of its own. Markers make no requests at other times. `answer` returns whether a CPU is
    /// spare, on which to poll for the next request.
    pub fn answer_requests(
        &self,
        stop: &AtomicBool,
        ready: impl FnOnce(),
        mut answer: impl FnMut(Relabelling) -> bool,
    ) {
        let session = self.session();
        futex::while_alive(&session.reader_alive, || {
            ready();
            let (mut may_poll, mut rest) = (false, 0u32);
            loop {
                let made = session.requests_made.get();
                if stop.load(SeqCst) {
                    return;
                }
                for request in &session.requests {
                    let (tid, label) = (request.tid.get(), request.label.get());
                    if tid != 0 {
                        may_poll = answer(Relabelling {
                            tid,
                            label: label as u16,
                            is_shared: label & LABEL_IS_SHARED != 0,
                        });
                        // The slot is free once both words are 0.
                        request.label.set(0);
                        request.tid.set(0);
                        futex::wake(&request.tid);
                    }
                }
                rest = match self.await_request(made, may_poll && rest == 0) {
                    true if rest == 0 => WAITS_WITHOUT_POLLING,
                    _ => rest.saturating_sub(1),
                };
            }
        });
    }

    /// Returns whether it slept.
    fn await_request(&self, made: u32, may_poll: bool) -> bool {
        let (session, idle, mut slept) = (self.session(), Instant::now(), false);
        while session.requests_made.get() == made {
            if may_poll && idle.elapsed() < SPIN {
                std::hint::spin_loop();
            } else {
                session.reader_asleep.set(1);
                futex::wait(&session.requests_made, made, Duration::from_secs(1));
                session.reader_asleep.set(0);
                slept = true;
            }
        }
        slept
    }

    pub fn stop_answering(&self, stop: &AtomicBool) {
        stop.store(true, SeqCst);
        self.session().requests_made.add(1);
        futex::wake(&self.session().requests_made);
    }

    /// The ticks that the markers that made requests took, and how many those were.
    pub fn request_cost(&self) -> (u64, u64) {
        let session = self.session();
        (session.request_ticks.get(), session.requests_timed.get())
    }
}
