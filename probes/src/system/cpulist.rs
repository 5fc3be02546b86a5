//! The kernel's two ways of writing a set of CPUs.

/// The most that Linux can be built for. It also bounds what a damaged list can allocate.
pub const MAX_CPUS: u32 = 8192;

/// Parses `0-3,8`.
pub fn parse(list: &str) -> Option<Vec<u32>> {
    let mut cpus = std::collections::BTreeSet::new();
    for range in list.split(',').filter(|range| !range.is_empty()) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let last = last.parse().ok().filter(|&last| last < MAX_CPUS)?;
        cpus.extend(first.parse::<u32>().ok()?..=last);
    }
    Some(cpus.into_iter().collect())
}

/// Parses `00000001,0000000f`: 32-bit words, highest first.
pub fn parse_mask(mask: &str) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for (index, word) in (0..MAX_CPUS / 32).zip(mask.rsplit(',')) {
        let word = u32::from_str_radix(word, 16).ok()?;
        let bits = (0..32).filter(|bit| word >> bit & 1 == 1);
        cpus.extend(bits.map(|bit| index * 32 + bit));
    }
    Some(cpus)
}

pub fn format(cpus: impl IntoIterator<Item = u32>) -> String {
    let mut cpus: Vec<u32> = cpus.into_iter().collect();
    cpus.sort_unstable();
    let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_masks_agree() {
        assert_eq!(parse("0-2,32"), Some(vec![0, 1, 2, 32]));
        assert_eq!(parse_mask("00000001,00000007"), parse("0-2,32"));
        assert_eq!(format([32, 0, 1, 2]), "0-2,32");
    }

    #[test]
    fn damaged_lists_are_refused() {
        for list in ["x", "1-", "-1", "0-4294967295"] {
            assert_eq!(parse(list), None, "{list}");
        }
    }
}
