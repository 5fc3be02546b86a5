//! Which ranks have been seen, on which nodes, and what each had to say.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::tally::{list_ranks, list_runs};
use crate::profile::{Level, Machine, Profile, Rank, Warning};

/// Nodes' clocks differ, and starts are saved in whole seconds.
const CLOCK_SLACK_SECONDS: f64 = 5.0;
/// Probes of like nodes differ by less than this factor.
const UNLIKE_ROOFS: f64 = 1.25;

#[derive(Default)]
pub struct SeenRanks {
    /// The number of each rank's node.
    pub nodes: BTreeMap<u32, usize>,
    hosts: HashMap<String, usize>,
    pub duplicated: BTreeSet<u32>,
    pub other_arguments: BTreeSet<u32>,
    partial: BTreeSet<u32>,
    failed: BTreeSet<u32>,
    last_start: Option<(f64, u32)>,
    first_end: Option<(f64, u32)>,
    /// By kind, and by place among a rank's warnings of that kind.
    warnings: BTreeMap<(String, usize), RankWarning>,
    /// A roof is an upper limit, so the node with the fastest memory stands for all.
    pub fastest: Machine,
    lowest_bandwidth: Option<f64>,
    processors: BTreeSet<Option<String>>,
}

struct RankWarning {
    first: (u32, String),
    ranks: BTreeSet<u32>,
    is_same_for_all: bool,
}

impl SeenRanks {
    pub fn node_count(&self) -> usize {
        self.hosts.len()
    }

    pub fn add(&mut self, rank: &Rank, profile: &Profile) {
        let (number, known) = (rank.number, self.hosts.len());
        let node = *self.hosts.entry(rank.host.clone()).or_insert(known);
        self.nodes.insert(number, node);
        self.add_node(profile.node_machine());
        self.partial.extend(profile.partial.then_some(number));
        let has_failed = profile.exit_code.is_some_and(|code| code != 0);
        self.failed.extend(has_failed.then_some(number));
        if let Some(start) = profile.started_at.filter(|_| profile.exit_code.is_some()) {
            let length: f64 = profile.passes.iter().map(|pass| pass.seconds).sum();
            let (start, end) = ((start as f64, number), (start as f64 + length, number));
            self.last_start = self.last_start.filter(|it| *it > start).or(Some(start));
            self.first_end = self.first_end.filter(|it| *it < end).or(Some(end));
        }
        let mut places = HashMap::new();
        for Warning { kind, message } in &profile.warnings {
            let place = *places.entry(kind).and_modify(|it| *it += 1).or_insert(0);
            let warning = self.warnings.entry((kind.clone(), place));
            let warning = warning.or_insert_with(|| RankWarning {
                first: (number, message.clone()),
                ranks: BTreeSet::new(),
                is_same_for_all: true,
            });
            warning.ranks.insert(number);
            warning.is_same_for_all &= warning.first.1 == *message;
        }
    }

    fn add_node(&mut self, node: &Machine) {
        let own = bandwidth(node);
        if self.lowest_bandwidth.is_none() || own > bandwidth(&self.fastest) {
            self.fastest = node.clone();
        }
        self.lowest_bandwidth = Some(self.lowest_bandwidth.map_or(own, |it| it.min(own)));
        self.processors.insert(node.cpu.clone());
    }

    /// Those on the job first, then the ranks' own.
    pub fn warnings(&self, size: Option<u32>) -> Vec<Warning> {
        let about = |ranks: &BTreeSet<u32>, kind, before: &str, after: &str| {
            let list = list_ranks(ranks.iter().copied());
            (!ranks.is_empty()).then(|| Warning::new(kind, format!("{before} {list}. {after}")))
        };
        let of_job = [
            self.missing(size),
            about(
                &self.duplicated,
                "ranks-duplicated",
                "There was more than one profile of",
                "Only the first of each was used; check for files of another run.",
            ),
            about(
                &self.partial,
                "ranks-partial",
                "Only a part of the run was measured for",
                "Sums are too low, and the imbalance is not the program's own.",
            ),
            about(
                &self.failed,
                "ranks-failed",
                "The program failed on",
                "See the job's own output.",
            ),
            about(
                &self.other_arguments,
                "arguments-differ",
                "The program's arguments are not those shown for",
                "Check that all the files are from one run.",
            ),
            self.different_runs(),
            self.unlike_nodes(),
            self.uneven_nodes(),
        ];
        let warnings = self.warnings.iter().map(|((kind, _), warning)| {
            let ranks = list_ranks(warning.ranks.iter().copied());
            let (first, message) = &warning.first;
            let message = match warning.is_same_for_all {
                true => format!("On {ranks}: {message}"),
                false => format!("On {ranks}, with the figures of rank {first}: {message}"),
            };
            Warning::new(kind, message)
        });
        of_job.into_iter().flatten().chain(warnings).collect()
    }

    fn missing(&self, size: Option<u32>) -> Option<Warning> {
        let (mut gaps, mut next) = (Vec::new(), 0);
        for rank in self.nodes.keys().copied().chain(size) {
            gaps.extend((rank > next).then(|| (next, rank - 1)));
            next = next.max(rank.saturating_add(1));
        }
        (!gaps.is_empty()).then(|| {
            let message = format!(
                "There is no profile of {}. Sums and roofs are those of the other {}.",
                list_runs(gaps),
                self.nodes.len()
            );
            Warning::new("ranks-missing", message)
        })
    }

    fn different_runs(&self) -> Option<Warning> {
        let ((start, late), (end, early)) = self.last_start.zip(self.first_end)?;
        (start > end + CLOCK_SLACK_SECONDS).then(|| {
            let message = format!(
                "Rank {late} started {:.0} s after rank {early} had ended, but rates assume that \
                 ranks run at once. Check for files of another run.",
                start - end
            );
            Warning::new("different-runs", message)
        })
    }

    fn unlike_nodes(&self) -> Option<Warning> {
        let (lowest, highest) = (self.lowest_bandwidth?, bandwidth(&self.fastest));
        (self.processors.len() > 1 || highest > UNLIKE_ROOFS * lowest).then(|| {
            let message = format!(
                "The nodes differ in their processors or their DRAM roofs ({lowest:.1} to \
                 {highest:.1} GB/s). All are judged as the one with the highest."
            );
            Warning::new("unlike-nodes", message)
        })
    }

    fn uneven_nodes(&self) -> Option<Warning> {
        let mut counts = vec![0; self.hosts.len()];
        self.nodes.values().for_each(|&node| counts[node] += 1);
        let (fewest, most) = counts.iter().min().zip(counts.iter().max())?;
        (most - fewest > 1).then(|| {
            let message = format!(
                "The nodes had from {fewest} to {most} ranks, but the roofs are for an even \
                 spread. The bandwidth roofs may be too high."
            );
            Warning::new("uneven-nodes", message)
        })
    }
}

fn bandwidth(node: &Machine) -> f64 {
    let dram = node
        .bandwidth
        .iter()
        .filter(|roof| roof.level == Level::Dram.name());
    dram.map(|roof| roof.gbytes_per_s).fold(0.0, f64::max)
}
