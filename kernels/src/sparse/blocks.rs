//! Cuts a matrix into blocks of rows, and finds the cuts that are predicted to be fastest.

use std::ops::Range;

use super::Matrix;

/// Blocks are made of so many strips, so a cut misses its best place by 2% of the work at most.
pub const STRIPS: usize = 32;
/// A split must be predicted to be so many times as fast as one format, since predictions err.
pub const LEAST_GAIN: f64 = 1.05;
/// Each block must save this share of the time, or strips would change format on a whim of a model.
pub const LEAST_SAVING: f64 = 0.02;

/// `rows` in `parts` of about equal work, cut at multiples of `granule`. Some may be empty.
pub fn share(
    matrix: &Matrix,
    rows: Range<usize>,
    parts: usize,
    granule: usize,
) -> Vec<Range<usize>> {
    let work_before = |row: usize| matrix.span(rows.start..row).len() + row - rows.start;
    let cuts: Vec<_> = rows.clone().step_by(granule).collect();
    let cut = |part| {
        let share = work_before(rows.end) * part / parts;
        let after = cuts.partition_point(|&row| work_before(row) < share);
        cuts.get(after).copied().unwrap_or(rows.end)
    };
    (0..parts).map(|at| cut(at)..cut(at + 1)).collect()
}

/// As [`share`], but a strip is empty only if it is the one strip of no rows.
pub fn strips(
    matrix: &Matrix,
    rows: Range<usize>,
    most: usize,
    granule: usize,
) -> Vec<Range<usize>> {
    let mut strips = share(matrix, rows.clone(), most, granule);
    strips.retain(|rows| !rows.is_empty());
    strips.resize(strips.len().max(1), rows);
    strips
}

/// The runs that cover `0..strips` in the least time, by dynamic programming.
pub fn fastest_runs(strips: usize, seconds: impl Fn(Range<usize>) -> f64) -> Vec<Range<usize>> {
    // For each end, the least time up to it and the start of the last run.
    let mut best = vec![(0.0, 0)];
    for end in 1..=strips {
        let choices = (0..end).map(|start| (best[start].0 + seconds(start..end), start));
        best.extend(choices.min_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0)));
    }
    let (mut runs, mut end) = (Vec::new(), strips);
    while end > 0 {
        runs.insert(0, best[end].1..end);
        end = best[end].1;
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_made_only_where_it_pays() {
        // As in ELL: every strip of a run takes as long as its longest.
        let lengths = [1.0, 1.0, 2.0, 9.0, 8.0, 1.0, 1.0];
        let runs = |start_cost: f64| {
            let longest = |run: Range<usize>| lengths[run].iter().copied().fold(0.0, f64::max);
            fastest_runs(7, |run| start_cost + run.len() as f64 * longest(run))
        };
        assert_eq!(runs(0.5), [0..2, 2..3, 3..4, 4..5, 5..7]);
        assert_eq!(runs(3.0), [0..3, 3..5, 5..7]);
        assert_eq!(runs(30.0).len(), 1);
    }
}
