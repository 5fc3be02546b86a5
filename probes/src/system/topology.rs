//! Sockets, nodes, cores and caches, from sysfs. Any file may be missing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{cpulist, number, numbered, text};
use crate::Cache;
use crate::processor::CpuCache;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    /// Online CPUs, in order.
    pub cpus: Vec<Cpu>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cpu {
    pub id: u32,
    /// The lowest CPU of the same core.
    pub core: u32,
    pub socket: u32,
    pub node: Option<u32>,
    /// Only on hybrid CPUs.
    pub core_type: Option<CoreType>,
    pub max_khz: Option<u64>,
    /// Data caches, nearest first.
    pub caches: Vec<CpuCache>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CoreType {
    Performance,
    Efficiency,
}

impl CoreType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Performance => "P",
            Self::Efficiency => "E",
        }
    }
}

impl Cpu {
    pub fn cache(&self, level: u8) -> Option<&CpuCache> {
        self.caches.iter().find(|cache| cache.level == level)
    }

    /// Without better knowledge, L1 and L2 belong to a core and the rest to a socket.
    fn usual_instance(&self, level: u8) -> u32 {
        if level <= 2 { self.core } else { self.socket }
    }

    /// Stands in for caches that sysfs does not list.
    pub fn assume_caches(&mut self, caches: &[CpuCache]) {
        let own = |cache: &CpuCache| CpuCache {
            instance: self.usual_instance(cache.level),
            ..*cache
        };
        self.caches = caches.iter().map(own).collect();
    }
}

impl Topology {
    /// Reads the `sys` directory under `root`.
    pub fn read(root: &Path) -> Self {
        let devices = root.join("sys/devices");
        let directory = devices.join("system/cpu");
        let online = set(&directory, "online", "").unwrap_or_else(|| {
            let is_online = |id: &u32| number(directory.join(format!("cpu{id}/online"))) != Some(0);
            let present = numbered(&directory, "cpu");
            present.into_iter().filter(is_online).collect()
        });
        let nodes = read_nodes(&devices.join("system/node"));
        let read = |&id: &u32| Cpu {
            node: nodes.get(&id).copied(),
            ..read_cpu(&directory.join(format!("cpu{id}")), id)
        };
        let mut cpus: Vec<Cpu> = online.iter().map(read).collect();
        assign_core_types(&mut cpus, &devices);
        Self { cpus }
    }

    /// The CPUs in `allowed`. One that sysfs does not know counts as a core of its own.
    pub fn restricted_to(&self, allowed: &[u32]) -> Self {
        let describe = |&id: &u32| {
            let known = self.cpus.iter().find(|cpu| cpu.id == id);
            known.cloned().unwrap_or(Cpu {
                id,
                core: id,
                ..Cpu::default()
            })
        };
        Self {
            cpus: allowed.iter().map(describe).collect(),
        }
    }

    pub fn sockets(&self) -> u32 {
        self.distinct(|cpu| Some(cpu.socket))
    }

    pub fn numa_nodes(&self) -> u32 {
        self.distinct(|cpu| cpu.node).max(1)
    }

    pub fn cores(&self) -> u32 {
        self.distinct(|cpu| Some(cpu.core))
    }

    /// The first CPU's caches up to L3, each with the number of instances that all CPUs have.
    pub fn caches(&self, victim_l3: bool) -> Vec<Cache> {
        let first = self.cpus.first().into_iter().flat_map(|cpu| &cpu.caches);
        first
            .filter(|cache| cache.level <= 3)
            .map(|cache| Cache {
                level: cache.level,
                bytes: cache.bytes,
                ways: cache.ways,
                line_bytes: cache.line_bytes,
                instances: self.distinct(|cpu| Some(cpu.cache(cache.level)?.instance)),
                victim: victim_l3 && cache.level == 3,
                ..Cache::default()
            })
            .collect()
    }

    fn distinct(&self, key: impl Fn(&Cpu) -> Option<u32>) -> u32 {
        let keys: BTreeSet<_> = self.cpus.iter().filter_map(key).collect();
        keys.len() as u32
    }
}

/// A set of CPUs that is not empty, from its list or else its mask.
fn set(directory: &Path, list: &str, mask: &str) -> Option<Vec<u32>> {
    let from_list = text(directory.join(list)).and_then(|list| cpulist::parse(&list));
    let cpus = from_list.or_else(|| cpulist::parse_mask(&text(directory.join(mask))?));
    cpus.filter(|cpus| !cpus.is_empty())
}

fn read_nodes(directory: &Path) -> BTreeMap<u32, u32> {
    let cpus_of = |node: u32| {
        let cpus = set(&directory.join(format!("node{node}")), "cpulist", "cpumap");
        cpus.into_iter().flatten().map(move |cpu| (cpu, node))
    };
    let nodes = numbered(directory, "node");
    nodes.into_iter().flat_map(cpus_of).collect()
}

fn read_cpu(directory: &Path, id: u32) -> Cpu {
    let topology = directory.join("topology");
    let siblings = set(&topology, "thread_siblings_list", "thread_siblings");
    let mut cpu = Cpu {
        id,
        core: siblings.map_or(id, |siblings| siblings[0]),
        socket: number(topology.join("physical_package_id")).unwrap_or(0),
        max_khz: number(directory.join("cpufreq/cpuinfo_max_freq")),
        ..Cpu::default()
    };
    let read = |index| read_cache(&directory.join(format!("cache/index{index}")), &cpu);
    let indices = numbered(&directory.join("cache"), "index");
    cpu.caches = indices.into_iter().filter_map(read).collect();
    cpu.caches.sort_by_key(|cache| cache.level);
    cpu.caches.dedup_by_key(|cache| cache.level);
    cpu
}

fn read_cache(directory: &Path, cpu: &Cpu) -> Option<CpuCache> {
    if text(directory.join("type")).as_deref() == Some("Instruction") {
        return None;
    }
    let level = number(directory.join("level")).filter(|level| (1..=4).contains(level))?;
    let kib: u32 = text(directory.join("size"))?
        .strip_suffix('K')?
        .parse()
        .ok()?;
    let positive = |name| number(directory.join(name)).filter(|&value: &u32| value > 0);
    let sharers = set(directory, "shared_cpu_list", "shared_cpu_map");
    (kib > 0).then(|| CpuCache {
        level,
        bytes: u64::from(kib) << 10,
        ways: positive("ways_of_associativity").unwrap_or(8),
        line_bytes: positive("coherency_line_size").unwrap_or(64),
        instance: sharers.map_or(cpu.usual_instance(level), |sharers| sharers[0]),
    })
}

/// The kernel names the types where it has a PMU for each. Elsewhere their L1 sizes tell them apart.
fn assign_core_types(cpus: &mut [Cpu], devices: &Path) {
    let l1 = |cpu: &Cpu| cpu.cache(1).map(|cache| cache.bytes);
    let largest = cpus.iter().filter_map(l1).max();
    let performance = set(devices, "cpu_core/cpus", "");
    let is_small = |cpu: &Cpu| match &performance {
        Some(performance) => !performance.contains(&cpu.id),
        None => l1(cpu).is_some() && l1(cpu) < largest,
    };
    if cpus.iter().any(is_small) {
        for cpu in cpus {
            cpu.core_type = Some(match is_small(cpu) {
                true => CoreType::Efficiency,
                false => CoreType::Performance,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::tree;

    #[test]
    fn without_sysfs_each_allowed_cpu_is_a_core() {
        let topology = Topology::read(tree(&[]).path()).restricted_to(&[3, 5]);
        assert_eq!((topology.sockets(), topology.cores()), (1, 2));
        assert_eq!(topology.caches(true), []);
    }

    #[test]
    fn missing_and_damaged_files_leave_the_rest_usable() {
        let root = tree(&[
            ("sys/devices/system/cpu/cpu0/online", "0"),
            ("sys/devices/system/cpu/cpu1/cache/index0/level", "1"),
            ("sys/devices/system/cpu/cpu1/cache/index0/size", "32K"),
            ("sys/devices/system/cpu/cpu1/cache/index1/level", "2"),
            ("sys/devices/system/cpu/cpu1/cache/index1/size", "lots"),
            ("sys/devices/system/cpu/cpu1/topology/thread_siblings", ""),
        ]);
        let topology = Topology::read(root.path());
        assert_eq!(topology.cpus.len(), 1);
        let caches = topology.caches(false);
        assert_eq!(caches.len(), 1);
        assert_eq!((caches[0].bytes, caches[0].line_bytes), (32 << 10, 64));
    }
}
