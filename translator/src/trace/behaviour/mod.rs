//! What bursts show beside addresses: the path through the code, some operands, and stores that
//! threads make to the same line.

mod predictor;
mod sharing;

use predictor::Predictor;
use rustc_hash::FxHashMap;
use sharing::{Sharing, Writers};

use super::site::Operands;
use crate::Precision;
use crate::ids::BlockId;

/// The predictor has to meet a block this often before its misses count.
const WARMING_EXECUTIONS: u32 = 200;

/// How often something held, of the times that it was looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rate {
    pub times: u64,
    pub of: u64,
}

impl Rate {
    fn note(&mut self, holds: bool, times: u64) {
        self.add(Self {
            times: if holds { times } else { 0 },
            of: times,
        });
    }

    fn add(&mut self, other: Self) {
        self.times = self.times.saturating_add(other.times);
        self.of = self.of.saturating_add(other.of);
    }

    pub fn share(self) -> f64 {
        self.times as f64 / self.of.max(1) as f64
    }
}

/// Of one block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Behaviour {
    /// Of executions: the next block was not the one predicted.
    pub mispredicted: Rate,
    /// Of executions: a multiply or divide had a subnormal operand or result.
    pub subnormal: Rate,
    /// Of calls: the floating-point arguments were those of the call before.
    pub repeated: Rate,
    /// Of calls: the second of them was.
    pub repeated_second: Rate,
    /// The latest second argument, taken as a double.
    pub second: f64,
    /// Of stores: another thread keeps writing the same line.
    pub contended: Rate,
    /// Of those: it writes other bytes of the line.
    pub falsely_shared: Rate,
    /// Where the latest of them went.
    pub contended_address: u64,
}

impl Behaviour {
    pub fn add(&mut self, other: &Self) {
        self.mispredicted.add(other.mispredicted);
        self.subnormal.add(other.subnormal);
        self.repeated.add(other.repeated);
        self.repeated_second.add(other.repeated_second);
        if other.repeated_second.of > 0 {
            self.second = other.second;
        }
        self.contended.add(other.contended);
        self.falsely_shared.add(other.falsely_shared);
        if other.contended.times > 0 {
            self.contended_address = other.contended_address;
        }
    }

    pub fn is_notable(&self) -> bool {
        let rates = [self.mispredicted, self.subnormal, self.contended];
        self.repeated.of > 0 || rates.iter().any(|it| it.times > 0)
    }
}

#[derive(Clone, Copy, Default)]
struct Watched {
    /// Since the last [`Watcher::drain`].
    behaviour: Behaviour,
    is_listed: bool,
    executions: u32,
    arguments: [u64; 2],
}

#[derive(Default)]
pub struct Watcher {
    predictor: Predictor,
    writers: Writers,
    /// Places in `watched`, by block. Few blocks are ever in a burst.
    places: FxHashMap<BlockId, usize>,
    watched: Vec<Watched>,
    changed: Vec<(BlockId, usize)>,
    /// The block that is running, the first of its sites that made a record, and its place.
    current: Option<(BlockId, u32, usize)>,
}

impl Watcher {
    fn place_of(&mut self, block: BlockId) -> usize {
        let place = *self.places.entry(block).or_insert(self.watched.len());
        if place == self.watched.len() {
            self.watched.push(Watched::default());
        }
        if !std::mem::replace(&mut self.watched[place].is_listed, true) {
            self.changed.push((block, place));
        }
        place
    }

    /// Takes in a record of `site`. One of a whole loop stands for that many `iterations`.
    #[inline]
    pub fn visit(&mut self, block: BlockId, site: u32, iterations: Option<u64>) {
        if matches!(self.current, Some((own, first, _)) if own == block && first != site) {
            return;
        }
        let place = self.place_of(block);
        if let Some((from, _, place)) = self.current.replace((block, site, place)) {
            let is_miss = self.predictor.misses(from.0, block.0);
            self.count_execution(place, is_miss, 1);
        }
        if let Some(iterations) = iterations {
            let is_miss = self.predictor.misses_exit(block.0, iterations);
            self.count_execution(place, is_miss, iterations.saturating_sub(1));
        }
    }

    fn count_execution(&mut self, place: usize, is_miss: bool, executions: u64) {
        let watched = &mut self.watched[place];
        watched.executions = watched.executions.saturating_add(1);
        if watched.executions > WARMING_EXECUTIONS {
            watched.behaviour.mispredicted.add(Rate {
                times: is_miss.into(),
                of: executions,
            });
        }
    }

    #[inline]
    pub fn load(&mut self, address: u64) {
        self.writers.load(address);
    }

    /// The running block stores `times` to the same `bytes`.
    #[inline]
    pub fn store(&mut self, thread: u32, address: u64, bytes: u32, times: u64) {
        let Some((.., place)) = self.current else {
            return;
        };
        let sharing = self.writers.store(thread, address, bytes, times);
        let behaviour = &mut self.watched[place].behaviour;
        behaviour.contended.note(sharing.is_some(), times);
        if let Some(sharing) = sharing {
            (behaviour.falsely_shared).note(sharing == Sharing::False, times);
            behaviour.contended_address = address;
        }
    }

    /// The running block stores to `addresses` that it does not come back to.
    pub fn store_once_each(&mut self, addresses: u64) {
        if let Some((.., place)) = self.current {
            let behaviour = &mut self.watched[place].behaviour;
            behaviour.contended.note(false, addresses);
        }
    }

    /// `words` are the low lanes of vector registers.
    pub fn operands(&mut self, block: BlockId, kind: Operands, words: &[u64]) {
        let place = self.place_of(block);
        let watched = &mut self.watched[place];
        let behaviour = &mut watched.behaviour;
        match kind {
            Operands::Factors(precision) => {
                let is_subnormal = |&word: &u64| match precision {
                    Precision::F32 => f32::from_bits(word as u32).is_subnormal(),
                    _ => f64::from_bits(word).is_subnormal(),
                };
                (behaviour.subnormal).note(words.iter().any(is_subnormal), 1);
            }
            Operands::Arguments => {
                let now = [0, 1].map(|index| words.get(index).copied().unwrap_or(0));
                let before = std::mem::replace(&mut watched.arguments, now);
                behaviour.repeated.note(now == before, 1);
                if words.len() > 1 {
                    behaviour.repeated_second.note(now[1] == before[1], 1);
                    behaviour.second = f64::from_bits(now[1]);
                }
            }
        }
    }

    /// Ends a stretch of consecutive records, and hands over what they showed.
    pub fn drain(&mut self, into: &mut Vec<(BlockId, Behaviour)>) {
        self.current = None;
        for (block, place) in self.changed.drain(..) {
            let watched = &mut self.watched[place];
            watched.is_listed = false;
            into.push((block, std::mem::take(&mut watched.behaviour)));
        }
    }
}
