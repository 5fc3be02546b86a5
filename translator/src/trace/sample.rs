//! Which cache lines are followed through the caches beyond L1.
//!
//! A line is sampled if `(hash(page) + line in page) mod N` is 0. Every page has the same number of
//! sampled lines, and every offset in a page is sampled in one page of N. So no layout of data is
//! favoured: neither a row, nor a column, nor a field of a large structure.
//!
//! The hash is a multiplication, which spreads pages at any usual distance evenly. Rotating the
//! page below the offset lets the same multiplication add the line's number too.

pub const LINE_BYTES: u64 = 64;
pub const PAGE_BYTES: u64 = 4096;
pub const PAGE_BITS: u32 = PAGE_BYTES.ilog2();
const PAGE_LINES: u64 = PAGE_BYTES / LINE_BYTES;
/// Over 2^32, this has small terms in its continued fraction, as have its multiples by 3, 5 and the
/// powers of two. Its low 12 bits are left for the offset's multiplier.
const PAGE_MULTIPLIER: u32 = 0xc594_9000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineSample {
    /// The logarithm of N.
    shift: u32,
}

impl LineSample {
    /// How many parts [`Self::subsample`] splits the sample into.
    pub const SUBSAMPLES: usize = 8;

    /// `factor` is rounded down to a power of two, of at most 64.
    pub fn one_in(factor: u64) -> Self {
        Self {
            shift: factor.clamp(1, PAGE_LINES).ilog2(),
        }
    }

    #[inline]
    pub fn factor(self) -> u64 {
        1 << self.shift
    }

    #[inline]
    pub fn is_complete(self) -> bool {
        self.shift == 0
    }

    #[inline]
    pub(crate) fn multiplier(self) -> u32 {
        PAGE_MULTIPLIER | PAGE_LINES as u32 >> self.shift
    }

    /// A byte further on in the same page adds [`Self::per_byte`] to this.
    #[inline]
    fn hash(self, address: u64) -> u32 {
        (address as u32)
            .rotate_right(PAGE_BITS)
            .wrapping_mul(self.multiplier())
    }

    fn per_byte(self) -> u64 {
        ((1 << 32) / LINE_BYTES) >> self.shift
    }

    /// The hash of a sampled line's first byte is below this.
    pub(crate) fn line_limit(self) -> u32 {
        self.limit(LINE_BYTES)
    }

    /// The hash of the last of `bytes` is below this if they reach a sampled line in its page.
    pub(crate) fn span_limit(self, bytes: u64) -> u32 {
        self.limit(2 * LINE_BYTES + bytes)
    }

    fn limit(self, bytes: u64) -> u32 {
        u32::try_from(bytes * self.per_byte()).unwrap_or(u32::MAX)
    }

    #[inline]
    pub fn contains(self, line: u64) -> bool {
        self.lines_past_a_sampled_one(line) == 0
    }

    /// A quick test that passes every access to a sampled line, and few short ones besides.
    #[inline]
    pub(crate) fn may_meet(self, address: u64, bytes: u64) -> bool {
        (address % LINE_BYTES + bytes > LINE_BYTES) || self.contains(address / LINE_BYTES)
    }

    /// That one may lie before the page's start, where it is no more likely to be sampled than any.
    #[inline]
    pub(crate) fn lines_past_a_sampled_one(self, line: u64) -> u64 {
        u64::from(self.hash(line.wrapping_mul(LINE_BYTES))) >> (32 - self.shift)
    }

    /// Where a sampled line's page falls among the page colours that are sampled at its offset, as
    /// a fraction of 2^32. So the lines of a set are all sampled, or none is.
    #[inline]
    pub fn colour(self, line: u64) -> u32 {
        let beyond_the_hash = (line >> (32 - LINE_BYTES.ilog2())) as u32;
        (self.hash(line.wrapping_mul(LINE_BYTES)) << self.shift)
            .wrapping_add(beyond_the_hash.wrapping_mul(0x9e37_79b9))
    }

    /// Each part is as fair a sample as the whole, so their spread gives its error.
    #[inline]
    pub fn subsample(self, line: u64) -> usize {
        let parts = Self::SUBSAMPLES as u64;
        let by_offset = ((line % PAGE_LINES) >> self.shift << self.shift) * parts / PAGE_LINES;
        let by_page = (u64::from(self.colour(line)) * parts) >> 32;
        ((by_offset + by_page) % parts) as usize
    }

    /// Visits the sampled lines in `len` bytes from `start`, each with how many of its bytes that is.
    #[inline(always)]
    pub(crate) fn for_lines(self, start: u64, len: u64, mut visit: impl FnMut(u64, u8)) {
        let (mut from, end) = (start, start.saturating_add(len));
        while from < end {
            let line_start = from & !(LINE_BYTES - 1);
            let page_end = (from | (PAGE_BYTES - 1)).saturating_add(1).min(end);
            let past_sampled = self.lines_past_a_sampled_one(from / LINE_BYTES);
            let lines_ahead = past_sampled.wrapping_neg() & (self.factor() - 1);
            let mut at = line_start.saturating_add(lines_ahead * LINE_BYTES);
            while at < page_end {
                let covered = (end - at).min(LINE_BYTES) - start.saturating_sub(at);
                visit(at / LINE_BYTES, covered as u8);
                at = at.saturating_add(LINE_BYTES << self.shift);
            }
            from = page_end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(sample: LineSample, start: u64, len: u64) -> Vec<(u64, u8)> {
        let mut lines = Vec::new();
        sample.for_lines(start, len, |line, bytes| lines.push((line, bytes)));
        lines
    }

    #[test]
    fn the_inline_filters_pass_every_access_that_touches_a_sampled_line() {
        for sample in [4, 8, 16].map(LineSample::one_in) {
            for address in 0x7f12_3456_7000..0x7f12_3457_7000 {
                let is_sampled = sample.contains(address / LINE_BYTES);
                assert_eq!(sample.hash(address & !63) < sample.line_limit(), is_sampled);
                for bytes in [16, 32, 64] {
                    let meets = !lines(sample, address, bytes).is_empty();
                    assert!(!meets || sample.may_meet(address, bytes));
                    let last = address + bytes - 1;
                    let in_page = address.max(last & !(PAGE_BYTES - 1));
                    let touches = !lines(sample, in_page, last + 1 - in_page).is_empty();
                    assert!(!touches || sample.hash(last) < sample.span_limit(bytes));
                }
            }
        }
    }

    #[test]
    fn a_range_has_the_sampled_lines_and_covers_its_ends_in_part() {
        let (sample, start) = (LineSample::one_in(16), 0x5000_0000 + 60);
        let found = lines(sample, start, 5 * PAGE_BYTES);
        let all = start / LINE_BYTES..=(start + 5 * PAGE_BYTES) / LINE_BYTES;
        let sampled = all.filter(|&line| sample.contains(line));
        assert!(found.iter().map(|it| it.0).eq(sampled));
        assert_eq!(
            lines(LineSample::one_in(1), 60, 78),
            [(0, 4), (1, 64), (2, 10)]
        );
    }

    #[test]
    fn a_column_has_its_share_in_every_subsample_at_any_power_of_two_pitch() {
        const ROWS: u64 = 4096;
        let sample = LineSample::one_in(16);
        for (pitch, offset) in (0..13).flat_map(|bits| (0..64).map(move |it| (1 << bits, it))) {
            let mut counts = [0_u64; LineSample::SUBSAMPLES];
            let column = (0..ROWS).map(|row| 0x1fc_0000_0000 + row * pitch + offset);
            let sampled = column.filter(|&line| sample.contains(line));
            sampled.for_each(|line| counts[sample.subsample(line)] += 1);
            let all: u64 = counts.iter().sum();
            assert!(all.abs_diff(256) <= 256 / 20, "{pitch} {offset}: {all}");
            assert!(counts.iter().all(|it| it.abs_diff(32) <= 8), "{counts:?}");
        }
    }
}
