//! Which cache lines are sampled: one in every 32.
//!
//! Address bits 6 to 10 are part of the set index at every level, and survive paging. Fixing them
//! picks two whole sets of a 64-set L1, and the sets of the other levels that feed those two.

use std::ops::Range;

pub const LINE_BYTES: u64 = 64;
pub const SAMPLING_FACTOR: u64 = 32;
pub const PERIOD: u64 = LINE_BYTES * SAMPLING_FACTOR;
const _: () = assert!(crate::layout::SAMPLING_FILTER == PERIOD - 1);
/// The fewest ways that an L1 has. More lines than this in one set may not stay there.
pub const L1_WAYS: usize = 8;
/// Well away from 0, where aligned arrays start.
const OFFSET: u64 = 21 * LINE_BYTES;

/// An access of `bytes` touches a sampled line if `(address + bias) % PERIOD < span`.
pub fn filter(bytes: u32) -> (u64, u32) {
    (
        (u64::from(bytes) - 1).wrapping_sub(OFFSET),
        LINE_BYTES as u32 + bytes - 1,
    )
}

/// The sampled lines in `len` bytes from `start`, each with how many of its bytes are covered.
#[inline]
pub fn lines(start: u64, len: u64) -> impl Iterator<Item = (u64, u8)> {
    let line_start = start & !(LINE_BYTES - 1);
    let (begin, end) = (start - line_start, (start - line_start).saturating_add(len));
    let mut at = distance_to_sampled_line(start);
    std::iter::from_fn(move || {
        let covered = (at + LINE_BYTES)
            .min(end)
            .checked_sub(at.max(begin))
            .filter(|&bytes| bytes > 0)?;
        let line = line_start.wrapping_add(at) / LINE_BYTES;
        at += PERIOD;
        Some((line, covered as u8))
    })
}

/// How many of these lines are sampled.
pub fn count(lines: &Range<u64>) -> u64 {
    let before = |line: u64| (line + SAMPLING_FACTOR - 1 - OFFSET / LINE_BYTES) / SAMPLING_FACTOR;
    before(lines.end) - before(lines.start)
}

/// How far `address` must move, by whole lines, to be in a sampled one.
pub fn distance_to_sampled_line(address: u64) -> u64 {
    OFFSET.wrapping_sub(address & !(LINE_BYTES - 1)) % PERIOD
}

pub fn is_sampled(start: u64, bytes: u32) -> bool {
    lines(start, bytes.into()).next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inline_filter_passes_exactly_the_accesses_that_touch_a_sampled_line() {
        for bytes in [1, 8, 32, 64, 576] {
            let (bias, span) = filter(bytes);
            for address in 0..2 * PERIOD {
                let touches = (address..address + u64::from(bytes))
                    .any(|byte| (OFFSET..OFFSET + 64).contains(&(byte % PERIOD)));
                assert_eq!(address.wrapping_add(bias) % PERIOD < span.into(), touches);
                assert_eq!(is_sampled(address, bytes), touches);
            }
        }
    }

    #[test]
    fn a_range_covers_its_end_lines_in_part() {
        let found: Vec<_> = lines(OFFSET + 60, 2 * PERIOD - 50).collect();
        assert_eq!(found, [(21, 4), (53, 64), (85, 10)]);
    }
}
