//! What counters cost a program without markers.
//!
//! A shared host moves a run's time by far more than the target. So runs are short and come in
//! pairs, one native and one measured, in alternating order, and the median of the pairs counts.

use std::thread;

use anyhow::Result;

use crate::support::median_interval;
use crate::support::runner::{Runner, Timed};

const TARGET: f64 = 1.02;
/// About 50 ms of them.
const LINKS: &str = "40000000";

pub struct Pairs<'a> {
    pub runner: &'a Runner,
    /// Runs a command under counters.
    pub measured: &'a dyn Fn(&[&str]) -> Result<Timed>,
    pub count: usize,
}

impl Pairs<'_> {
    /// Returns whether the whole of each confidence interval meets the target.
    pub fn report(&self, steady: &str) -> Result<bool> {
        let [low, whole, high] = self
            .compare(&[steady, "chain", "0", "1"], |native, measured| {
                Ok(1e3 * (measured.seconds - native.seconds))
            })?;
        println!(
            "| Counters: starting and reporting, once | | {whole:.0} ms ({low:.0} to {high:.0}) |"
        );

        let mut is_met = true;
        // With every CPU busy, rprof's own work takes the program's time.
        for threads in [1, thread::available_parallelism()?.get()] {
            let own_time = |run: &Timed| run.stdout.trim().parse::<f64>();
            let command = [steady, "chain", LINKS, &threads.to_string()];
            let [low, ratio, high] = self.compare(&command, |native, measured| {
                Ok(own_time(measured)? / own_time(native)?)
            })?;
            println!(
                "| Counters: running time over native, threads: {threads} | {TARGET} | {ratio:.4} ({low:.4} to {high:.4}) |"
            );
            is_met &= high <= TARGET;
        }
        Ok(is_met)
    }

    /// `figure` takes the native run, and then the measured one.
    fn compare(
        &self,
        command: &[&str],
        figure: impl Fn(&Timed, &Timed) -> Result<f64>,
    ) -> Result<[f64; 3]> {
        let pair = |index: usize| {
            let early = index.is_multiple_of(2).then(|| self.runner.native(command));
            let measured = (self.measured)(command)?;
            figure(
                &early.unwrap_or_else(|| self.runner.native(command))?,
                &measured,
            )
        };
        let figures: Result<Vec<_>> = (0..self.count).map(pair).collect();
        Ok(median_interval(figures?))
    }
}
