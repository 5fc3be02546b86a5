//! How much of the time that code took under counting was the counting's. Each kind of event has a
//! price on this machine. The benchmarks `overhead` and `apps` check the result against native runs.

use std::io::{self, Read, Write};
use std::sync::OnceLock;
use std::thread;

use nix::sched::sched_getcpu;
use rprof_probes::{allowed_cpus, confine_to, thread_cpu_time};
use rprof_translator::{Cost, Prices};

/// Any code is slowed by up to this share, by what interrupts and rprof's threads take from the caches.
const DISTURBANCE: f64 = 0.05;
/// A block's copy lies elsewhere than it does, and so is predicted and prefetched otherwise. That gains or
/// loses up to the time of so many of its instructions.
const PLACEMENT: f64 = 0.75;
/// The error of what is taken out, relative to that.
pub const OVERHEAD_ERROR: f64 = 0.3;
/// Counting makes nothing more than six times slower.
pub const MOST_OVERHEAD: f64 = 5.0 / 6.0;

/// The part of `seconds`, in which code of this `cost` ran, that counting added.
pub fn counting_seconds(cost: &Cost, seconds: f64) -> f64 {
    let added = Prices::here().seconds(cost.overhead);
    // A thread that spins is not held up by running slowly.
    let working = 1.0 - cost.spinning as f64 / (cost.instructions as f64).max(1.0);
    (added * working).min(MOST_OVERHEAD * seconds).max(0.0)
}

/// The CPU time in which a thread wakes rprof, goes to sleep and wakes up, as it does at a ptrace stop.
pub fn seconds_per_stop() -> f64 {
    static MEASURED: OnceLock<f64> = OnceLock::new();
    *MEASURED.get_or_init(|| time_round_trip().unwrap_or(0.0))
}

fn time_round_trip() -> io::Result<f64> {
    const TRIES: usize = 31;
    let ((mut questions, mut ask), (mut answers, mut answer)) = (io::pipe()?, io::pipe()?);
    // rprof mostly wakes on another CPU, which costs more.
    let (here, mut others) = (sched_getcpu()? as u32, allowed_cpus().unwrap_or_default());
    others.retain(|&it| it != here);
    thread::Builder::new().spawn(move || {
        let _ = confine_to(&others);
        while questions.read_exact(&mut [0]).is_ok() && answer.write_all(&[0]).is_ok() {}
    })?;
    let mut times = Vec::new();
    for _ in 0..TRIES {
        let began = thread_cpu_time();
        ask.write_all(&[0])?;
        answers.read_exact(&mut [0])?;
        times.push(thread_cpu_time().saturating_sub(began));
    }
    Ok(times.select_nth_unstable(TRIES / 2).1.as_secs_f64())
}

/// The relative error that the time of code of this `cost` would have were every price right.
pub fn unpriced_error(cost: &Cost) -> f64 {
    DISTURBANCE.hypot(PLACEMENT * cost.branches as f64 / (cost.instructions as f64).max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_in_short_blocks_is_less_sure_of_its_time() {
        let percent = |instructions| {
            let cost = Cost {
                branches: 1,
                instructions,
                ..Cost::default()
            };
            (100.0 * unpriced_error(&cost)).round()
        };
        assert_eq!([6, 20, 200].map(percent), [13.0, 6.0, 5.0]);
    }
}
