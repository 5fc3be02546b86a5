//! Counts how well the sample stands for short runs of lines, such as the rows of a panel.
//!
//! A run that is shorter than the sample's period holds a sampled line or not. If runs start a
//! power of two apart, they all do the same.

use super::sample::{self, L1_WAYS, LINE_BYTES, PERIOD};
use super::walk::Walk;

/// The sample of a longer run is right to within 6%.
const LONGEST: u64 = 16 * PERIOD;
const L1_SETS: usize = 64;

pub struct Pieces {
    /// The first lines of recent runs, as an L1 would keep them. A run that comes back this soon
    /// causes no traffic, wherever it lies.
    recent: [[u64; L1_WAYS]; L1_SETS],
    /// By site and stream, since the last report: the lines, and how many of them were sampled.
    tallies: Vec<Vec<(u64, u64)>>,
    /// The sites that have any.
    touched: Vec<usize>,
}

impl Default for Pieces {
    fn default() -> Self {
        Self {
            recent: [[u64::MAX; _]; _],
            tallies: Vec::new(),
            touched: Vec::new(),
        }
    }
}

impl Pieces {
    /// `walks` has one for each of the site's streams.
    pub fn add(&mut self, site: usize, walks: &[Walk], iterations: u64) {
        let mut is_new = false;
        for (stream, walk) in walks.iter().enumerate().filter(|it| it.1.dense) {
            let (start, len) = walk.span(iterations);
            let first = walk.address / LINE_BYTES;
            if len > LONGEST || self.set(first).contains(&first) {
                continue;
            }
            let tally = self.tally(site, stream);
            tally.0 += (start % LINE_BYTES + len).div_ceil(LINE_BYTES);
            tally.1 += sample::lines(start, len).count() as u64;
            is_new = true;
        }
        // Only now, so that streams over the same data all count.
        for walk in walks.iter().filter(|walk| is_new && walk.dense) {
            let first = walk.address / LINE_BYTES;
            let set = self.set(first);
            if !set.contains(&first) {
                set.copy_within(..L1_WAYS - 1, 1);
                set[0] = first;
            }
        }
    }

    /// Visits each site and stream with its lines and sampled lines since the last report.
    pub fn report(&mut self, mut visit: impl FnMut(usize, usize, (u64, u64))) {
        for site in self.touched.drain(..) {
            for (stream, tally) in self.tallies[site].drain(..).enumerate() {
                visit(site, stream, tally);
            }
        }
    }

    fn set(&mut self, line: u64) -> &mut [u64; L1_WAYS] {
        &mut self.recent[line as usize % L1_SETS]
    }

    fn tally(&mut self, site: usize, stream: usize) -> &mut (u64, u64) {
        if site >= self.tallies.len() {
            self.tallies.resize(site + 1, Vec::new());
        }
        let streams = &mut self.tallies[site];
        if streams.is_empty() {
            self.touched.push(site);
        }
        if stream >= streams.len() {
            streams.resize(stream + 1, (0, 0));
        }
        &mut streams[stream]
    }
}
