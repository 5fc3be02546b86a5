//! The clock that rprof and its runtimes share.

/// Counts in ticks: those of the TSC where it is invariant, otherwise nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    uses_tsc: bool,
    origin: (u64, u64),
}

impl Clock {
    pub fn new(uses_tsc: bool) -> Self {
        let mut clock = Self {
            uses_tsc,
            origin: (0, 0),
        };
        clock.origin = clock.both();
        clock
    }

    pub fn uses_tsc(&self) -> bool {
        self.uses_tsc
    }

    pub fn now(&self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.uses_tsc {
            // SAFETY: every x86-64 CPU has the instruction.
            return unsafe { std::arch::x86_64::_rdtsc() };
        }
        monotonic_nanoseconds()
    }

    /// Calibrated against the monotonic clock over this clock's whole life so far.
    pub fn seconds_per_tick(&self) -> f64 {
        let (ticks, nanoseconds) = self.both();
        (nanoseconds - self.origin.1) as f64 * 1e-9
            / ticks.wrapping_sub(self.origin.0).max(1) as f64
    }

    /// Both clocks at one moment. The tightest of a few tries is safe from preemption.
    fn both(&self) -> (u64, u64) {
        let attempt = |_| {
            let before = self.now();
            let nanoseconds = monotonic_nanoseconds();
            let span = self.now().wrapping_sub(before);
            (span, before.wrapping_add(span / 2), nanoseconds)
        };
        let (_, ticks, nanoseconds) = (0..4).map(attempt).min().unwrap_or_default();
        (ticks, nanoseconds)
    }
}

fn monotonic_nanoseconds() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
