//! Reads the roof for a thread count off a machine's measurements.

use crate::Machine;

impl Machine {
    /// The highest GFLOP/s that `threads` threads can reach in `precision`.
    pub fn compute_roof(&self, precision: &str, threads: u32) -> Option<f64> {
        let roofs = self.compute.iter().filter(|r| r.precision == precision);
        roof_at(roofs.map(|r| (r.threads, r.gflops)), threads)
    }

    /// The highest GB/s that `threads` threads can reach at `level`, with any pattern.
    pub fn bandwidth_roof(&self, level: &str, threads: u32) -> Option<f64> {
        let roofs = self.bandwidth.iter().filter(|r| r.level == level);
        roof_at(roofs.map(|r| (r.threads, r.gbytes_per_s)), threads)
    }

    /// The FLOPs a byte at which two roofs meet. For `f64` and `DRAM` it is the machine balance.
    pub fn ridge_point(&self, precision: &str, level: &str, threads: u32) -> Option<f64> {
        let ridge = self.compute_roof(precision, threads)? / self.bandwidth_roof(level, threads)?;
        ridge.is_finite().then_some(ridge)
    }
}

/// The lowest figure for `threads` that cannot understate, given `(threads, figure)` pairs.
///
/// Between two measured counts a straight line would understate a bandwidth that saturates early,
/// so the figure grows in proportion from the count below until it meets the count above.
pub fn roof_at(measured: impl IntoIterator<Item = (u32, f64)>, threads: u32) -> Option<f64> {
    let threads = threads.max(1);
    let usable = |&(count, figure): &(u32, f64)| count > 0 && figure.is_finite() && figure > 0.0;
    let measured: Vec<_> = measured.into_iter().filter(usable).collect();
    // More threads can always do what fewer did, even where noise made them measure lower.
    let best_up_to = |limit: u32| {
        let figures = measured.iter().filter(|m| m.0 <= limit).map(|m| m.1);
        (limit, figures.fold(0.0, f64::max))
    };
    let counts = || measured.iter().map(|m| m.0);
    let below = counts().filter(|&count| count <= threads).max();
    let above = counts().filter(|&count| count >= threads).min();
    match (below.map(best_up_to), above.map(best_up_to)) {
        (Some((count, low)), Some((_, high))) => {
            Some(high.min(low * (f64::from(threads) / f64::from(count))))
        }
        (only, None) | (None, only) => only.map(|(_, figure)| figure),
    }
}

#[cfg(test)]
mod tests {
    use super::roof_at;

    const DRAM: [(u32, f64); 4] = [(1, 8.0), (1, 10.0), (2, 19.0), (8, 60.0)];

    #[test]
    fn a_measured_count_gives_its_best_figure() {
        assert_eq!(roof_at(DRAM, 1), Some(10.0));
        assert_eq!(roof_at(DRAM, 8), Some(60.0));
    }

    #[test]
    fn between_counts_the_roof_grows_in_proportion_until_it_saturates() {
        assert_eq!(roof_at(DRAM, 4), Some(38.0));
        assert_eq!(roof_at(DRAM, 7), Some(60.0));
    }

    #[test]
    fn outside_the_measured_counts_the_nearest_holds() {
        assert_eq!(roof_at(DRAM, 64), Some(60.0));
        assert_eq!(roof_at([(4, 73.6)], 1), Some(73.6));
    }

    #[test]
    fn more_threads_never_lower_the_roof() {
        assert_eq!(roof_at([(1, 10.0), (2, 9.0)], 2), Some(10.0));
    }

    #[test]
    fn nonsense_from_a_file_gives_no_roof() {
        assert_eq!(roof_at([(0, 1.0), (1, f64::NAN), (1, -2.0)], 1), None);
    }
}
