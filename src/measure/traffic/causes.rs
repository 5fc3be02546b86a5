//! Why a block's accesses moved the lines that they did.
//!
//! These are counts in the sample. They give shares of the traffic that is estimated.

use std::collections::BTreeMap;

use rprof_translator::{AccessKind, Behaviour, BlockId, Spacing, Touch};

use super::history::{LastUse, Past, User};
use crate::cache::{LINE_BYTES, MAX_LEVELS, Moved, Outcome};
use crate::profile::Cache;
use crate::profile::detail::{Flow, Placement};

const MOST_PARTNERS: usize = 4;
/// Data is reused within a pass if it comes round this many times more often than passes do.
const WITHIN_A_PASS: f64 = 1.6;
/// Windows overlap by chance, so a size follows only from lines that this many have seen.
const WINDOWS_FOR_A_SIZE: f64 = 4.0;

type ByLevel = [f64; MAX_LEVELS];

/// Misses that came about equally long after the last miss on the same line.
#[derive(Clone, Copy, Default)]
struct Reuse {
    /// Summed, in L1 misses of the block.
    distance: f64,
    count: f64,
    misses: ByLevel,
}

/// Another block that fetches the same lines.
#[derive(Clone, Copy)]
struct Partner {
    user: User,
    in_batch: f64,
    /// Over the batches that showed it: the lines shared, and all lines followed.
    shared: f64,
    followed: f64,
}

/// The lines that moved between one cache and the next level out.
#[derive(Clone, Copy, Default)]
struct Moves {
    /// By [`Spacing`].
    fills: [u64; 4],
    writes: [u64; 4],
    allocations: u64,
    streamed_bytes: u64,
}

impl Moves {
    #[inline]
    fn add(&mut self, touch: &Touch, moved: Moved) {
        let spacing = touch.locality.spacing as usize;
        self.fills[spacing] += u64::from(moved.fetched);
        self.writes[spacing] += u64::from(moved.dirtied);
        self.allocations += u64::from(moved.fetched && touch.kind != AccessKind::Load);
        self.streamed_bytes += u64::from(moved.streamed_bytes);
    }

    fn fetched(&self) -> u64 {
        self.fills.iter().sum()
    }
}

#[derive(Clone, Default)]
pub struct Causes {
    pub stride: Option<u64>,
    pub placement: Option<Placement>,
    pub behaviour: Behaviour,
    /// Once settled: its own block, and the one with which it shares most lines.
    pub block: Option<BlockId>,
    pub partner: Option<BlockId>,
    /// A line that came from far, and that the block has fetched since the last look at placement.
    far_line: Option<u64>,
    /// The first is from bursts, and the others from the sampled lines.
    moves: [Moves; MAX_LEVELS],
    used_bytes: u64,
    l1_conflicts: u64,
    from_other_cores: u64,

    /// Of sampled lines. See [`Outcome::is_recent`].
    l1_misses: u64,
    followed: ByLevel,
    followed_in_batch: f64,
    new_lines: f64,
    /// Misses that were their line's first in a window.
    firsts: ByLevel,
    conflicts: ByLevel,
    reuses: BTreeMap<u32, Reuse>,
    partners: Vec<Partner>,
    traced_share: f64,
    windows: f64,
    /// The share of the fetches whose lines another loop had, and had written.
    sharing: (f64, f64),
}

impl Causes {
    pub fn is_empty(&self) -> bool {
        let is_still =
            |it: &Moves| it.fetched() + it.writes.iter().sum::<u64>() + it.streamed_bytes == 0;
        self.moves.iter().all(is_still) && !self.behaviour.is_notable()
    }

    #[inline]
    pub fn add_at_l1(&mut self, touch: &Touch, moved: Moved, is_conflict: bool) {
        self.moves[0].add(touch, moved);
        self.used_bytes += u64::from(moved.fetched) * u64::from(touch.locality.used);
        self.l1_conflicts += u64::from(is_conflict);
    }

    #[inline]
    pub fn add_beyond_l1(&mut self, touch: &Touch, outcome: Outcome) {
        self.moves[1].add(touch, outcome.moved[0]);
        self.moves[2].add(touch, outcome.moved[1]);
        self.from_other_cores += u64::from(outcome.is_from_another_core);
        let is_dense = touch.locality.spacing == Spacing::Dense;
        if outcome.moved[0].fetched && (self.far_line.is_none() || !is_dense) {
            self.far_line = Some(touch.line);
        }
    }

    /// Returns how many times the block's sampled lines have now missed L1.
    #[inline]
    pub fn count_miss(&mut self) -> u32 {
        self.l1_misses += 1;
        self.l1_misses as u32
    }

    pub fn add_followed(&mut self, found: LastUse, beyond_l1: [Moved; 2], caches: &[Cache]) {
        let missed = 0..1 + beyond_l1.iter().filter(|it| it.fetched).count();
        missed.clone().for_each(|level| self.followed[level] += 1.0);
        self.followed_in_batch += 1.0;
        found
            .other
            .into_iter()
            .for_each(|user| self.share_with(user));
        let Past::Recent {
            block_misses,
            bytes_since,
        } = found.past
        else {
            self.new_lines += f64::from(matches!(found.past, Past::New));
            return missed.for_each(|level| self.firsts[level] += 1.0);
        };
        let reuse = self.reuses.entry(block_misses.max(1).ilog2()).or_default();
        reuse.distance += f64::from(block_misses);
        reuse.count += 1.0;
        // A stride of whole pairs of lines leaves sets out. Whatever the pitch, only crowded sets
        // lose a line while the cache is half empty.
        let crowds_sets = self
            .stride
            .is_some_and(|it| it.is_multiple_of(2 * LINE_BYTES));
        for (level, cache) in missed.zip(caches) {
            match bytes_since <= cache.bytes / if crowds_sets { 1 } else { 2 } {
                true => self.conflicts[level] += 1.0,
                false => reuse.misses[level] += 1.0,
            }
        }
    }

    fn share_with(&mut self, user: User) {
        let has_room = self.partners.len() < MOST_PARTNERS;
        match self
            .partners
            .iter_mut()
            .find(|it| it.user.block == user.block)
        {
            Some(partner) => {
                partner.in_batch += 1.0;
                partner.user.stored |= user.stored;
            }
            None if has_room => self.partners.push(Partner {
                user,
                in_batch: 1.0,
                shared: 0.0,
                followed: 0.0,
            }),
            None => {}
        }
    }

    /// A partner shows only where windows have seen both blocks, so other batches say nothing.
    pub fn end_batch(&mut self) {
        let followed = std::mem::take(&mut self.followed_in_batch);
        for partner in self.partners.iter_mut().filter(|it| it.in_batch > 0.0) {
            partner.shared += std::mem::take(&mut partner.in_batch);
            partner.followed += followed;
        }
    }

    /// Takes in what only the counts know. A sampled line stands for `line_bytes`. `l1_bytes` are
    /// those of any block: a loop that merely sets the data up shares no more than it moved itself.
    pub fn settled(
        mut self,
        own: BlockId,
        (traced_share, windows): (f64, u32),
        line_bytes: f64,
        l1_bytes: impl Fn(BlockId) -> f64,
    ) -> Self {
        (self.traced_share, self.windows) = (traced_share, windows.into());
        let fetched = self.l1_misses as f64 * line_bytes / traced_share;
        let mut most = 0.0;
        self.block = Some(own);
        // Of two loops that read the same data, fusion saves the traffic of one.
        for partner in self
            .partners
            .iter()
            .filter(|it| it.user.stored || it.user.block < own)
        {
            let share =
                (partner.shared / partner.followed).min(l1_bytes(partner.user.block) / fetched);
            if share > most {
                (most, self.partner) = (share, Some(partner.user.block));
            }
            self.sharing.0 += share;
            self.sharing.1 += if partner.user.stored { share } else { 0.0 };
        }
        self
    }

    /// A line that a busy block has fetched from beyond L2 since the last call. With `all` false,
    /// only if the block's speed depends much on the size of pages, or they are still unknown.
    pub fn take_far_line(&mut self, all: bool) -> Option<u64> {
        const BUSY_MISSES: u64 = 10_000;
        let far = |spacing: Spacing| self.moves[1].fills[spacing as usize];
        let is_irregular =
            4 * (far(Spacing::Strided) + far(Spacing::Scattered)) > far(Spacing::Dense);
        let is_unknown = self.placement.is_none() && self.moves[2].fetched() > 0;
        let is_wanted = all || is_irregular || is_unknown;
        (self.far_line).take_if(|_| self.l1_misses >= BUSY_MISSES && is_wanted)
    }

    pub fn line_use(&self) -> Option<f64> {
        let known = self.moves[0].fetched() - self.moves[0].fills[Spacing::Unknown as usize];
        (known > 0).then(|| self.used_bytes as f64 / (known * LINE_BYTES) as f64)
    }

    /// Splits the `bytes` at a level by cause, for a block that went over its data `passes` times.
    pub fn flow(&self, level: usize, bytes: f64, passes: f64) -> Flow {
        let moves = &self.moves[level];
        let lines = |it: Spacing| (moves.fills[it as usize] + moves.writes[it as usize]) as f64;
        let (fetched, written) = (
            moves.fetched() as f64,
            moves.writes.iter().sum::<u64>() as f64,
        );
        let streamed = moves.streamed_bytes as f64 / LINE_BYTES as f64;
        let cached = fetched + written;
        let of_lines = |lines: f64| (bytes * lines / (cached + streamed)) as u64;
        let of_known =
            |spacing| of_lines(cached * lines(spacing) / (cached - lines(Spacing::Unknown)));
        // A few lines that crowd one set of L1 need not be in the sample, but bursts show them.
        let conflicts = match level {
            0 => self.l1_conflicts as f64 / fetched,
            _ => self.conflicts[level] / self.followed[level],
        };
        let others = self.followed[level] - self.conflicts[level];
        let capacity = (1.0 - conflicts) * self.capacity_misses(level, passes) / others;
        Flow {
            bytes: bytes as u64,
            written: of_lines(written + streamed),
            streamed: of_lines(streamed),
            allocated: of_lines(moves.allocations as f64),
            strided: of_known(Spacing::Strided),
            scattered: of_known(Spacing::Scattered),
            capacity: of_lines(cached * capacity),
            conflict: of_lines(cached * conflicts),
            shared: of_lines(fetched * self.sharing.0.min(1.0)),
            produced: of_lines(fetched * self.sharing.1.min(1.0)),
            from_other_cores: of_lines(if level == 1 {
                self.from_other_cores as f64
            } else {
                0.0
            }),
        }
    }

    fn capacity_misses(&self, level: usize, passes: f64) -> f64 {
        let avoidable = |misses: f64, rounds: f64| match rounds > WITHIN_A_PASS * passes {
            true => misses * (1.0 - passes / rounds),
            false => 0.0,
        };
        let recent = self
            .reuses
            .values()
            .map(|it| avoidable(it.misses[level], self.rounds(it)));
        recent.sum::<f64>()
            + self
                .rounds_of_firsts()
                .map_or(0.0, |rounds| avoidable(self.firsts[level], rounds))
    }

    /// How many times the distance of a reuse goes into the whole run.
    fn rounds(&self, reuse: &Reuse) -> f64 {
        self.l1_misses as f64 / self.traced_share * reuse.count / reuse.distance
    }

    /// The same for the misses whose line's last use was before their window, if that can be told.
    fn rounds_of_firsts(&self) -> Option<f64> {
        // If a reuse spans most of what a window fetches first, those are the same sweep cut short.
        let firsts = self.firsts[0] / self.followed[0] * self.l1_misses as f64 / self.windows;
        let mut common = self
            .reuses
            .values()
            .filter(|it| it.count >= 0.05 * self.followed[0]);
        let sweep = common.rfind(|it| it.distance / it.count >= 0.7 * firsts && self.windows > 1.0);
        let seen_in = self.firsts[0] / self.new_lines;
        let by_size = (seen_in >= WINDOWS_FOR_A_SIZE).then_some(seen_in / self.traced_share);
        sweep.map(|sweep| self.rounds(sweep)).or(by_size)
    }
}
