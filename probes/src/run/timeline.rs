//! A team's rate from each worker's record of progress.
//!
//! Rates are taken over spans of time that all workers share. Adding up each worker's own best
//! would count a shared cache or memory bus once for every worker that had it to itself.

use std::time::{Duration, Instant};

/// Iterations finished by each of a rising series of instants.
pub type Timeline = Vec<(Instant, u64)>;

/// Iterations a second of all workers together, in the best of `windows` spans from `start`.
pub fn best_rate(timelines: &[Timeline], start: Instant, window: Duration, windows: u32) -> f64 {
    let done = |edge: u32| -> f64 {
        let time = start + window * edge;
        timelines.iter().map(|t| done_by(t, time)).sum()
    };
    let most = (0..windows).map(|index| done(index + 1) - done(index));
    most.fold(0.0, f64::max) / window.as_secs_f64()
}

fn done_by(timeline: &Timeline, time: Instant) -> f64 {
    let (earlier, later) = timeline.split_at(timeline.partition_point(|mark| mark.0 <= time));
    match (earlier.last(), later.first()) {
        (Some(&(from, before)), Some(&(to, after))) => {
            before as f64 + (after - before) as f64 * (time - from).div_duration_f64(to - from)
        }
        (only, None) | (None, only) => only.map_or(0.0, |mark| mark.1 as f64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(workers: &[&[(u64, u64)]]) -> f64 {
        let start = Instant::now();
        let mark = |&(seconds, done): &(u64, u64)| (start + Duration::from_secs(seconds), done);
        let timelines: Vec<Timeline> = workers
            .iter()
            .map(|marks| marks.iter().map(mark).collect())
            .collect();
        best_rate(&timelines, start, Duration::from_secs(1), 2)
    }

    #[test]
    fn workers_that_run_together_add_up() {
        assert_eq!(rate(&[&[(0, 0), (4, 40)], &[(0, 5), (2, 15)]]), 15.0);
    }

    #[test]
    fn workers_that_take_turns_do_not() {
        let (first, second) = ([(0, 0), (1, 10), (2, 10)], [(0, 0), (1, 0), (2, 10)]);
        assert_eq!(rate(&[&first, &second]), 10.0);
    }
}
