//! When to trace. A run is cut into phases, each either counting or tracing.

use std::time::{Duration, Instant};

use fastrand::Rng;
use rprof_translator::Order;

use crate::measure::traffic::{Demand, Progress};

const MS: Duration = Duration::from_millis(1);

// Brief windows show the traffic as far as L3, all through the run.
const BRIEF_WINDOW: Duration = Duration::from_millis(3);
const GAP_PER_BRIEF_WINDOW: f64 = 15.0;

// Long ones also show what misses L3, which takes them long to warm up.
const SHORTEST_WARM_UP: Duration = Duration::from_millis(6);
/// Traffic that takes longer to replace the last level's lines is negligible.
const LONGEST_WARM_UP: Duration = Duration::from_millis(300);
/// Until then, a warm-up may take one part in this many of the run so far.
const RUN_PER_WARM_UP: u32 = 4;
/// A warm-up that goes by CPU time may take this many times as long by the wall clock.
const MOST_DELAY: u32 = 2;
/// A first window waits for its code to be translated, which on a busy machine can take this long.
const TRANSLATING_FOR_A_WINDOW: Duration = Duration::from_millis(150);
/// A window goes on while it meets new busy blocks. It waits for the next for as long as its longest warm-up,
/// if the code that it warmed up on has yet to come round. So it spans a whole step of a program that has
/// steps, and each loop finds the caches as the others left them.
const SHORTEST_PATIENCE: Duration = Duration::from_millis(12);
/// Otherwise one in so many waits for this share of that, which shows reuse over long distances.
const ONE_PATIENT_IN: u32 = 4;
const PATIENCE: f64 = 0.15;
/// The rest end soon, so that a routine whose data changes gets enough of them.
const LEAST_PATIENCE: Duration = Duration::from_millis(4);
const LONGEST_SEARCH: Duration = Duration::from_millis(800);
/// The next one comes after this many times a long window's length.
const WAIT_PER_WINDOW: f64 = 6.0;
/// While code seems to move fewer bytes a second from DRAM, the wait is so many times as long.
const NOTABLE_DRAM_RATE: f64 = 2e8;
const WAITS_WITHOUT_DRAM: u32 = 4;

/// After a second, both kinds thin out with the root of the time, by up to this factor. A figure's error
/// depends on how much was traced, and not on its share.
const MOST_THINNING: f64 = 3.0;
/// A window comes at once when hot code that has had too few does this share of the work.
const URGENT_SHARE: f64 = 0.3;
/// So does a long one when such code seems to use DRAM, until those have taken this share of the run's time.
const URGENT_BUDGET: f64 = 0.2;

/// A window's work is timed at the rate of the gaps on either side.
const SHORTEST_GAP: Duration = Duration::from_millis(8);
/// A window waits while translating takes more than this share of the time, but not for ever.
const MOSTLY_TRANSLATING: f64 = 0.25;
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(1);
/// Two runs that differ by less go unnoticed anyway. So a gap in the second would only spoil the traffic
/// of a program that has used less CPU time than this, however long that took.
const CPU_SECONDS_BEFORE_A_GAP: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracing {
    Never,
    /// In windows placed at random, so that they cannot beat with the program's own period.
    Windows,
    /// But for brief gaps, which show the untraced rate.
    Throughout,
    /// With no gaps, after which the model would not know what the caches hold.
    Unbroken,
    /// Unbroken, and of every access. The others are checked against it.
    Complete,
}

impl Tracing {
    /// See [`rprof_translator::Sampling::burst_period`].
    pub fn burst_period(self) -> u32 {
        match self {
            Self::Never | Self::Windows => 16,
            Self::Throughout | Self::Unbroken | Self::Complete => 64,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Phase {
    pub order: Order,
    /// As planned. A long window has no plan but its warm-up.
    pub length: Duration,
    /// Only a long window has one.
    pub longest_warm_up: Option<Duration>,
    is_patient: bool,
}

impl Phase {
    fn new(order: Order, length: Duration) -> Self {
        Self {
            order,
            length,
            longest_warm_up: None,
            is_patient: false,
        }
    }

    /// How long a window lasts. It has no `progress` until its model is warm.
    pub fn window_length(self, progress: Option<Progress>) -> Duration {
        let Some(longest) = self.longest_warm_up else {
            return self.length;
        };
        let Some(Progress {
            warm,
            last_busy_block,
            awaits_a_block,
        }) = progress
        else {
            return TRANSLATING_FOR_A_WINDOW + 2 * MOST_DELAY * longest;
        };
        let search = (last_busy_block - warm).min(LONGEST_SEARCH);
        let patience = match (awaits_a_block, self.is_patient) {
            (true, _) => SHORTEST_PATIENCE.max(longest),
            (false, true) => SHORTEST_PATIENCE.max(longest.mul_f64(PATIENCE)),
            (false, false) => LEAST_PATIENCE,
        };
        warm + (search + patience).max(warm.min(longest))
    }
}

/// What the program did in the latest few milliseconds of a gap.
#[derive(Clone, Copy, Default)]
pub struct Recent {
    /// The share of the time that it waited for translations.
    pub paused: f64,
    pub demand: Demand,
    /// The time in which that `demand` arose.
    pub seconds: f64,
}

impl Recent {
    fn is_notable(self, dram_bytes: f64) -> bool {
        dram_bytes > NOTABLE_DRAM_RATE * self.seconds
    }

    /// Reading the counters may take one part in this many of the time.
    pub fn watch_budget(self) -> u32 {
        // A window may be waiting for the next reading.
        if self.paused > MOSTLY_TRANSLATING {
            10
        } else {
            50
        }
    }
}

pub struct Schedule {
    tracing: Tracing,
    random: Rng,
    windows: u32,
    long_windows: u32,
    /// The time of the phases that have ended, and the part of it that extra windows took.
    elapsed: Duration,
    urgent: Duration,
    /// The end of the last long window in terms of `elapsed`, and the wait for the next.
    long_window_ended: Duration,
    wait: Duration,
    /// The latest window was such an extra one.
    is_urgent: bool,
    /// The CPU seconds that have been traced without a break.
    since_gap: f64,
}

impl Schedule {
    pub fn new(tracing: Tracing, seed: u64) -> Self {
        Self {
            tracing,
            random: Rng::with_seed(seed),
            windows: 0,
            long_windows: 0,
            elapsed: Duration::ZERO,
            urgent: Duration::ZERO,
            long_window_ended: Duration::ZERO,
            wait: Duration::ZERO,
            is_urgent: false,
            since_gap: 0.0,
        }
    }

    /// A new region may be short. One run needs its time most, and a second run its traffic.
    pub fn order_for_new_regions(&self) -> Order {
        match self.tracing {
            Tracing::Never | Tracing::Windows => Order::Count,
            _ => Order::Trace { window: 0 },
        }
    }

    pub fn first(&mut self) -> Phase {
        let length = match self.tracing {
            Tracing::Windows => 20 * MS,
            Tracing::Never | Tracing::Throughout => 60 * MS,
            Tracing::Unbroken | Tracing::Complete => Duration::from_secs(u32::MAX.into()),
        };
        Phase::new(self.order_for_new_regions(), self.jitter(length))
    }

    /// How long a gap lasts that has taken `so_far`.
    pub fn gap_length(&self, phase: Phase, so_far: Duration, recent: Recent) -> Duration {
        let (paused, work) = (recent.paused, recent.demand.operand_bytes);
        let is_urgent = work.lacking > URGENT_SHARE * work.all
            || self.long_window_is_urgent(self.elapsed + so_far, recent);
        if paused > MOSTLY_TRANSLATING {
            // Code that runs only once would be translated twice, and says little about the rest.
            phase.length + LONGEST_POSTPONEMENT
        } else if is_urgent {
            SHORTEST_GAP
        } else {
            phase.length
        }
    }

    fn long_window_is_urgent(&self, elapsed: Duration, recent: Recent) -> bool {
        recent.is_notable(recent.demand.dram_bytes.lacking)
            && self.urgent < elapsed.mul_f64(URGENT_BUDGET)
    }

    /// Call it whenever a second run has been traced for a phase's length, with the CPU time that this took.
    pub fn is_ready_for_a_gap(&mut self, cpu_seconds: f64) -> bool {
        self.since_gap += cpu_seconds;
        self.since_gap >= CPU_SECONDS_BEFORE_A_GAP
    }

    /// The phase after one that `took` so long.
    pub fn after(&mut self, last: Phase, took: Duration, recent: Recent) -> Phase {
        self.elapsed += took;
        match (self.tracing, last.order) {
            (Tracing::Never, _) => Phase::new(Order::Count, 100 * MS),
            (Tracing::Windows, Order::Count) => self.window(recent),
            (Tracing::Windows, _) => self.gap(last, took),
            (Tracing::Throughout, Order::Trace { .. }) => {
                self.since_gap = 0.0;
                Phase::new(Order::Count, 2 * MS)
            }
            _ => Phase::new(Order::Trace { window: 0 }, self.jitter(120 * MS)),
        }
    }

    fn window(&mut self, recent: Recent) -> Phase {
        self.windows += 1;
        let waits = match recent.is_notable(recent.demand.dram_bytes.all) {
            true => 1,
            false => WAITS_WITHOUT_DRAM,
        };
        let is_due = self.elapsed >= self.long_window_ended + waits * self.wait;
        self.is_urgent = !is_due && self.long_window_is_urgent(self.elapsed, recent);
        let warm_up = (self.elapsed / RUN_PER_WARM_UP).clamp(SHORTEST_WARM_UP, LONGEST_WARM_UP);
        Phase {
            order: Order::Trace {
                window: self.windows,
            },
            length: BRIEF_WINDOW,
            longest_warm_up: (is_due || self.is_urgent).then_some(warm_up),
            is_patient: self.is_urgent || self.long_windows.is_multiple_of(ONE_PATIENT_IN),
        }
    }

    fn gap(&mut self, window: Phase, took: Duration) -> Phase {
        // A stop of the whole job is nobody's time.
        let took = took.min(MOST_DELAY * LONGEST_SEARCH);
        let thinning = self.elapsed.as_secs_f64().sqrt().clamp(1.0, MOST_THINNING);
        if window.longest_warm_up.is_some() {
            self.urgent += took * u32::from(self.is_urgent);
            self.long_windows += 1;
            self.long_window_ended = self.elapsed;
            self.wait = self.jitter(took.mul_f64(WAIT_PER_WINDOW * thinning));
        }
        let gap = self.jitter(BRIEF_WINDOW.mul_f64(GAP_PER_BRIEF_WINDOW * thinning));
        Phase::new(Order::Count, gap)
    }

    fn jitter(&mut self, length: Duration) -> Duration {
        length.mul_f64(0.5 + self.random.f64())
    }
}

/// In a gap the counters are read this often, as far as [`Recent::watch_budget`] allows.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(4);

/// The latest reading of the counters in a gap.
pub struct GapReading {
    pub(super) read: Instant,
    pub(super) due: Instant,
    pub(super) recent: Recent,
}

impl GapReading {
    pub fn since(read: Instant) -> Self {
        Self {
            read,
            due: read + WATCH_INTERVAL,
            recent: Recent::default(),
        }
    }
}

#[cfg(test)]
mod tests;
