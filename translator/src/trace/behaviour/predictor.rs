//! Predicts which block comes next, after TAGE (Seznec and Michaud, 2006): the longest history that
//! has been seen before decides, and a miss makes an entry for a longer one.

/// In blocks.
const HISTORIES: [u32; 5] = [0, 4, 10, 24, 64];
/// Together about as many as the predictors of recent cores hold.
const ENTRIES: usize = 1 << 11;
const LONGEST: u64 = HISTORIES[HISTORIES.len() - 1] as u64;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Default)]
struct Entry {
    tag: u16,
    confidence: u8,
    outcome: u32,
}

pub struct Predictor {
    tables: Vec<[Entry; HISTORIES.len()]>,
    /// Two bits of each outcome, the latest lowest.
    history: u128,
}

impl Default for Predictor {
    fn default() -> Self {
        Self {
            tables: vec![Default::default(); ENTRIES],
            history: 0,
        }
    }
}

impl Predictor {
    /// Whether a loop's last iteration comes as a surprise. It does if the history cannot hold them all.
    pub fn misses_exit(&mut self, block: u32, iterations: u64) -> bool {
        iterations > LONGEST || self.misses(!block, iterations as u32)
    }

    /// Learns that `outcome` followed `block`, and returns whether something else was expected.
    pub fn misses(&mut self, block: u32, outcome: u32) -> bool {
        let keys = HISTORIES.map(|length| {
            let past = self.history & u128::MAX.checked_shr(128 - 2 * length).unwrap_or(0);
            let folded = mixed(past as u64 ^ mixed((past >> 64) as u64 ^ u64::from(block) << 8));
            (folded as usize % ENTRIES, (folded >> 48) as u16 | 1)
        });
        let mut known = (0..HISTORIES.len())
            .rev()
            .map(|table| (table, self.tables[keys[table].0][table]))
            .filter(|(table, entry)| entry.tag == keys[*table].1);
        let longest = known.clone().next();
        // An entry that has yet to be right is a worse guide than a shorter one that has been.
        let guide = known.find(|it| it.1.confidence > 0).or(longest);
        let is_miss = guide.is_none_or(|it| it.1.outcome != outcome);

        for (table, mut entry) in longest.into_iter().chain(guide) {
            match entry.confidence {
                _ if entry.outcome == outcome => entry.confidence = (entry.confidence + 1).min(3),
                0 => entry.outcome = outcome,
                _ => entry.confidence -= 1,
            }
            self.tables[keys[table].0][table] = entry;
        }
        if is_miss {
            self.allocate(longest.map_or(0, |it| it.0 + 1), keys, outcome);
        }
        let step = mixed(u64::from(block) << 32 | u64::from(outcome));
        // Eight bits overlap those of earlier steps, so that two outcomes seldom look alike.
        self.history = self.history << 2 ^ u128::from(step >> 56);
        is_miss
    }

    fn allocate(&mut self, from: usize, keys: [(usize, u16); HISTORIES.len()], outcome: u32) {
        for (table, (index, tag)) in keys.into_iter().enumerate().skip(from) {
            let entry = &mut self.tables[index][table];
            if entry.confidence == 0 {
                (entry.tag, entry.outcome) = (tag, outcome);
                return;
            }
            entry.confidence -= 1;
        }
    }
}

fn mixed(value: u64) -> u64 {
    let product = value.wrapping_mul(MULTIPLIER);
    (product ^ product >> 32)
        .wrapping_mul(MULTIPLIER)
        .rotate_left(7)
        ^ product >> 29
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a branch in a loop, once the predictor has learnt what it can.
    fn miss_rate(is_taken: impl Fn(u64) -> bool) -> f64 {
        let mut predictor = Predictor::default();
        let mut misses = |step| {
            let side = 1 + u32::from(is_taken(step));
            usize::from(predictor.misses(0, side)) + usize::from(predictor.misses(side, 0))
        };
        (0..20_000).for_each(|step| _ = misses(step));
        (20_000..40_000).map(misses).sum::<usize>() as f64 / 20_000.0
    }

    #[test]
    fn patterns_are_learnt_and_chance_is_not() {
        let chance = |step: u64| mixed(mixed(step)) >> 20;
        assert_eq!(miss_rate(|step| step % 7 == 0), 0.0);
        assert!(miss_rate(|step| chance(step % 300) % 2 == 0) < 0.05);
        assert!((0.45..0.55).contains(&miss_rate(|step| chance(step) % 2 == 0)));
        assert!((0.09..0.15).contains(&miss_rate(|step| chance(step) % 10 == 0)));
    }
}
