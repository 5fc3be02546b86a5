//! Moves a run from each phase of its schedule to the next.

use std::thread;
use std::time::{Duration, Instant};

use rprof_translator::Order;

use super::schedule::{Feedback, Phase};
use super::{Instrument, Stage, Tracing};

/// Enough for a running thread to see a new order.
const OBEY_TIME: Duration = Duration::from_micros(100);
const LONGEST_BACKLOG: Duration = Duration::from_millis(500);

impl Instrument {
    /// Returns the share of the phase's time that tracing seems to have added.
    pub(super) fn close_phase(&mut self) -> f64 {
        self.tracer
            .spaces()
            .for_each(|space| self.recorder.harvest(space));
        self.recorder
            .close_phase(self.exited_at.unwrap_or_else(|| self.recorder.clock.now()))
    }

    /// An untraced phase must hold no traced work, so tracing stops before one starts.
    fn stop_tracing(&mut self, phase: Phase, then: Order) {
        self.tracer.order(then);
        if phase.order != then && self.exited_at.is_none() {
            thread::sleep(OBEY_TIME);
        }
    }

    pub(super) fn start(&mut self, phase: Phase) {
        let since = Instant::now();
        if let (Tracing::Windows, Order::Trace { window }) = (self.tracing, phase.order) {
            self.recorder
                .samples
                .open_window(window, since + phase.length / 3);
        }
        self.tracer.order(phase.order);
        self.stage = Stage::Measuring { phase, since };
    }

    /// Returns the time until the phase ends.
    pub(super) fn keep_schedule(&mut self, mut phase: Phase, since: Instant) -> Duration {
        let mut left = phase.length.saturating_sub(since.elapsed());
        // A new region should not have to wait through a long gap for its first window.
        let regions = self.recorder.regions.ids().len();
        if std::mem::replace(&mut self.regions_seen, regions) < regions
            && self.tracing == Tracing::Windows
        {
            left = left.min(self.schedule.restart().length);
            phase.length = since.elapsed() + left;
            self.stage = Stage::Measuring { phase, since };
        }
        if left.is_zero() {
            self.stop_tracing(phase, Order::Count);
            let feedback = Feedback {
                overhead: self.close_phase(),
                doubt: self.recorder.samples.doubt(),
                wants_more: self.recorder.samples.is_bursty()
                    || self.recorder.ledger.has_neglected_region(),
            };
            let next = self.schedule.after(phase.order, feedback);
            self.start(next);
        }
        left
    }

    /// Ends the last phase, lets the program go, and waits for the rest of its trace.
    pub(super) fn finish(&mut self, phase: Phase) {
        self.stop_tracing(phase, Order::Count);
        self.close_phase();
        // Any sooner, and the phase would hold calls and time whose work went uncounted.
        self.stop_tracing(phase, Order::Leave);
        let deadline = Instant::now() + LONGEST_BACKLOG;
        while self.tracer.spaces().any(|space| space.has_backlog()) && Instant::now() < deadline {
            thread::sleep(OBEY_TIME);
        }
    }
}
