//! The CPUs, memory and time that a probe gets, within what the process is allowed.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::plan::teams::{self, Team};
use crate::plan::{Bench, Trial, sizes};
use crate::processor::CpuCache;
use crate::run::Pool;
use crate::system::arena::{Placement, huge_page_bytes};
use crate::system::{Limits, thread};
use crate::topology::{Cpu, Topology};
use crate::{Error, Processor, Warning, arch};

pub struct Setup {
    quick: bool,
    pub processor: Processor,
    online: Topology,
    pub limits: Limits,
    /// Those to use, in spread order.
    pub cpus: Vec<Cpu>,
    pub teams: Vec<Team>,
    pub warnings: Vec<Warning>,
}

/// What the workers were given.
#[derive(Default)]
pub struct Memory {
    /// Bytes for each worker.
    pub local: Vec<u64>,
    pub huge_pages: bool,
    /// Further placements, each with the index of its team.
    pub other: Vec<(usize, Placement)>,
}

impl Setup {
    pub fn new(options: Options) -> Result<Self, Error> {
        let root = Path::new("/");
        let mut setup = Self {
            quick: options.quick,
            processor: arch::processor()?,
            online: Topology::read(root),
            limits: Limits::read(root),
            cpus: Vec::new(),
            teams: Vec::new(),
            warnings: Vec::new(),
        };
        let mut allowed = setup.online.restricted_to(&thread::allowed_cpus()?).cpus;
        setup.complete_caches(&mut allowed);
        setup.cpus = teams::spread(&allowed);
        if let Some(quota) = setup.limits.cpu_quota {
            setup.cpus.truncate(quota.ceil() as usize);
            if quota < setup.cpus.len() as f64 {
                let message = format!(
                    "a quota of {quota:.2} CPUs pauses this process, so only short bursts can \
                     reach the highest roofs"
                );
                setup.warn("cpu-quota", message);
            }
        }
        if let Some(asked) = options.threads {
            let allowed = setup.cpus.len();
            if !(1..=allowed).contains(&(asked as usize)) {
                return Err(Error::Threads { asked, allowed });
            }
            setup.cpus.truncate(asked as usize);
        }
        setup.teams = teams::teams(&setup.cpus, options.quick);
        Ok(setup)
    }

    pub fn warn(&mut self, kind: &str, message: String) {
        let kind = kind.to_owned();
        self.warnings.push(Warning { kind, message });
    }

    /// Falls back on the processor's own account, and then on common sizes.
    fn complete_caches(&mut self, cpus: &mut [Cpu]) {
        let incomplete = |cpu: &&mut Cpu| cpu.cache(1).is_none() || cpu.cache(2).is_none();
        let incomplete: Vec<_> = cpus.iter_mut().filter(incomplete).collect();
        let mut caches = self.processor.caches.clone();
        if !incomplete.is_empty() && caches.len() < 2 {
            let common = [(1, 32 << 10), (2, 1 << 20), (3, 32 << 20)];
            caches = Vec::from(common.map(|(level, bytes)| CpuCache {
                level,
                bytes,
                ways: 8,
                line_bytes: 64,
                instance: 0,
            }));
            let message = "neither sysfs nor the CPU lists the caches, so 32 KiB, 1 MiB and \
                           32 MiB are assumed; give the real sizes with --machine FILE";
            self.warn("caches-assumed", message.into());
        }
        for cpu in incomplete {
            cpu.assume_caches(&caches);
        }
    }

    /// A full probe has one more team, and takes a second more, for each doubling of the cores.
    pub fn budget(&self) -> Duration {
        Duration::from_millis(match self.quick {
            true => 2400,
            false => 9200 + 1000 * self.teams.len().saturating_sub(2) as u64,
        })
    }

    /// The CPUs in use and their SMT siblings.
    pub fn watched(&self) -> Vec<u32> {
        let in_use = |cpu: &&Cpu| self.cpus.iter().any(|used| used.core == cpu.core);
        let cpus = self.online.cpus.iter().filter(in_use).chain(&self.cpus);
        let ids: BTreeSet<u32> = cpus.map(|cpu| cpu.id).collect();
        ids.into_iter().collect()
    }

    pub fn allocate(&mut self, pool: &Pool, deadline: Instant) -> Result<Memory, Error> {
        let free = self.limits.memory_free.unwrap_or(u64::MAX);
        let mut budget = free / 4 * 3;
        let wanted = sizes::arena_bytes(&self.teams, &self.cpus, budget);
        let wanted = wanted.ok_or(Error::Memory { free })?;
        let huge_before = huge_page_bytes();
        let local = pool.allocate(&pool.everyone(), wanted, Placement::Local, deadline)?;
        let total: u64 = local.iter().sum();
        budget -= total;
        let mut memory = Memory {
            huge_pages: huge_page_bytes().saturating_sub(huge_before) > total / 2,
            local,
            other: Vec::new(),
        };
        for (index, placement) in self.other_placements(memory.huge_pages) {
            let workers = &self.teams[index].workers;
            let each = self.bench(index, &memory).arena();
            let outcome = match budget.checked_sub(each * workers.len() as u64) {
                None => Err("too little memory is free".to_owned()),
                Some(left) => {
                    budget = left;
                    match pool.allocate(workers, vec![each; self.cpus.len()], placement, deadline) {
                        Ok(got) if got.iter().all(|&got| got >= each) => Ok(()),
                        Ok(_) => Err("the kernel was slow to provide the memory".to_owned()),
                        Err(Error::Os { source, .. }) => Err(source.to_string()),
                        Err(error) => return Err(error),
                    }
                }
            };
            match outcome {
                Ok(()) => memory.other.push((index, placement)),
                Err(reason) => {
                    let message = format!("{placement} was not measured: {reason}");
                    self.warn("ceiling-skipped", message);
                }
            }
        }
        Ok(memory)
    }

    /// For one thread, small pages and the farthest node. For all, memory on the first thread's
    /// node alone, which is what a serial first touch gives.
    fn other_placements(&self, huge_pages: bool) -> Vec<(usize, Placement)> {
        let mut placements = Vec::new();
        if huge_pages {
            placements.push((0, Placement::SmallPages));
        }
        if self.quick {
            return placements;
        }
        let home = &self.cpus[0];
        let away = self.online.cpus.iter().filter(|cpu| cpu.node != home.node);
        let remote = away.max_by_key(|cpu| (cpu.node.is_some(), cpu.socket != home.socket));
        placements.extend(remote.and_then(|cpu| Some((0, Placement::Node(cpu.node?)))));
        if self.cpus.iter().any(|cpu| cpu.node != home.node) {
            let all = self.teams.iter().rposition(|team| team.in_detail);
            placements.extend(all.zip(home.node.map(Placement::Node)));
        }
        placements
    }

    fn bench<'a>(&'a self, index: usize, memory: &Memory) -> Bench<'a> {
        let team = &self.teams[index];
        let arena = team.workers.iter().map(|&w| memory.local[w]).min();
        let victim = self.processor.victim_l3;
        let other = memory.other.iter().filter(|other| other.0 == index);
        Bench {
            processor: &self.processor,
            cpus: &self.cpus,
            index,
            team,
            sets: sizes::working_sets(team, &self.cpus, victim, arena.unwrap_or(0)),
            placements: other.map(|other| other.1).collect(),
        }
    }

    pub fn trials(&self, memory: &Memory) -> Vec<Trial> {
        let of_team = |index| self.bench(index, memory).trials(self.quick);
        (0..self.teams.len()).flat_map(of_team).collect()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Roofs only, in under three seconds.
    pub quick: bool,
    /// Use at most this many threads.
    pub threads: Option<u32>,
}
