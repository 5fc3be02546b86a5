//! Working sets that lie in one level and clear of the level before.

use std::collections::BTreeMap;

use super::teams::Team;
use crate::topology::Cpu;

/// DRAM kernels work through their memory in blocks of this size.
pub const BLOCK: u64 = 4 << 20;

/// Hypervisors can hide an L3, so the DRAM working set is this large even if caches seem small.
const DRAM_FLOOR: u64 = 256 << 20;

/// Bytes are for each thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkingSet {
    pub level: &'static str,
    pub bytes: u64,
    /// What the level holds; for DRAM, what all caches hold.
    pub capacity: u64,
    pub doubtful: bool,
}

impl WorkingSet {
    pub fn is_dram(&self) -> bool {
        self.level == "DRAM"
    }
}

/// For each instance of `level` that the team uses, its size and how many of the team share it.
fn instances(team: &Team, cpus: &[Cpu], level: u8) -> Vec<(u64, u64)> {
    let mut instances = BTreeMap::new();
    for cache in team.cpus(cpus).filter_map(|cpu| cpu.cache(level)) {
        instances
            .entry(cache.instance)
            .or_insert((cache.bytes, 0))
            .1 += 1;
    }
    instances.into_values().collect()
}

fn cache_bytes_per_thread(team: &Team, cpus: &[Cpu]) -> u64 {
    let all = (1..=4).flat_map(|level| instances(team, cpus, level));
    let total: u64 = all.map(|(bytes, _)| bytes).sum();
    total.div_ceil(team.workers.len() as u64)
}

fn dram_bytes(team: &Team, cpus: &[Cpu]) -> u64 {
    let floor = DRAM_FLOOR / team.workers.len() as u64;
    let bytes = floor.max(4 * cache_bytes_per_thread(team, cpus));
    bytes.next_multiple_of(BLOCK)
}

/// The memory that each worker should have: what its most demanding team wants, cut down from the
/// largest until the sum fits `budget`. `None` if not even a block each does.
pub fn arena_bytes(teams: &[Team], cpus: &[Cpu], budget: u64) -> Option<Vec<u64>> {
    let mut wanted = vec![0; cpus.len()];
    for team in teams {
        let bytes = dram_bytes(team, cpus);
        for &worker in &team.workers {
            wanted[worker] = bytes.max(wanted[worker]);
        }
    }
    let capped = |blocks: u64| wanted.iter().map(move |&bytes| bytes.min(blocks * BLOCK));
    let mut caps = (1..=wanted.iter().max()? / BLOCK).rev();
    let cap = caps.find(|&blocks| capped(blocks).sum::<u64>() <= budget)?;
    Some(capped(cap).collect())
}

/// One working set for each cache level up to L3 and one for DRAM, none larger than `arena`.
pub fn working_sets(team: &Team, cpus: &[Cpu], victim_l3: bool, arena: u64) -> Vec<WorkingSet> {
    let mut sets = Vec::new();
    // The most that any thread can keep in the levels so far.
    let mut nearer = 0;
    for (level, name) in [(1, "L1"), (2, "L2"), (3, "L3")] {
        let instances = instances(team, cpus, level);
        let shares = || instances.iter().map(|(bytes, sharers)| bytes / sharers);
        let (Some(least), Some(most)) = (shares().min(), shares().max()) else {
            continue;
        };
        let capacity = least + if victim_l3 && level == 3 { nearer } else { 0 };
        // Near the start of the plateau: a virtual machine gets only part of the L3 that it sees.
        let bytes = match nearer {
            0 => capacity / 2,
            _ => (3 * nearer).min(nearer.midpoint(capacity)),
        };
        let bytes = bytes.min(arena);
        sets.push(WorkingSet {
            level: name,
            bytes,
            capacity,
            doubtful: bytes < nearer + nearer / 4,
        });
        nearer = most;
    }
    let capacity = cache_bytes_per_thread(team, cpus);
    let bytes = dram_bytes(team, cpus).min(arena / BLOCK * BLOCK);
    sets.push(WorkingSet {
        level: "DRAM",
        bytes,
        capacity,
        doubtful: bytes < 4 * capacity,
    });
    sets
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::teams::{spread, teams, tests::server};

    #[test]
    fn every_working_set_lies_between_its_level_and_the_one_before() {
        let cpus = spread(&server(20));
        for team in teams(&cpus, false) {
            let sets = working_sets(&team, &cpus, true, u64::MAX);
            assert!(sets.iter().all(|set| !set.doubtful), "{sets:?}");
            assert!(sets[..3].iter().all(|set| set.bytes < set.capacity));
            assert!(sets.windows(2).all(|s| s[1].bytes > s[0].capacity));
        }
    }

    #[test]
    fn dram_takes_four_times_all_the_caches_in_use() {
        let cpus = spread(&server(20));
        let all = teams(&cpus, true).pop().unwrap();
        let dram = working_sets(&all, &cpus, true, u64::MAX)[3];
        assert!(80 * dram.bytes >= 4 * 40 * ((32 + 1024 + 1408) << 10));
    }

    #[test]
    fn a_memory_limit_is_kept_and_makes_dram_doubtful() {
        let cpus = &spread(&server(20))[..2];
        let teams = teams(cpus, true);
        let arenas = arena_bytes(&teams, cpus, 100 << 20).unwrap();
        assert_eq!(arenas, [48 << 20, 48 << 20]);
        let sets = working_sets(&teams[0], cpus, true, arenas[0]);
        let doubtful: Vec<bool> = sets.iter().map(|set| set.doubtful).collect();
        assert_eq!(doubtful, [false, false, false, true]);
        assert_eq!(arena_bytes(&teams, cpus, BLOCK), None);
    }

    #[test]
    fn a_machine_without_an_l3_has_no_such_working_set() {
        let mut cpus = server(1);
        cpus.iter_mut().for_each(|cpu| cpu.caches.truncate(2));
        let sets = working_sets(&teams(&cpus, true)[0], &cpus, false, u64::MAX);
        let levels: Vec<_> = sets.iter().map(|set| set.level).collect();
        assert_eq!(levels, ["L1", "L2", "DRAM"]);
    }
}
