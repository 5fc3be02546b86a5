//! `rprof run` as one rank of a job that a launcher started.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::launcher::{FileName, Placement, host};
use crate::profile::{Job, Level, Machine, Output, Profile, Rank, Source, Warning};
use crate::report::{printable, shell_word};

/// The name of this process's profile. Without a launcher, `%r` is 0.
pub struct Destination {
    pub path: PathBuf,
    /// Matches the profiles of all the ranks, unless they go to a stream.
    pattern: Option<String>,
}

impl Destination {
    pub fn new(template: &Path, placement: Option<Placement>) -> anyhow::Result<Self> {
        let is_stream = Output::names_a_stream(template);
        let name = match placement {
            Some(_) if !is_stream => FileName::for_each_rank(template),
            _ => FileName::new(template),
        };
        let rank = placement.map_or(0, |placement| placement.rank);
        let path = name.fill(&rank.to_string(), &host());
        if let Some(directory) = path.parent().filter(|_| name.varies_in_directory()) {
            std::fs::create_dir_all(directory)
                .with_context(|| format!("cannot make the directory {}", directory.display()))?;
        }
        let around = name.fill("\0", "\0").to_string_lossy().into_owned();
        let quoted = |part: &str| match part {
            "" => String::new(),
            part => shell_word(part),
        };
        let parts: Vec<_> = around.split('\0').map(quoted).collect();
        let pattern = (!is_stream).then(|| parts.join("*"));
        Ok(Self { path, pattern })
    }

    /// What a rank prints instead of a report. Only the first has anything to say.
    pub fn summary(&self, placement: Placement) -> String {
        match &self.pattern {
            Some(pattern) if placement.rank == 0 => format!(
                "rprof: each rank saves its own profile, as rank 0 has in {}.\n\
                 When all have ended, join them with:\n  rprof merge {}\n",
                printable(&self.path.to_string_lossy()),
                printable(pattern)
            ),
            _ => String::new(),
        }
    }
}

pub struct RankRun {
    placement: Placement,
    job: Job,
    node: Machine,
}

impl RankRun {
    pub fn new(placement: Placement, node: Machine) -> Self {
        let rank = Rank {
            number: placement.rank,
            host: host(),
            ranks_on_node: placement.local_size.unwrap_or(1),
            counts_node_traffic: false,
        };
        let job = Job {
            size: placement.size,
            ranks: 1,
            nodes: 1,
            rank: Some(rank),
            node_machine: None,
        };
        Self {
            placement,
            job,
            node,
        }
    }

    /// The rank's share of its node's roofs and caches.
    pub fn machine(&self) -> Machine {
        self.job.machine(&self.node)
    }

    pub fn label(&self, mut profile: Profile) -> Profile {
        let mut job = self.job.clone();
        if let Some(rank) = &mut job.rank {
            rank.counts_node_traffic = share_node_traffic(&mut profile, rank.ranks_on_node);
        }
        profile.job = Some(job);
        profile.set_node_machine(self.node.clone());
        for warning in &mut profile.warnings {
            let remedy =
                "Run for longer, or on one node put `rprof run --twice` before the launcher.";
            warning.message = warning.message.replace("Use --twice.", remedy);
        }
        profile.warnings.extend(self.warning());
        profile
    }

    fn warning(&self) -> Option<Warning> {
        let probed = self.node.compute.iter().map(|roof| roof.threads).max()?;
        match self.placement.local_size {
            None if self.placement.size != Some(1) => Some(Warning::new(
                "node-ranks-unknown",
                "The launcher did not say how many ranks share a node, so each was simulated with \
                 whole caches. DRAM traffic may be too low.",
            )),
            Some(ranks) if ranks > probed => Some(Warning::new(
                "more-ranks-than-cpus",
                format!(
                    "The node has {ranks} ranks, but roofs for only {probed} of its CPUs. If it \
                     has more, run `rprof probe -o FILE` on all of them and pass --machine FILE."
                ),
            )),
            _ => None,
        }
    }
}

/// The memory controllers count for every rank of the node. Returns whether they counted here.
fn share_node_traffic(profile: &mut Profile, ranks: u32) -> bool {
    let mut has_counted = false;
    for row in profile.regions.iter_mut().chain([&mut profile.total]) {
        if let Some(bytes) = row.bytes.get_mut(&Level::Dram)
            && bytes.is_from(Source::Counters)
        {
            *bytes = bytes.map(|bytes| bytes / u64::from(ranks));
            has_counted = true;
        }
    }
    if has_counted && ranks > 1 {
        let message = format!(
            "DRAM traffic was counted for the whole node while this rank was in a row. Its own \
             profile has 1/{ranks} of that, and a merged one has all of it."
        );
        profile.warnings.push(Warning::new("node-traffic", message));
    }
    has_counted
}
