//! Asks the kernel where a process's memory is: in which size of page, and on which NUMA node.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use rprof_probes::topology::Topology;
use rprof_probes::{cpulist, thread_cpu_time};
use rprof_translator::Tracer;

use super::Simulation;
use crate::profile::detail::Placement;

/// Samples hold up the program's own mapping calls, so they take only one part in this many of the time.
const BUDGET: u32 = 30;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(25);

/// The NUMA node of each CPU. It is empty on a machine that has only one.
type Nodes = BTreeMap<u32, u32>;

pub struct PlacementSampler {
    nodes: Nodes,
    due: Instant,
}

/// The topology takes a dozen files for each CPU, so it is read only if there are several nodes.
fn read_nodes() -> Nodes {
    let online = fs::read_to_string("/sys/devices/system/node/online").unwrap_or_default();
    if cpulist::parse(online.trim()).is_none_or(|nodes| nodes.len() < 2) {
        return Nodes::new();
    }
    let cpus = Topology::read(Path::new("/")).cpus;
    let nodes: Nodes = cpus
        .iter()
        .filter_map(|cpu| Some((cpu.id, cpu.node?)))
        .collect();
    // Some nodes hold only memory.
    let has_several = nodes.values().min() != nodes.values().max();
    if has_several { nodes } else { Nodes::new() }
}

impl PlacementSampler {
    pub fn new() -> Self {
        Self {
            nodes: read_nodes(),
            due: Instant::now(),
        }
    }

    /// Notes where the memory is that busy blocks have lately fetched.
    pub fn sample(&mut self, simulation: &Simulation, tracer: &Tracer) {
        let began = Instant::now();
        if began < self.due {
            return;
        }
        // By CPU time, so that one sample that is preempted does not put off all the others.
        let cpu_before = thread_cpu_time();
        let accesses = simulation.take_far_accesses(!self.nodes.is_empty());
        for space in tracer.spaces() {
            let mappings = LazyCell::new(|| Mappings::read(space.pid, &self.nodes));
            for access in accesses.iter().filter(|access| access.space == space.id) {
                if let Some(placement) = mappings.placement_of(access.address) {
                    simulation.place(access, placement);
                }
            }
        }
        let cost = thread_cpu_time().saturating_sub(cpu_before);
        self.due = began + SHORTEST_INTERVAL.max(cost * BUDGET);
    }
}

struct Mappings {
    smaps: Vec<(Range<u64>, f64)>,
    numa_maps: String,
    threads_by_node: BTreeMap<u32, f64>,
}

impl Mappings {
    /// The kernel walks the page tables for this, which takes milliseconds for each gigabyte.
    fn read(pid: Pid, nodes: &Nodes) -> Self {
        let text = |name: &str| {
            let bytes = fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let mut mappings = Self::parse(&text("smaps"), String::new());
        if !nodes.is_empty() {
            mappings.numa_maps = text("numa_maps");
            let tasks = fs::read_dir(format!("/proc/{pid}/task"))
                .into_iter()
                .flatten()
                .flatten();
            let cpus = tasks.filter_map(|task| {
                running_cpu(&text(&format!("task/{}/stat", task.file_name().display())))
            });
            mappings.threads_by_node =
                shares(cpus.filter_map(|cpu| Some((*nodes.get(&cpu)?, 1.0))));
        }
        mappings
    }

    fn parse(smaps: &str, numa_maps: String) -> Self {
        let (mut mappings, mut resident) = (Vec::<(Range<u64>, f64)>::new(), 0.0);
        for line in smaps.lines() {
            let mut words = line.split_whitespace();
            let first = words.next().unwrap_or_default();
            let kilobytes = words.next().and_then(|word| word.parse::<f64>().ok());
            match (first, kilobytes, mappings.last_mut()) {
                ("Rss:", Some(size), _) => resident = size,
                ("KernelPageSize:", Some(2048.0..), Some((_, huge))) => *huge = 1.0,
                (
                    "AnonHugePages:" | "ShmemPmdMapped:" | "FilePmdMapped:",
                    Some(size),
                    Some((_, huge)),
                ) => {
                    *huge += size / f64::max(resident, 1.0);
                }
                _ => mappings.extend(address_range(first).map(|range| (range, 0.0))),
            }
        }
        Self {
            smaps: mappings,
            numa_maps,
            threads_by_node: BTreeMap::new(),
        }
    }

    fn placement_of(&self, address: u64) -> Option<Placement> {
        let (range, huge) = self.smaps.iter().find(|it| it.0.contains(&address))?;
        let start = format!("{:08x} ", range.start);
        let line = self.numa_maps.lines().find(|line| line.starts_with(&start));
        let pages = line.unwrap_or_default().split(' ').filter_map(|word| {
            let (node, pages) = word.strip_prefix('N')?.split_once('=')?;
            Some((node.parse().ok()?, pages.parse().ok()?))
        });
        Some(Placement {
            huge_pages: huge.min(1.0),
            pages_by_node: shares(pages),
            threads_by_node: self.threads_by_node.clone(),
        })
    }
}

fn address_range(word: &str) -> Option<Range<u64>> {
    let (start, end) = word.split_once('-')?;
    Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
}

/// The state is the 3rd field of `stat` and the CPU the 39th. The name before them may hold anything.
fn running_cpu(stat: &str) -> Option<u32> {
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state == "R")?;
    fields.nth(35)?.parse().ok()
}

fn shares(amounts: impl Iterator<Item = (u32, f64)>) -> BTreeMap<u32, f64> {
    let mut shares = BTreeMap::<_, f64>::new();
    amounts.for_each(|(node, amount)| *shares.entry(node).or_default() += amount);
    let all = shares.values().sum::<f64>().max(1.0);
    shares.values_mut().for_each(|share| *share /= all);
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_has_its_own_page_size_and_nodes() {
        let smaps = "7f0000000000-7f0000800000 rw-p 00000000 00:00 0\nKernelPageSize: 4 kB\n\
            Rss: 8192 kB\nAnonHugePages: 6144 kB\n\
            7f1000000000-7f1000800000 rw-p 00000000 00:00 0\nRss: 8192 kB\nAnonHugePages: 0 kB\n";
        let numa_maps = "7f0000000000 default anon=2048 N0=512 N1=1536 kernelpagesize_kB=4\n";
        let mappings = Mappings::parse(smaps, numa_maps.into());
        let first = mappings.placement_of(0x7f00_0000_1000).unwrap();
        assert_eq!(
            (first.huge_pages, first.pages_by_node),
            (0.75, [(0, 0.25), (1, 0.75)].into())
        );
        assert_eq!(
            mappings.placement_of(0x7f10_0000_1000).unwrap().huge_pages,
            0.0
        );
        assert_eq!(mappings.placement_of(0x1000), None);
    }

    #[test]
    fn a_running_thread_is_on_the_cpu_that_the_kernel_names() {
        let mut only_this = nix::sched::CpuSet::new();
        let cpu = nix::sched::sched_getcpu().unwrap();
        only_this.set(cpu).unwrap();
        nix::sched::sched_setaffinity(Pid::from_raw(0), &only_this).unwrap();
        let stat = fs::read_to_string("/proc/thread-self/stat").unwrap();
        assert_eq!(running_cpu(&stat), Some(cpu as u32));
    }
}
