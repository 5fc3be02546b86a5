//! Which CPUs work together for each thread count.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::system::topology::{CoreType, Cpu};

#[derive(Clone, Debug, PartialEq)]
pub struct Team {
    /// Indices into the spread order.
    pub workers: Vec<usize>,
    /// Set for a team that stands for one kind of core of a hybrid CPU.
    pub core_type: Option<CoreType>,
    /// Has its ceilings measured as well as its roofs.
    pub in_detail: bool,
}

impl Team {
    pub fn cpus<'a>(&'a self, cpus: &'a [Cpu]) -> impl Iterator<Item = &'a Cpu> {
        self.workers.iter().map(|&worker| &cpus[worker])
    }

    /// Its workers, less those that share a core with an earlier one.
    pub fn one_per_core(&self, cpus: &[Cpu]) -> Vec<usize> {
        let mut seen = std::collections::BTreeSet::new();
        let workers = self.workers.iter().copied();
        workers.filter(|&w| seen.insert(cpus[w].core)).collect()
    }
}

/// Orders CPUs so that the first n reach the highest roofs that any n can: fast cores before slow
/// ones, SMT siblings last, and spread over sockets, nodes and caches.
pub fn spread(cpus: &[Cpu]) -> Vec<Cpu> {
    fn nth<K: Ord>(counts: &mut BTreeMap<K, usize>, key: K) -> usize {
        *counts.entry(key).and_modify(|n| *n += 1).or_insert(0)
    }
    let mut cpus = cpus.to_vec();
    cpus.sort_by_key(|cpu| (cpu.core_type, Reverse(cpu.max_khz), cpu.id));
    let mut counts = BTreeMap::new();
    let mut keyed: Vec<_> = cpus
        .into_iter()
        .map(|cpu| {
            let instance = |level| cpu.cache(level).map(|cache| cache.instance);
            let domains = [
                (Some(cpu.core), None),
                (instance(2), None),
                (instance(3), cpu.node),
                (Some(cpu.socket), cpu.node),
                (Some(cpu.socket), None),
            ];
            // Each rank counts the earlier CPUs of a wider domain that tie on the ranks so far.
            let mut ranks = Vec::new();
            for domain in domains {
                ranks.push(nth(&mut counts, (ranks.clone(), domain)));
            }
            ((ranks[0], cpu.core_type, ranks), cpu)
        })
        .collect();
    keyed.sort_by(|a, b| a.0.cmp(&b.0));
    keyed.into_iter().map(|(_, cpu)| cpu).collect()
}

/// One thread, all cores and all threads; unless `quick`, also the powers of two between them and
/// each kind of core alone. The first team is the one of one thread.
pub fn teams(cpus: &[Cpu], quick: bool) -> Vec<Team> {
    let first = |count: usize| Team {
        workers: (0..count).collect(),
        core_type: None,
        in_detail: count == 1 || count == cpus.len(),
    };
    let cores = first(cpus.len()).one_per_core(cpus).len();
    let mut counts = vec![1, cores, cpus.len()];
    if !quick {
        counts.extend((1..).map(|power| 1 << power).take_while(|&n| n < cores));
    }
    counts.sort_unstable();
    counts.dedup();
    let mut teams: Vec<Team> = counts.into_iter().map(first).collect();

    let hybrid = cpus.iter().any(|cpu| cpu.core_type != cpus[0].core_type);
    if hybrid && !quick {
        for core_type in [CoreType::Performance, CoreType::Efficiency].map(Some) {
            let of_type = |&worker: &usize| cpus[worker].core_type == core_type;
            let all: Vec<usize> = (0..cpus.len()).filter(of_type).collect();
            teams.extend([all[..1].to_vec(), all].map(|workers| Team {
                workers,
                core_type,
                in_detail: false,
            }));
        }
        teams.dedup();
    }
    teams
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::processor::CpuCache;

    /// Two sockets of `cores` cores with two threads each, numbered a socket at a time.
    pub fn server(cores: u32) -> Vec<Cpu> {
        let cpu = |id: u32| {
            let core = id % (2 * cores);
            let cache = |level, bytes, instance| CpuCache {
                level,
                bytes,
                ways: 8,
                line_bytes: 64,
                instance,
            };
            Cpu {
                id,
                core,
                socket: core / cores,
                node: Some(core / cores),
                caches: vec![
                    cache(1, 32 << 10, core),
                    cache(2, 1 << 20, core),
                    cache(3, u64::from(cores) * (1408 << 10), core / cores),
                ],
                ..Cpu::default()
            }
        };
        (0..4 * cores).map(cpu).collect()
    }

    fn sizes(teams: &[Team]) -> Vec<usize> {
        teams.iter().map(|team| team.workers.len()).collect()
    }

    #[test]
    fn sockets_alternate_and_siblings_come_last() {
        let ids: Vec<u32> = spread(&server(2)).iter().map(|cpu| cpu.id).collect();
        assert_eq!(ids, [0, 2, 1, 3, 4, 6, 5, 7]);
    }

    #[test]
    fn the_number_of_teams_is_logarithmic() {
        let cpus = spread(&server(20));
        assert_eq!(sizes(&teams(&cpus, false)), [1, 2, 4, 8, 16, 32, 40, 80]);
        assert_eq!(sizes(&teams(&cpus, true)), [1, 40, 80]);
        assert_eq!(sizes(&teams(&cpus[..1], false)), [1]);
    }

    #[test]
    fn each_kind_of_core_is_also_measured_alone() {
        let mut cpus = server(2);
        for cpu in &mut cpus {
            cpu.core_type = Some(match cpu.core {
                3 => CoreType::Performance,
                _ => CoreType::Efficiency,
            });
        }
        let cpus = spread(&cpus);
        assert_eq!(cpus[0].id, 3);
        let mut teams = teams(&cpus, false);
        teams.retain(|team| team.core_type.is_some());
        assert_eq!(sizes(&teams), [1, 2, 1, 6]);
        for team in teams {
            assert!(team.cpus(&cpus).all(|c| c.core_type == team.core_type));
        }
    }
}
