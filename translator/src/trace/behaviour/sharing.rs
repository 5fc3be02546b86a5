//! Finds the lines that several threads keep storing to.
//!
//! Threads' records come in long stretches, so their stores cannot be put in order. A line that one
//! thread after another writes many times is taken to be written by them at once. Stores
//! alone wait in a buffer, so it counts only if the thread reads the line too.

use crate::trace::sample::LINE_BYTES;

/// Other stores soon take the place of a line that is not written all the time.
const SLOTS: usize = 512;
/// One pass over a line makes fewer stores than this.
const STORES_IN_A_TURN: u64 = 32;
/// Data that is merely handed on changes hands less often.
const LEAST_TURNS: u8 = 3;
/// After so many by one thread, the others have left.
const STORES_ALONE: u64 = 1 << 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    True,
    /// The threads write different bytes.
    False,
}

#[derive(Clone, Copy, Default)]
struct Line {
    number: u64,
    thread: u32,
    turns: u8,
    is_read: bool,
    stores: u64,
    /// A bit for each byte written in this turn, and in the one before.
    written: [u64; 2],
}

pub struct Writers(Vec<Line>);

impl Default for Writers {
    fn default() -> Self {
        Self(vec![Line::default(); SLOTS])
    }
}

impl Writers {
    #[inline]
    fn slot(&mut self, number: u64) -> &mut Line {
        &mut self.0[(number ^ number >> 9) as usize % SLOTS]
    }

    #[inline]
    pub fn load(&mut self, address: u64) {
        let line = self.slot(address / LINE_BYTES);
        line.is_read |= line.number == address / LINE_BYTES;
    }

    #[inline]
    pub fn store(&mut self, thread: u32, address: u64, bytes: u32, times: u64) -> Option<Sharing> {
        let number = address / LINE_BYTES;
        let line = self.slot(number);
        let is_handed_on = line.thread != thread && line.stores < STORES_IN_A_TURN;
        if line.number != number || is_handed_on || line.stores > STORES_ALONE {
            *line = Line {
                number,
                thread,
                ..Line::default()
            };
        } else if line.thread != thread {
            (line.thread, line.turns) = (thread, line.turns.saturating_add(1));
            (line.stores, line.written) = (0, [0, line.written[0]]);
        }
        line.stores = line.stores.saturating_add(times);
        line.written[0] |= u64::MAX >> (64 - bytes.clamp(1, 64)) << (address % LINE_BYTES);
        (line.turns >= LEAST_TURNS && line.is_read).then_some(
            match line.written[0] & line.written[1] {
                0 => Sharing::False,
                _ => Sharing::True,
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_turns(address: impl Fn(u32) -> u64, stores: u64) -> Option<Sharing> {
        let mut writers = Writers::default();
        let turns = (0..10).map(|turn| {
            writers.load(address(turn % 2));
            writers.store(turn % 2, address(turn % 2), 8, stores)
        });
        turns.collect::<Vec<_>>()[9]
    }

    #[test]
    fn only_lines_that_threads_keep_writing_are_shared() {
        let apart = |bytes: u64| move |thread: u32| 4096 + bytes * u64::from(thread);
        assert_eq!(after_turns(apart(0), 100), Some(Sharing::True));
        assert_eq!(after_turns(apart(8), 100), Some(Sharing::False));
        assert_eq!(after_turns(apart(64), 100), None);
        assert_eq!(after_turns(apart(0), 8), None);
    }
}
