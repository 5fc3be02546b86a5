//! Times each rank of a native run, when the program is a launcher such as `mpirun`.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use nix::unistd::Pid;
use rprof_process::Change;

use crate::launcher::Placement;
use crate::measure::regions::{RegionId, Regions};

/// By rank.
pub type RankTicks = BTreeMap<u32, u64>;

#[derive(Default)]
pub struct Ranks {
    of_threads: HashMap<Pid, u32>,
    /// The ticks at which each rank's first thread began, and its last one ended.
    lives: BTreeMap<u32, Range<u64>>,
}

impl Ranks {
    pub fn note(&mut self, change: Change, now: u64) {
        let tid = match change {
            Change::Began(tid) => {
                let placement = Placement::of_process(tid.as_raw());
                self.of_threads.extend(placement.map(|it| (tid, it.rank)));
                tid
            }
            Change::Ended(tid) => tid,
            _ => return,
        };
        if let Some(&rank) = self.of_threads.get(&tid) {
            self.lives.entry(rank).or_insert(now..now).end = now;
        }
    }

    pub fn total(&self) -> RankTicks {
        let lives = self.lives.iter();
        (lives.map(|(&rank, life)| (rank, life.end.saturating_sub(life.start)))).collect()
    }

    /// A rank's time in a region is that of its longest thread.
    pub fn regions(&self, regions: &Regions) -> HashMap<RegionId, RankTicks> {
        let mut all = HashMap::<_, RankTicks>::new();
        for (region, pid, ticks) in regions.thread_clocks() {
            if let Some(&rank) = self.of_threads.get(&pid) {
                let longest = all.entry(region).or_default().entry(rank).or_default();
                *longest = ticks.max(*longest);
            }
        }
        all
    }
}
