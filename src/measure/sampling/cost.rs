//! What sampling adds to a thread's sleep. The kernel stops the thread's timer and starts it again,
//! which in a virtual machine takes microseconds.

use std::io;
use std::sync::OnceLock;
use std::time::Instant;

use perf_event::Builder;
use perf_event::events::Software;

use super::PERIOD;

/// It is 0 where nothing can be sampled.
pub fn seconds_per_sleep() -> f64 {
    static MEASURED: OnceLock<f64> = OnceLock::new();
    *MEASURED.get_or_init(|| measure().unwrap_or(0.0))
}

fn measure() -> io::Result<f64> {
    const TRIES: usize = 15;
    let mut builder = Builder::new().kind(Software::CPU_CLOCK);
    builder.sample_period(PERIOD.as_nanos() as u64);
    let mut clock = builder.build()?;
    let mut times = Vec::new();
    for _ in 0..TRIES {
        let began = Instant::now();
        clock.enable()?;
        clock.disable()?;
        times.push(began.elapsed());
    }
    Ok(times.select_nth_unstable(TRIES / 2).1.as_secs_f64())
}
