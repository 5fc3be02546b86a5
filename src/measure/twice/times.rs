//! Judges from times alone whether two runs did the same work.
//!
//! The first run's work is unknown, so its time is compared with what the second's work would take
//! untraced. A busy machine or a cold file cache opens a gap there too, but uses no more CPU time.
//! So a gap is a difference only if CPU time bears it out. Otherwise it becomes an error bar.

use crate::profile::Row;

/// The gap that two honest runs may show.
const TOLERANCE: f64 = 0.3;
/// A smaller one is not even an error bar.
const NEGLIGIBLE: f64 = 0.05;
/// Smaller gaps are noise, however short the row.
const NOISE_SECONDS: f64 = 0.05;
/// A gap is over before the code has warmed up. Against native runs,
/// its rate is too slow by up to this share, beyond the tolerance.
const GAP_ERROR: f64 = 0.33;
/// How closely two runs end together when a clock ends them.
const CLOCK_MATCH: f64 = 0.02;

/// The whole program's user CPU seconds, which the native run does not know by region.
#[derive(Clone, Copy)]
pub struct Cpu {
    native: f64,
    estimated: f64,
}

impl Cpu {
    pub fn of(native: &Row, traced: &Row) -> Self {
        Self {
            native: user_seconds(native),
            estimated: user_seconds(traced),
        }
    }

    /// The share of the first run's that the second did not use, if it is worth a mention.
    fn shortfall(self) -> Option<f64> {
        noticeable(self.native - self.estimated, self.native)
    }
}

/// How long a row would have taken natively, if a clock ended it in the second run.
#[derive(Clone, Copy)]
pub struct Wall {
    least: f64,
    most: f64,
}

impl Wall {
    /// `paused` is the whole run's wait for translations. A little of it may fall between a first
    /// look at the clock and the region's begin.
    pub fn of_region(seconds: f64, paused: f64) -> Self {
        Self {
            least: seconds,
            most: seconds + paused.min(0.2 * seconds),
        }
    }

    /// Any of `paused` may fall outside the loop that watches the clock, as do the start and the exit.
    pub fn of_program(seconds: f64, paused: f64) -> Self {
        Self {
            least: seconds - paused - NOISE_SECONDS,
            most: seconds,
        }
    }
}

/// A row's seconds in the first run, and what its work in the second would take untraced.
#[derive(Clone, Copy)]
pub struct Times {
    pub native: f64,
    pub estimated: f64,
    /// The estimate, less any wait for a core.
    running: f64,
    /// Of the estimate, relative: how much too long it may be, and how much too short.
    error: f64,
    own_error: f64,
    user: f64,
    whole: Cpu,
}

impl Times {
    pub fn of(native: &Row, traced: &Row, whole: Cpu) -> Option<Self> {
        let own_error = traced.seconds.error().unwrap_or(0.0);
        let error = if traced.distorted {
            1.0
        } else {
            own_error.max(GAP_ERROR)
        };
        let (estimated, user) = (traced.seconds.value()?, user_seconds(traced));
        let threads = traced.threads.unwrap_or(1).max(1);
        let starved = traced.detail.as_ref().map_or(0.0, |it| it.starved_seconds);
        // While one thread waits for the core that rprof has, the others may spin for any length of time.
        let running = match threads > 1 && starved > NEGLIGIBLE * estimated {
            true => 0.0,
            false => user / f64::from(threads),
        };
        Some(Self {
            native: native.seconds.value()?,
            estimated,
            running: estimated.min(running),
            error,
            own_error,
            user,
            whole,
        })
    }

    /// Positive if the first run was the longer.
    fn gap(self) -> f64 {
        let least = self.running * (1.0 - self.error);
        self.native - self.native.min(self.estimated).max(least)
    }

    /// By what share the second run seems to have done less. When it had to share its core with
    /// rprof, only CPU time shows that, and only for a row that holds most of it.
    fn shortfall(self) -> Option<f64> {
        let by_cpu = self
            .whole
            .shortfall()
            .filter(|_| self.user > 0.5 * self.whole.estimated);
        noticeable(self.gap(), self.native)
            .into_iter()
            .chain(by_cpu)
            .reduce(f64::max)
    }

    /// The relative error of the native time, as a time for the second run's work.
    pub fn doubt(self) -> Option<f64> {
        noticeable(-self.gap(), self.native).or(self.shortfall())
    }

    pub fn disagree(self) -> bool {
        const LEAST_OF_WHOLE: f64 = 0.1;
        let (gap, cpu_gap) = (self.gap(), self.whole.native - self.whole.estimated);
        let cpu_tolerance = (TOLERANCE * self.user).max(LEAST_OF_WHOLE * self.whole.native);
        // The gaps may all have fallen in a program's faster phases.
        let is_within_error = gap > 0.0 && gap < self.own_error * self.estimated + NOISE_SECONDS;
        !is_within_error
            && gap.abs() > TOLERANCE * self.native.min(self.estimated) + NOISE_SECONDS
            && cpu_gap * gap.signum() > cpu_tolerance + NOISE_SECONDS
    }

    /// Whether the second run was slowed, and did less in the same time.
    pub fn ended_by_clock(self, wall: Wall) -> bool {
        let slack = CLOCK_MATCH * self.native;
        let slowed = (wall.least - self.running) / self.native;
        (wall.least - slack..=wall.most + slack).contains(&self.native)
            && self
                .shortfall()
                .is_some_and(|shortfall| slowed > 0.5 * shortfall)
            && self.whole.shortfall().is_some()
    }
}

fn user_seconds(row: &Row) -> f64 {
    row.cpu_seconds.unwrap_or(0.0) - row.system_seconds.unwrap_or(0.0)
}

/// `gap` as a share of `whole`.
fn noticeable(gap: f64, whole: f64) -> Option<f64> {
    (gap > NOISE_SECONDS.max(NEGLIGIBLE * whole)).then(|| gap / whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(seconds: f64, cpu_seconds: f64) -> Row {
        Row {
            seconds: crate::profile::Figure::from(Some(seconds)).with_error(0.25),
            cpu_seconds: Some(cpu_seconds),
            ..Row::default()
        }
    }

    /// A whole program. Each run is its seconds and its CPU seconds, the second's as estimated.
    fn times(first: (f64, f64), second: (f64, f64)) -> Times {
        let [first, second] = [first, second].map(|(seconds, cpu)| row(seconds, cpu));
        Times::of(&first, &second, Cpu::of(&first, &second)).unwrap()
    }

    #[test]
    fn a_clock_shows_through_a_slowdown_of_a_tenth() {
        let times = times((10.0, 10.0), (9.0, 9.0));
        assert!(times.ended_by_clock(Wall::of_program(10.01, 0.0)) && !times.disagree());
    }

    #[test]
    fn a_clock_shows_when_rprof_took_half_the_core() {
        assert!(times((10.0, 10.0), (10.0, 5.0)).ended_by_clock(Wall::of_program(10.0, 0.0)));
    }

    #[test]
    fn a_slow_start_hides_no_clock() {
        assert!(times((10.0, 10.0), (8.0, 8.0)).ended_by_clock(Wall::of_program(11.5, 1.5)));
    }

    #[test]
    fn a_slow_start_alone_is_no_clock() {
        assert!(!times((10.0, 10.0), (9.0, 9.0)).ended_by_clock(Wall::of_program(10.5, 1.5)));
    }

    #[test]
    fn a_sleep_is_no_clock_bound_loop() {
        assert!(!times((10.0, 0.1), (10.0, 0.1)).ended_by_clock(Wall::of_program(10.0, 0.0)));
    }

    #[test]
    fn a_first_run_held_up_to_the_seconds_length_has_only_an_error_bar() {
        let times = times((10.0, 5.0), (5.0, 5.0));
        assert!(!times.ended_by_clock(Wall::of_program(10.0, 0.0)) && !times.disagree());
        assert_eq!(times.doubt(), Some(0.5));
    }

    #[test]
    fn a_second_run_that_waited_for_a_core_casts_no_doubt() {
        let times = times((5.0, 5.0), (15.0, 5.5));
        assert!(!times.disagree() && times.doubt().is_none());
    }

    #[test]
    fn threads_that_spin_while_one_waits_for_a_core_do_no_more_work() {
        let disagree = |starved_seconds| {
            let [first, mut second] = [row(1.0, 2.0), row(3.5, 6.0)];
            second.threads = Some(2);
            second.detail.get_or_insert_default().starved_seconds = starved_seconds;
            let times = Times::of(&first, &second, Cpu::of(&first, &second)).unwrap();
            (times.disagree(), times.doubt().is_some())
        };
        assert_eq!([0.0, 1.0].map(disagree), [(true, true), (false, false)]);
    }

    #[test]
    fn less_work_is_no_difference_within_the_error_of_the_estimate() {
        let [first, mut second] = [row(14.0, 14.0), row(10.0, 10.0)];
        let disagree = |second: &Row| {
            Times::of(&first, second, Cpu::of(&first, second))
                .unwrap()
                .disagree()
        };
        assert!(disagree(&second));
        second.seconds.set_error(0.45);
        assert!(!disagree(&second));
    }

    #[test]
    fn less_work_within_the_tolerance_is_an_error_bar() {
        let times = times((10.0, 10.0), (8.0, 8.0));
        assert!(!times.ended_by_clock(Wall::of_program(16.0, 0.0)) && !times.disagree());
        assert_eq!(times.doubt(), Some(0.2));
    }

    #[test]
    fn half_or_twice_the_work_is_a_difference() {
        assert!(times((10.0, 10.0), (5.0, 5.0)).disagree());
        assert!(times((5.0, 5.0), (10.0, 10.0)).disagree());
    }
}
