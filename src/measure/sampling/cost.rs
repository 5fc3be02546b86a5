//! What sampling costs a thread. In a virtual machine, anything to do with a timer takes microseconds.

use std::io;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use perf_event::events::Software;
use perf_event::{Builder, Counter};

use super::{PERIOD, SHORTEST_PERIOD};

const TRIES: usize = 15;

/// The kernel stops the thread's timer and starts it again. It is 0 where nothing can be sampled.
pub fn seconds_per_sleep() -> f64 {
    static MEASURED: OnceLock<f64> = OnceLock::new();
    *MEASURED.get_or_init(|| time_sleep().unwrap_or(0.0))
}

pub fn time_per_sample() -> Duration {
    static MEASURED: OnceLock<Duration> = OnceLock::new();
    *MEASURED.get_or_init(|| time_sample().unwrap_or_default())
}

fn clock(period: Duration) -> io::Result<Counter> {
    let mut builder = Builder::new().kind(Software::CPU_CLOCK);
    builder.sample_period(period.as_nanos() as u64);
    builder.build()
}

/// The interrupts are the longest gaps between readings of the time.
fn time_sample() -> io::Result<Duration> {
    let mut clock = clock(SHORTEST_PERIOD)?;
    clock.enable()?;
    let mut last = Instant::now();
    let mut longest = [(); TRIES].map(|()| {
        let (end, mut longest) = (last + SHORTEST_PERIOD, Duration::ZERO);
        while last < end {
            let now = Instant::now();
            longest = longest.max(now - std::mem::replace(&mut last, now));
        }
        longest
    });
    Ok(*longest.select_nth_unstable(TRIES / 2).1)
}

fn time_sleep() -> io::Result<f64> {
    let mut clock = clock(PERIOD)?;
    let mut times = Vec::new();
    for _ in 0..TRIES {
        let began = Instant::now();
        clock.enable()?;
        clock.disable()?;
        times.push(began.elapsed());
    }
    Ok(times.select_nth_unstable(TRIES / 2).1.as_secs_f64())
}
