//! Moves a run from each phase of its schedule to the next.

use std::thread;
use std::time::{Duration, Instant};

use rprof_probes::thread_cpu_time;
use rprof_translator::{Order, Prices};

use super::recorder::Increment;
use super::schedule::{GapReading, Phase, Recent, WATCH_INTERVAL};
use super::{Instrument, Stage, Tracing};

/// Enough for a running thread to see a new order.
const OBEY_TIME: Duration = Duration::from_micros(100);
const DRAIN_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_BACKLOG: Duration = Duration::from_millis(500);

impl Instrument {
    /// Returns what was done since the counters were last read.
    pub(super) fn close_phase(&mut self) -> Increment {
        let mut work = Increment::default();
        (self.tracer.spaces()).for_each(|space| self.recorder.collect_activity(space, &mut work));
        self.recorder
            .close_phase(self.exited_at.unwrap_or_else(|| self.recorder.clock.now()));
        work
    }

    /// An untraced phase must hold no traced work, so tracing stops before one starts.
    fn stop_tracing(&mut self, phase: Phase, then: Order) {
        self.tracer.order(then);
        if phase.order != then && self.exited_at.is_none() {
            thread::sleep(OBEY_TIME);
        }
    }

    pub(super) fn start(&mut self, phase: Phase) {
        if let (Tracing::Windows, Order::Trace { window }) = (self.tracing, phase.order) {
            (self.recorder.simulation).open_window(window, phase.longest_warm_up);
        }
        self.tracer.order(phase.order);
        let since = Instant::now();
        self.stage = Stage::Measuring { phase, since };
        (self.watch, self.is_draining) = (GapReading::since(since), false);
    }

    /// Returns the time until the phase ends.
    pub(super) fn keep_schedule(&mut self, phase: Phase, since: Instant) -> Duration {
        let has_new_region = self.tracer.spaces().any(|space| space.has_new_label());
        let length = match (self.tracing, phase.order) {
            (Tracing::Windows, Order::Count) => {
                if has_new_region {
                    return WATCH_INTERVAL;
                }
                let recent = self.recent();
                self.schedule.gap_length(phase, since.elapsed(), recent)
            }
            // Its process has stopped tracing, and the rest of the window would only use up the budget.
            (Tracing::Windows, _) if has_new_region || self.is_draining => Duration::ZERO,
            (Tracing::Windows, _) => phase.window_length(self.recorder.simulation.progress()),
            // What counting costs depends on which code has run lately.
            (Tracing::Never, _) => {
                self.recent();
                phase.length
            }
            _ => phase.length,
        };
        let left = length.saturating_sub(since.elapsed());
        if !left.is_zero() {
            return left;
        }
        if !self.is_draining {
            if self.tracing == Tracing::Throughout && phase.order != Order::Count {
                let cpu_seconds = self.close_phase().cpu_seconds;
                if !self.schedule.is_ready_for_a_gap(cpu_seconds) {
                    self.start(phase);
                    return phase.length;
                }
            }
            self.is_draining = true;
            self.stop_tracing(phase, Order::Count);
        }
        // Reading the rest of a window's trace may slow the program, so it belongs to the window.
        if phase.order != Order::Count && self.tracer.spaces().any(|it| it.has_unread_trace()) {
            // A process that had just met a new region has not obeyed.
            self.tracer.order(Order::Count);
            return DRAIN_INTERVAL;
        }
        Prices::measure_again();
        self.close_phase();
        let next = (self.schedule).after(phase, since.elapsed(), self.watch.recent);
        self.start(next);
        Duration::ZERO
    }

    fn recent(&mut self) -> Recent {
        let began = Instant::now();
        if began >= self.watch.due {
            let (cpu_before, mut work) = (thread_cpu_time(), Increment::default());
            (self.tracer.spaces())
                .for_each(|space| self.recorder.collect_activity(space, &mut work));
            let cost = thread_cpu_time().saturating_sub(cpu_before);
            let seconds = (began - self.watch.read).as_secs_f64();
            // Neither a short loop nor a standstill in the middle of start-up is its end.
            let least = self.watch.recent.paused
                * if work.demand.operand_bytes.all > 0.0 {
                    0.5
                } else {
                    1.0
                };
            let recent = Recent {
                paused: (work.paused_seconds / seconds).clamp(least, 1.0),
                demand: work.demand,
                seconds,
            };
            self.watch = GapReading {
                read: began,
                due: began + WATCH_INTERVAL.max(cost * recent.watch_budget()),
                recent,
            };
        }
        self.watch.recent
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
