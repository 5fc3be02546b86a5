//! Finds single accesses that keep to a few cache sets, as a walk down a column does.
//!
//! The sample alone cannot tell such a site from one that reads the same line again and again. So
//! threads record every access now and then, in a burst.

use rustc_hash::FxHashMap;

use super::Strided;
use super::sample::{L1_WAYS, LINE_BYTES, SAMPLING_FACTOR};
use crate::Labels;

#[derive(Default)]
pub struct Leaning {
    /// The sites and first lines of the present burst, and whether the access reached into another.
    burst: Vec<(u32, u64, bool)>,
    /// By site, since the last report, and the sites that have any.
    touches: Vec<u32>,
    touched: Vec<u32>,
    leaning: FxHashMap<u32, Strided>,
    /// The touches of sites that may yet turn out to lean.
    unreported: FxHashMap<u32, FxHashMap<Labels, u64>>,
}

impl Leaning {
    pub fn add_to_burst(&mut self, site: u32, address: u64, bytes: u32) {
        let straddles = address % LINE_BYTES + u64::from(bytes) > LINE_BYTES;
        self.burst.push((site, address / LINE_BYTES, straddles));
    }

    #[inline]
    pub fn add_touch(&mut self, site: u32) {
        if site as usize >= self.touches.len() {
            self.touches.resize(site as usize + 1, 0);
        }
        if self.touches[site as usize] == 0 {
            self.touched.push(site);
        }
        self.touches[site as usize] += 1;
    }

    /// Visits leaning sites with the touches not yet reported: those since the last report, which
    /// were under `labels`, and all that a site made before it was found to lean.
    pub fn report(&mut self, labels: Labels, mut visit: impl FnMut(Labels, u32, Strided, u64)) {
        self.burst.sort_unstable();
        for accesses in self.burst.chunk_by(|a, b| a.0 == b.0) {
            let site = accesses[0].0;
            let lines = accesses.chunk_by(|a, b| a.1 == b.1).map(|same| same[0].1);
            if self.leaning.contains_key(&site) || !leans(lines) {
                continue;
            }
            let straddling = accesses.iter().filter(|access| access.2).count();
            let lines_each = 1.0 + straddling as f64 / accesses.len() as f64;
            let of = Strided::Site { site, lines_each };
            self.leaning.insert(site, of);
            let earlier = self.unreported.remove(&site).unwrap_or_default();
            for (labels, touches) in earlier.into_iter().chain([(labels, 0)]) {
                visit(labels, site, of, touches);
            }
        }
        self.burst.clear();
        for site in self.touched.drain(..) {
            let touches = std::mem::take(&mut self.touches[site as usize]).into();
            if let Some(&of) = self.leaning.get(&site) {
                visit(labels, site, of, touches);
            } else {
                let by_labels = self.unreported.entry(site).or_default();
                *by_labels.entry(labels).or_default() += touches;
            }
        }
    }
}

/// Whether distinct lines overflow their sets while leaving others empty: half of them, or any where
/// the lines are too many for that to be chance.
fn leans(lines: impl Iterator<Item = u64>) -> bool {
    const MANY_IN_A_SET: usize = 12;
    let mut by_set = [0; SAMPLING_FACTOR as usize];
    lines.for_each(|line| by_set[(line % SAMPLING_FACTOR) as usize] += 1);
    let empty = by_set.iter().filter(|&&lines| lines == 0).count();
    let are_many = by_set.iter().sum::<usize>() >= MANY_IN_A_SET * (by_set.len() - empty);
    let overflows = by_set.iter().any(|&lines| lines > L1_WAYS);
    overflows && (2 * empty >= by_set.len() || (empty > 0 && are_many))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn touches_from_before_a_site_was_found_to_lean_keep_their_labels() {
        let (mut leaning, mut reports) = (Leaning::default(), Vec::new());
        let [first, second] = [1, 2].map(Labels::unpack);
        leaning.add_touch(7);
        leaning.report(first, |_, _, _, _| panic!("no burst has shown it"));
        (0..100).for_each(|row| leaning.add_to_burst(7, row * 4096, 8));
        leaning.report(second, |labels, site, _, n| reports.push((labels, site, n)));
        assert_eq!(reports, [(first, 7, 1), (second, 7, 0)]);
    }

    #[test]
    fn an_access_that_straddles_touches_two_lines() {
        let (mut leaning, mut found) = (Leaning::default(), Vec::new());
        (0..100).for_each(|row| leaning.add_to_burst(7, row * 4096 + 8, 64));
        leaning.report(Labels::unpack(1), |_, _, of, _| found.push(of));
        let (site, lines_each) = (7, 2.0);
        assert_eq!(found, [Strided::Site { site, lines_each }]);
    }

    #[test]
    fn columns_lean_and_rows_and_scalars_do_not() {
        assert!(leans((0..100).map(|row| row * 64)));
        assert!(leans((0..400).map(|row| row * 2)));
        assert!(leans((0..1000).filter(|line| line % 32 < 30)));
        assert!(!leans(0..1000));
        assert!(!leans([7, 71, 135].into_iter()));
    }
}
