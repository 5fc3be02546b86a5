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
pub struct Locality {
    pub spacing: Spacing,
    /// The bytes used of each line.
    pub used: u8,
}

impl Locality {
    pub(super) const WHOLE_LINES: Self = Self {
        spacing: Spacing::Dense,
        used: LINE_BYTES as u8,
    };

    /// Each step accesses `used` of the `bytes` that it spans.
    pub(super) fn of_stride(stride: u64, bytes: u64, used: u64) -> Self {
        let (spacing, reach) = match stride < bytes + LINE_BYTES {
            true => (Spacing::Dense, stride.max(used)),
            false => (Spacing::Strided, bytes.next_multiple_of(LINE_BYTES)),
        };
        Self {
            spacing,
            used: (LINE_BYTES * used / reach.max(1)) as u8,
        }
    }
}

/// What bursts have shown of each site.
#[derive(Default)]
pub(super) struct Localities {
    by_site: Vec<Locality>,
    /// The thread and number of the last burst to learn from, and how many more accesses to take.
    source: Option<(u32, u32)>,
    wanted: usize,
    is_learning: bool,
    /// The present burst's sites and addresses, and the bytes that it has used of each line.
    burst: Vec<(u32, u64)>,
    lines: FxHashMap<u64, u64>,
}

impl Localities {
    #[inline]
    pub fn of(&self, site: u32) -> Locality {
        self.by_site.get(site as usize).copied().unwrap_or_default()
    }

    /// Learns from the first accesses of this burst, if there is one.
    pub fn begin(&mut self, source: Option<(u32, u32)>) {
        const ACCESSES: usize = 4096;
        if source.is_some() && source != self.source {
            (self.source, self.wanted) = (source, ACCESSES);
        }
        self.is_learning = source.is_some();
    }

    #[inline]
    pub fn is_learning(&self) -> bool {
        self.is_learning && self.wanted > 0
    }

    /// An access without a `site` only uses its part of the line.
    #[inline]
    pub fn add(&mut self, site: Option<u32>, address: u64, bytes: u32) {
        if self.is_learning() {
            self.wanted -= 1;
            let mask = u64::MAX >> (LINE_BYTES - u64::from(bytes).clamp(1, LINE_BYTES));
            *self.lines.entry(address / LINE_BYTES).or_default() |= mask << (address % LINE_BYTES);
            self.burst.extend(site.map(|site| (site, address)));
        }
    }

    /// Ends the burst, and visits its sites, each with its stride if it skips lines at a fixed one.
    pub fn learn(&mut self, mut visit: impl FnMut(u32, Locality, Option<u64>)) {
        const FEWEST_ACCESSES: usize = 8;
        if self.burst.is_empty() {
            return;
        }
        self.burst.sort_by_key(|&(site, _)| site);
        let sites = self.burst.chunk_by(|a, b| a.0 == b.0);
        for accesses in sites.filter(|accesses| accesses.len() >= FEWEST_ACCESSES) {
            let site = accesses[0].0;
            let (locality, stride) = judge(accesses, &self.lines);
            let known = self.by_site.len().max(site as usize + 1);
            self.by_site.resize(known, Locality::default());
            self.by_site[site as usize] = locality;
            visit(site, locality, stride);
        }
        self.burst.clear();
        self.lines.clear();
    }
}

fn judge(accesses: &[(u32, u64)], lines: &FxHashMap<u64, u64>) -> (Locality, Option<u64>) {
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
    (Locality { spacing, used }, stride)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learnt(sites: u32, address: impl Fn(u64) -> u64) -> (Spacing, u8, Option<u64>) {
        let (mut localities, mut stride) = (Localities::default(), None);
        localities.begin(Some((0, 0)));
        for access in 0..512 {
            localities.add(Some(access as u32 % sites), address(access), 8);
        }
        localities.learn(|_, _, found| stride = found);
        (localities.of(0).spacing, localities.of(0).used, stride)
    }

    #[test]
    fn the_gaps_between_fields_are_unused_and_those_in_a_stencil_are_not() {
        let used = |stride| Locality::of_stride(stride, 56, 16).used;
        assert_eq!([128, 64, 8].map(used), [16, 16, 64]);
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
        let of = |stride| Locality::of_stride(stride, 8, 8);
        assert_eq!([0, 8, 32, 800].map(|it| of(it).used), [64, 64, 16, 8]);
        assert_eq!(of(800).spacing, Spacing::Strided);
    }
}
