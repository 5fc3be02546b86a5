//! How an access moves through memory, and how much of each line that it fetches is used.
//!
//! An affine loop's strides are known. For other accesses, the bursts tell.

use rustc_hash::FxHashMap;

use super::sample::LINE_BYTES;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spacing {
    /// No burst has shown the access yet.
    #[default]
    Unknown,
    /// It skips no line.
    Dense,
    Strided,
    Scattered,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gait {
    pub spacing: Spacing,
    /// The bytes used of each line.
    pub used: u8,
}

impl Gait {
    pub(super) const WHOLE_LINES: Self = Self {
        spacing: Spacing::Dense,
        used: LINE_BYTES as u8,
    };

    pub(super) fn of_stride(stride: u64, bytes: u64) -> Self {
        let (spacing, reach) = match stride < bytes + LINE_BYTES {
            true => (Spacing::Dense, stride.max(bytes)),
            false => (Spacing::Strided, bytes.next_multiple_of(LINE_BYTES)),
        };
        Self {
            spacing,
            used: (LINE_BYTES * bytes / reach.max(1)) as u8,
        }
    }
}

/// What bursts have shown of each site.
#[derive(Default)]
pub(super) struct Gaits {
    by_site: Vec<Gait>,
    /// The present burst's sites and addresses, and the bytes that it has used of each line.
    burst: Vec<(u32, u64)>,
    lines: FxHashMap<u64, u64>,
}

impl Gaits {
    #[inline]
    pub fn of(&self, site: usize) -> Gait {
        self.by_site.get(site).copied().unwrap_or_default()
    }

    pub fn add_to_burst(&mut self, site: u32, address: u64, bytes: u32) {
        let mask = u64::MAX >> (LINE_BYTES - u64::from(bytes).clamp(1, LINE_BYTES));
        *self.lines.entry(address / LINE_BYTES).or_default() |= mask << (address % LINE_BYTES);
        self.burst.push((site, address));
    }

    /// Ends the burst, and visits the sites that skip lines at a fixed stride.
    pub fn learn(&mut self, mut visit: impl FnMut(u32, u64)) {
        const FEWEST_ACCESSES: usize = 8;
        self.burst.sort_by_key(|&(site, _)| site);
        let sites = self.burst.chunk_by(|a, b| a.0 == b.0);
        for accesses in sites.filter(|accesses| accesses.len() >= FEWEST_ACCESSES) {
            let site = accesses[0].0;
            let (gait, stride) = judge(accesses, &self.lines);
            let known = self.by_site.len().max(site as usize + 1);
            self.by_site.resize(known, Gait::default());
            self.by_site[site as usize] = gait;
            stride.into_iter().for_each(|stride| visit(site, stride));
        }
        self.burst.clear();
        self.lines.clear();
    }
}

fn judge(accesses: &[(u32, u64)], lines: &FxHashMap<u64, u64>) -> (Gait, Option<u64>) {
    let (mut used, mut beside_others) = (0, 0);
    for line in accesses.iter().map(|&(_, address)| address / LINE_BYTES) {
        used += lines
            .get(&line)
            .map_or(0, |mask| mask.count_ones() as usize);
        let neighbours = [line.wrapping_sub(1), line + 1];
        beside_others += usize::from(neighbours.iter().any(|line| lines.contains_key(line)));
    }
    let mut steps: Vec<_> = accesses
        .windows(2)
        .map(|w| w[1].1.abs_diff(w[0].1))
        .collect();
    steps.sort_unstable();
    let usual = steps[steps.len() / 2];
    let is_regular = 2 * steps.iter().filter(|&&step| step == usual).count() > steps.len();
    let spacing = if 2 * beside_others > accesses.len() || usual <= LINE_BYTES {
        Spacing::Dense
    } else if is_regular {
        Spacing::Strided
    } else {
        Spacing::Scattered
    };
    let used = (used / accesses.len()) as u8;
    let stride = (spacing == Spacing::Strided).then_some(usual);
    (Gait { spacing, used }, stride)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learnt(sites: u32, address: impl Fn(u64) -> u64) -> (Spacing, u8, Option<u64>) {
        let (mut gaits, mut stride) = (Gaits::default(), None);
        for access in 0..512 {
            gaits.add_to_burst(access as u32 % sites, address(access), 8);
        }
        gaits.learn(|_, found| stride = Some(found));
        (gaits.of(0).spacing, gaits.of(0).used, stride)
    }

    #[test]
    fn bursts_tell_rows_fields_columns_and_gathers_apart() {
        assert_eq!(learnt(1, |n| 8 * n), (Spacing::Dense, 64, None));
        assert_eq!(learnt(1, |n| 32 * n), (Spacing::Dense, 16, None));
        assert_eq!(learnt(1, |n| 800 * n), (Spacing::Strided, 8, Some(800)));
        assert_eq!(learnt(1, |n| 512 * n * n), (Spacing::Scattered, 8, None));
    }

    #[test]
    fn an_unrolled_row_is_dense_although_each_site_skips_lines() {
        assert_eq!(learnt(32, |n| 8 * n), (Spacing::Dense, 64, None));
    }

    #[test]
    fn a_known_stride_gives_the_same_answers() {
        let of = |stride| Gait::of_stride(stride, 8);
        assert_eq!([0, 8, 32, 800].map(|it| of(it).used), [64, 64, 16, 8]);
        assert_eq!(of(800).spacing, Spacing::Strided);
    }
}
