//! Counts how well the sample stands for short runs of lines, such as the rows of a panel.
//!
//! A run that is shorter than the sample's period holds a sampled line or not. If runs start a
//! power of two apart, they all do the same.

use std::ops::Range;

use super::sample::{self, L1_WAYS, LINE_BYTES, SAMPLING_FACTOR};

/// In lines. The sample of a longer run is right to within 6%.
const LONGEST: u64 = 16 * SAMPLING_FACTOR;
/// Runs of another order of length are likely other data, so each order has its own tally.
const ORDERS: usize = LONGEST.ilog2() as usize + 1;
const L1_SETS: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Of the lines that were not touched just before: all, and those in the sample.
    pub lines: u64,
    pub sampled: u64,
    /// The sampled lines that were. They cause no traffic, wherever they lie.
    pub repeated: u64,
    /// Of `sampled`, first lines that a single access had touched. That shows only in the sample,
    /// so they must count when judging whether it is fair.
    pub begun: u64,
}

#[derive(Clone, Default)]
struct Stream {
    latest: Range<u64>,
    tallies: [Tally; ORDERS],
}

#[derive(Clone, Default)]
struct Site {
    streams: Vec<Stream>,
    is_touched: bool,
}

pub struct Pieces {
    /// The first lines of recent runs, as an L1 would keep them.
    recent: [[u64; L1_WAYS]; L1_SETS],
    /// The latest sampled lines of single accesses. The block before a loop may hold its first
    /// iteration, and then has the miss of its first line.
    singles: [u64; L1_WAYS],
    sites: Vec<Site>,
    /// The sites that have something to report.
    touched: Vec<usize>,
}

impl Default for Pieces {
    fn default() -> Self {
        Self {
            recent: [[u64::MAX; _]; _],
            singles: [u64::MAX; _],
            sites: Vec::new(),
            touched: Vec::new(),
        }
    }
}

impl Pieces {
    /// `runs` are made side by side. Each has its stream's number, its start and its bytes.
    pub fn add(&mut self, site: usize, runs: impl Iterator<Item = (usize, (u64, u64))> + Clone) {
        let runs = runs.filter_map(|(stream, (start, len))| {
            let first = start / LINE_BYTES;
            let lines = (start % LINE_BYTES)
                .saturating_add(len)
                .div_ceil(LINE_BYTES);
            (len > 0 && lines <= LONGEST).then_some((stream, first..first + lines))
        });
        for (stream, run) in runs.clone() {
            let is_recent = self.set(run.start).contains(&run.start);
            let is_begun = self.singles.contains(&run.start);
            self.stream(site, stream).add(run, is_recent, is_begun);
        }
        // Only now, so that streams over the same data all count.
        for (_, run) in runs {
            remember(self.set(run.start), run.start);
        }
    }

    #[inline]
    pub fn add_single(&mut self, line: u64) {
        remember(&mut self.singles, line);
    }

    /// Visits each site's tallies since the last report, which are numbered within the site.
    pub fn report(&mut self, mut visit: impl FnMut(usize, usize, Tally)) {
        for index in self.touched.drain(..) {
            let site = &mut self.sites[index];
            site.is_touched = false;
            let tallies = site.streams.iter_mut().flat_map(|it| &mut it.tallies);
            for (number, tally) in tallies.enumerate() {
                if *tally != Tally::default() {
                    visit(index, number, std::mem::take(tally));
                }
            }
        }
    }

    fn set(&mut self, line: u64) -> &mut [u64; L1_WAYS] {
        &mut self.recent[line as usize % L1_SETS]
    }

    fn stream(&mut self, index: usize, stream: usize) -> &mut Stream {
        if index >= self.sites.len() {
            self.sites.resize_with(index + 1, Site::default);
        }
        let site = &mut self.sites[index];
        if !std::mem::replace(&mut site.is_touched, true) {
            self.touched.push(index);
        }
        if stream >= site.streams.len() {
            site.streams.resize_with(stream + 1, Stream::default);
        }
        &mut site.streams[stream]
    }
}

#[inline]
fn remember(lines: &mut [u64; L1_WAYS], line: u64) {
    if !lines.contains(&line) {
        lines.copy_within(..L1_WAYS - 1, 1);
        lines[0] = line;
    }
}

impl Stream {
    fn add(&mut self, run: Range<u64>, is_recent: bool, is_begun: bool) {
        let mut new = run.clone();
        if self.latest.contains(&run.start) {
            new.start = self.latest.end.min(run.end);
        } else if self.latest.contains(&(run.end - 1)) {
            new.end = self.latest.start;
        } else if is_recent {
            new.end = new.start;
        }
        let tally = &mut self.tallies[(run.end - run.start).ilog2() as usize];
        let sampled = sample::count(&new);
        tally.lines += new.end - new.start;
        tally.sampled += sampled;
        tally.repeated += sample::count(&run) - sampled;
        tally.begun += u64::from(is_begun && new.contains(&run.start));
        if !new.is_empty() {
            self.latest = run;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The runs are in lines, at the start of each of 100 rows of 64 lines. Line 21 is sampled.
    fn total(runs: &[Range<u64>]) -> [u64; 3] {
        let (mut pieces, mut total) = (Pieces::default(), [0; 3]);
        for (row, run) in (0..100).flat_map(|row| runs.iter().map(move |run| (row, run))) {
            let span = (64 * (64 * row + run.start), 64 * (run.end - run.start));
            pieces.add(3, [(0, span)].into_iter());
        }
        pieces.report(|_, _, it| {
            total = [
                total[0] + it.lines,
                total[1] + it.sampled,
                total[2] + it.repeated,
            ];
        });
        pieces.report(|_, _, _| panic!("all was reported"));
        total
    }

    #[test]
    fn overlapping_runs_count_each_line_once() {
        assert_eq!(total(&[0..4, 0..4]), [400, 0, 0]);
        assert_eq!(total(&[20..28, 21..28, 22..28]), [800, 100, 100]);
        assert_eq!(total(&[19..22, 20..23, 21..24]), [500, 100, 200]);
        assert_eq!(total(&[21..24, 20..23, 19..22]), [500, 100, 200]);
        assert_eq!(total(&[20..24, 0..2, 20..24]), [600, 100, 100]);
    }

    #[test]
    fn empty_and_huge_runs_are_left_out() {
        let mut pieces = Pieces::default();
        pieces.add(0, [(0, (64, 0)), (1, (u64::MAX, u64::MAX))].into_iter());
        pieces.report(|_, _, tally| panic!("{tally:?}"));
    }
}
