//! When to trace. A run is cut into phases, each either counting or tracing.

use std::time::Duration;

use rprof_translator::Order;

const MS: Duration = Duration::from_millis(1);
const SHORTEST_WINDOW: Duration = Duration::from_millis(25);
/// Short enough that any half second holds a window.
const LONGEST_GAP: Duration = Duration::from_millis(300);
/// The share of the run's time that windows may add.
const OVERHEAD_BUDGET: f64 = 0.15;
/// A window waits while translating takes more than this share of the time, but not for ever.
const STILL_TRANSLATING: f64 = 0.05;
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(2);
/// Windows grow while more of the traffic than this rests on what the caches held before them.
const TOLERATED_DOUBT: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracing {
    Never,
    /// In windows placed at random, so that they cannot beat with the program's own period.
    Windows,
    /// But for brief gaps, which show the untraced rate.
    Throughout,
    /// With no gaps, after which the model would not know what the caches hold.
    Unbroken,
}

/// What the last phase showed.
#[derive(Clone, Copy, Default)]
pub struct Feedback {
    /// The share of its time that tracing and translating added.
    pub overhead: f64,
    /// The share of its memory traffic that is in doubt.
    pub doubt: f64,
    /// It differed much from the window before, or some region has hardly been traced.
    pub wants_more: bool,
}

#[derive(Clone, Copy)]
pub struct Phase {
    pub order: Order,
    pub length: Duration,
}

pub struct Schedule {
    tracing: Tracing,
    windows: u32,
    postponed: Duration,
    window_length: Duration,
}

impl Schedule {
    pub fn new(tracing: Tracing) -> Self {
        Self {
            tracing,
            windows: 0,
            postponed: Duration::ZERO,
            window_length: SHORTEST_WINDOW,
        }
    }

    /// A new region may be short. One run needs its time most, and a second run its traffic.
    pub fn order_for_new_regions(&self) -> Order {
        match self.tracing {
            Tracing::Throughout | Tracing::Unbroken => Order::Trace { window: 0 },
            Tracing::Never | Tracing::Windows => Order::Count,
        }
    }

    /// The first phase, and the one to go back to when a new region appears.
    pub fn restart(&mut self) -> Phase {
        self.window_length = SHORTEST_WINDOW;
        let length = if self.tracing == Tracing::Windows {
            20 * MS
        } else if self.tracing == Tracing::Unbroken {
            Duration::from_secs(u32::MAX.into())
        } else {
            60 * MS
        };
        Phase {
            order: self.order_for_new_regions(),
            length: jitter(length, 0.3),
        }
    }

    pub fn after(&mut self, last: Order, feedback: Feedback) -> Phase {
        let (order, length) = match (self.tracing, last) {
            (Tracing::Never, _) => (Order::Count, 100 * MS),
            (Tracing::Unbroken, _) | (Tracing::Throughout, Order::Count) => {
                (Order::Trace { window: 0 }, jitter(120 * MS, 0.5))
            }
            (Tracing::Throughout, _) => (Order::Count, 2 * MS),
            // Code that is still new would have to be translated twice, and says little about the rest.
            (Tracing::Windows, Order::Count)
                if feedback.overhead > STILL_TRANSLATING
                    && self.postponed < LONGEST_POSTPONEMENT =>
            {
                self.postponed += 20 * MS;
                (Order::Count, 20 * MS)
            }
            (Tracing::Windows, Order::Count) => {
                self.postponed = Duration::ZERO;
                self.windows += 1;
                (
                    Order::Trace {
                        window: self.windows,
                    },
                    self.window_length,
                )
            }
            (Tracing::Windows, _) => (Order::Count, self.gap(feedback)),
        };
        Phase { order, length }
    }

    fn gap(
        &mut self,
        Feedback {
            overhead,
            doubt,
            wants_more,
        }: Feedback,
    ) -> Duration {
        let least_gap = if wants_more || doubt > TOLERATED_DOUBT {
            0.3
        } else {
            1.5
        };
        let gap_per_window = (overhead.clamp(0.0, 1.0) / OVERHEAD_BUDGET).max(least_gap);
        let gap = jitter(
            self.window_length.mul_f64(gap_per_window).min(LONGEST_GAP),
            0.5,
        );
        let wanted = self
            .window_length
            .mul_f64(if doubt > TOLERATED_DOUBT { 2.0 } else { 0.9 });
        self.window_length = wanted
            .min(LONGEST_GAP.div_f64(gap_per_window.max(1.0)))
            .max(SHORTEST_WINDOW);
        gap
    }
}

fn jitter(length: Duration, by: f64) -> Duration {
    length.mul_f64(1.0 + by * (2.0 * fastrand::f64() - 1.0))
}
