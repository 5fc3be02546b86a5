//! Finds the hot code in the counters, and has it translated again as superblocks.

mod growth;
mod profile;
mod volatile;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use growth::Grower;
use profile::Profile;

use super::Space;
use crate::address::GuestAddr;
use crate::layout::ORDER_COUNT;
use crate::lock::lock;

/// The counters are read this often while there is new code, and ever less often while there is none.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_INTERVAL: Duration = Duration::from_millis(16);
/// Reading them may take one part in this many of the time.
const BUDGET: u32 = 40;
/// A way out of a superblock gets one of its own at once if it has this share of the executions.
const HOT_EXIT: f64 = 0.6;

pub struct Optimizer<'a> {
    space: &'a Space,
    profile: Profile,
    /// Each with the share of a hot block's executions that reaches it.
    roots: VecDeque<(GuestAddr, f64)>,
    /// How many were known at the last reading.
    blocks: usize,
    interval: Duration,
    due: Instant,
}

impl<'a> Optimizer<'a> {
    pub fn new(space: &'a Space) -> Self {
        Self {
            space,
            profile: Profile::default(),
            roots: VecDeque::new(),
            blocks: 0,
            interval: SHORTEST_INTERVAL,
            due: Instant::now() + SHORTEST_INTERVAL,
        }
    }

    /// Does only a little, since a thread that needs a translation waits meanwhile. Returns how
    /// soon there may be more to do.
    pub fn step(&mut self) -> Duration {
        if let Some((root, share)) = self.roots.pop_front() {
            self.add_superblock(root, share);
            return Duration::ZERO;
        }
        let began = Instant::now();
        if began < self.due {
            return self.due - began;
        }
        let Space { memory, config, .. } = self.space;
        if config.fast_paths && memory.control().order.get() == ORDER_COUNT {
            let (arrays, cache) = (lock(&self.space.counter_arrays), lock(&self.space.cache));
            let roots = self.profile.update(memory, &arrays, &cache);
            self.roots.extend(roots.into_iter().map(|root| (root, 1.0)));
        }
        let blocks = lock(&self.space.cache).catalog.blocks.len();
        let has_new_code = std::mem::replace(&mut self.blocks, blocks) != blocks;
        self.interval = match self.roots.is_empty() && !has_new_code {
            true => LONGEST_INTERVAL.min(self.interval * 5 / 4),
            false => SHORTEST_INTERVAL,
        };
        self.due = began + self.interval.max(BUDGET * began.elapsed());
        Duration::ZERO
    }

    fn add_superblock(&mut self, root: GuestAddr, share: f64) {
        let cache = &mut *lock(&self.space.cache);
        if !cache.has_room_to_spare(&self.space.memory) {
            return self.roots.clear();
        }
        let Some(grown) = Grower::new(cache, &self.profile).grow(root) else {
            return;
        };
        cache.add_superblock(&self.space.memory, grown.nodes, grown.depends_on);
        // Otherwise a loop would lead back to its root for ever.
        if cache.has_superblock(root) {
            let exits = grown.exits.iter().map(|&(to, part)| (to, share * part));
            self.roots.extend(exits.filter(|it| it.1 >= HOT_EXIT));
        }
    }
}
