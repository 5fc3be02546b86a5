//! When to trace. A run is cut into phases, each either counting or tracing.

use std::time::{Duration, Instant};

use fastrand::Rng;
use rprof_translator::Order;

const MS: Duration = Duration::from_millis(1);
/// A window is this many times as long as its warm-up.
const WINDOW_PER_WARM_UP: u32 = 3;
const SHORTEST_WARM_UP: Duration = Duration::from_millis(6);
/// Traffic that takes longer to replace the last level's lines is next to negligible.
const LONGEST_WARM_UP: Duration = Duration::from_millis(120);
/// A warm-up that goes by CPU time may take this many times as long by the wall clock.
const MOST_DELAY: u32 = 2;
/// A first window waits for its code to be translated, which on a busy machine can take this long.
const TRANSLATING_FOR_A_WINDOW: Duration = Duration::from_millis(150);
/// Until then, a warm-up may take one part in this many of the run so far.
const RUN_PER_WARM_UP: u32 = 10;
/// A window's work is timed at the rate of the gaps on either side.
const SHORTEST_GAP: Duration = Duration::from_millis(8);
/// The share of the run's time that windows take, and that extra ones may when hot code has had none.
const BUDGET: f64 = 0.2;
const URGENT_BUDGET: f64 = 0.25;
/// The extra ones are short, since the program may have many brief phases.
const URGENT_WARM_UP: Duration = Duration::from_millis(15);
/// A gap is cut short when such code takes this share of the time.
const URGENT_SHARE: f64 = 0.3;
/// A window waits while translating takes more than this share of the time, but not for ever.
const MOSTLY_TRANSLATING: f64 = 0.25;
const LONGEST_POSTPONEMENT: Duration = Duration::from_secs(1);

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
    pub length: Duration,
}

impl Phase {
    pub fn longest_warm_up(self) -> Duration {
        self.length / WINDOW_PER_WARM_UP
    }
}

/// What the program did in the latest few milliseconds of a gap.
#[derive(Clone, Copy, Default)]
pub struct Recent {
    /// The share of the time that it waited for translations.
    pub paused: f64,
    /// The share of its work that was in hot code which windows have yet to reach.
    pub unobserved: f64,
}

impl Recent {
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
    /// The time of the phases that have ended, and the part of it that extra windows took.
    elapsed: Duration,
    urgent: Duration,
    /// The latest gap was cut short.
    is_urgent: bool,
}

impl Schedule {
    pub fn new(tracing: Tracing, seed: u64) -> Self {
        Self {
            tracing,
            random: Rng::with_seed(seed),
            windows: 0,
            elapsed: Duration::ZERO,
            urgent: Duration::ZERO,
            is_urgent: false,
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
        Phase {
            order: self.order_for_new_regions(),
            length: self.jitter(length),
        }
    }

    /// How long a window lasts, if its model was warm after `warm_up`.
    pub fn window_length(phase: Phase, warm_up: Option<Duration>) -> Duration {
        let Some(took) = warm_up else {
            return TRANSLATING_FOR_A_WINDOW.max(MOST_DELAY * phase.length);
        };
        let like = took.min(MOST_DELAY * phase.longest_warm_up());
        took + (WINDOW_PER_WARM_UP - 1) * like.max(SHORTEST_WARM_UP)
    }

    /// How long a gap lasts that has taken `so_far`.
    pub fn gap_length(&self, phase: Phase, so_far: Duration, recent: Recent) -> Duration {
        let can_afford = self.urgent < (self.elapsed + so_far).mul_f64(URGENT_BUDGET);
        if recent.unobserved > URGENT_SHARE && recent.paused <= MOSTLY_TRANSLATING && can_afford {
            SHORTEST_GAP
        } else if recent.paused > MOSTLY_TRANSLATING {
            // Code that runs only once would be translated twice, and says little about the rest.
            phase.length + LONGEST_POSTPONEMENT
        } else {
            phase.length
        }
    }

    /// The phase after one that `took` so long.
    pub fn after(&mut self, last: Phase, took: Duration) -> Phase {
        self.elapsed += took;
        let (order, length) = match (self.tracing, last.order) {
            (Tracing::Never, _) => (Order::Count, 100 * MS),
            (Tracing::Windows, Order::Count) => {
                self.windows += 1;
                let (window, warm_up) = (self.windows, self.elapsed / RUN_PER_WARM_UP);
                self.is_urgent = took < last.length;
                let longest = if self.is_urgent {
                    URGENT_WARM_UP
                } else {
                    LONGEST_WARM_UP
                };
                let warm_up = warm_up.clamp(SHORTEST_WARM_UP, longest);
                (Order::Trace { window }, WINDOW_PER_WARM_UP * warm_up)
            }
            (Tracing::Windows, _) => {
                // A stop of the whole job is nobody's time.
                let took = took.min(MOST_DELAY * WINDOW_PER_WARM_UP * LONGEST_WARM_UP);
                self.urgent += took * u32::from(self.is_urgent);
                let gap = took.mul_f64(1.0 / BUDGET - 1.0);
                (Order::Count, self.jitter(gap))
            }
            (Tracing::Throughout, Order::Trace { .. }) => (Order::Count, 2 * MS),
            _ => (Order::Trace { window: 0 }, self.jitter(120 * MS)),
        };
        Phase { order, length }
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
mod tests {
    use super::*;

    /// A second into a run, after a window of 100 ms.
    fn in_a_gap(seed: u64) -> (Schedule, Phase) {
        let mut schedule = Schedule::new(Tracing::Windows, seed);
        let first = schedule.first();
        let window = schedule.after(first, 1000 * MS);
        let gap = schedule.after(window, 100 * MS);
        (schedule, gap)
    }

    #[test]
    fn a_window_whose_warm_up_was_held_up_still_has_a_warm_part() {
        let mut schedule = Schedule::new(Tracing::Windows, 1);
        let first = schedule.first();
        let window = schedule.after(first, 30 * MS);
        assert!(Schedule::window_length(window, None) > 100 * MS);
        assert_eq!(Schedule::window_length(window, Some(100 * MS)), 124 * MS);
    }

    #[test]
    fn a_seed_repeats_the_gaps() {
        let length = |seed| in_a_gap(seed).1.length;
        assert!(length(1) == length(1) && length(1) != length(2));
    }

    #[test]
    fn new_hot_code_cuts_a_gap_short_and_new_cold_code_draws_it_out() {
        let (schedule, gap) = in_a_gap(1);
        let length =
            |paused, unobserved| schedule.gap_length(gap, MS, Recent { paused, unobserved });
        assert_eq!(length(0.0, 0.0), gap.length);
        assert_eq!(length(0.2, 0.9), SHORTEST_GAP);
        assert_eq!(length(0.9, 0.9), gap.length + LONGEST_POSTPONEMENT);
    }

    #[test]
    fn a_long_window_does_not_hold_up_a_short_one_for_new_code() {
        let (mut schedule, gap) = in_a_gap(1);
        let long = schedule.after(gap, gap.length);
        let gap = schedule.after(long, 2 * long.length);
        let recent = Recent {
            paused: 0.0,
            unobserved: 1.0,
        };
        assert_eq!(schedule.gap_length(gap, MS, recent), SHORTEST_GAP);
        assert_eq!(
            schedule.after(gap, SHORTEST_GAP).longest_warm_up(),
            URGENT_WARM_UP
        );
    }

    #[test]
    fn windows_keep_to_their_budget_although_all_code_is_new() {
        let (mut schedule, mut gap) = in_a_gap(1);
        let recent = Recent {
            paused: 0.0,
            unobserved: 1.0,
        };
        for _ in 0..100 {
            let mut times = (1..).map(|count| count * MS);
            let took = times.find(|&it| it >= schedule.gap_length(gap, it, recent));
            let window = schedule.after(gap, took.unwrap());
            gap = schedule.after(window, window.length);
        }
        let share = schedule.urgent.div_duration_f64(schedule.elapsed);
        assert!((share - URGENT_BUDGET).abs() < 0.01, "{share}");
    }
}
