//! What a profile says of the ranks of a parallel job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::row_ranks::{RankRow, RowRanks};
use super::{Figure, Level, Machine, Row};

/// The ranks that a profile covers: one of a job's, or several joined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Job {
    /// How many ranks the launcher started, if it said.
    pub size: Option<u32>,
    /// How many of them the profile covers.
    pub ranks: u32,
    /// How many nodes those ran on.
    pub nodes: u32,
    /// Only in the profile of a single rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    /// One whole node, where the profile's `machine` is a rank's share of it or several nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_machine: Option<Machine>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rank {
    pub number: u32,
    pub host: String,
    /// How many of the job's ranks share its node, itself among them.
    pub ranks_on_node: u32,
    /// Its DRAM bytes from counters are its node's, divided by `ranks_on_node`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_node_traffic: bool,
}

impl Job {
    pub fn lacks_ranks(&self) -> bool {
        self.size.is_some_and(|size| self.ranks < size) && self.rank.is_none()
    }
}

impl Row {
    /// The elapsed time to set `cpu_seconds` against: summed over ranks, as far as that is known.
    pub fn summed_seconds(&self) -> Option<f64> {
        let seconds = self.seconds.value()?;
        let of_ranks = |ranks: &RowRanks| {
            let most = seconds * f64::from(ranks.count);
            let by_cpu = || Some((self.cpu_seconds? / ranks.cpu_per_second?).min(most));
            by_cpu().or_else(|| ranks.summed_seconds())
        };
        Some(seconds.max(self.ranks.as_deref().and_then(of_ranks).unwrap_or(0.0)))
    }
}

impl RowRanks {
    fn summed_seconds(&self) -> Option<f64> {
        Some(self.seconds?.mean * f64::from(self.count))
    }

    /// For a row that takes its time from an `other` run, which may not have timed each rank. What
    /// tells waiting from work is kept.
    pub fn take_times(&mut self, other: Option<&Self>) {
        let other = other.filter(|it| it.count == self.count);
        let cpu: Option<f64> = self.each.iter().map(|part| part.cpu_seconds).sum();
        let ratio = cpu.zip(self.summed_seconds()).map(|(cpu, all)| cpu / all);
        self.cpu_per_second = ratio.filter(|ratio| ratio.is_normal());
        self.seconds = other.and_then(|it| it.seconds);
        for part in &mut self.each {
            let same = other.and_then(|it| it.each.iter().find(|it| it.rank == part.rank));
            (part.seconds, part.cpu_seconds) = (same.and_then(|it| it.seconds), None);
            part.error.remove("seconds");
        }
    }
}

impl RankRow {
    /// A time that tracing distorted is left out.
    pub fn of(rank: u32, row: &Row) -> Self {
        let levels = || row.bytes.iter().map(|(level, bytes)| (level.name(), bytes));
        let counts = [
            ("flops", &row.flops),
            ("instructions", &row.instructions),
            ("cycles", &row.cycles),
        ];
        let errors = (counts.into_iter().chain(levels())).map(|(key, count)| (key, count.error()));
        let errors = errors.chain([("seconds", row.seconds.error())]);
        Self {
            rank,
            calls: row.calls,
            threads: row.threads,
            seconds: row.seconds.value().filter(|_| !row.distorted),
            cpu_seconds: row.cpu_seconds.filter(|_| !row.distorted),
            flops: row.flops.value(),
            bytes: levels()
                .map(|(key, bytes)| (key.into(), bytes.value()))
                .collect(),
            error: errors
                .filter_map(|(key, error)| Some((key.into(), error?)))
                .collect(),
        }
    }

    /// As a row, with the name and the sources of the `whole` that it is a part of.
    pub fn within(&self, whole: &Row) -> Row {
        let error = |key: &str| self.error.get(key).copied();
        let count = |key, value, like: &Figure<u64>| {
            Figure::from(value)
                .with_source(like.source().cloned())
                .with_error(error(key))
        };
        let bytes = Level::ALL.into_iter().filter_map(|level| {
            let value = *self.bytes.get(level.name())?;
            Some((level, count(level.name(), value, whole.traffic(level))))
        });
        Row {
            name: whole.name.clone(),
            threads: self.threads,
            seconds: Figure::from(self.seconds).with_error(error("seconds")),
            flops: count("flops", self.flops, &whole.flops),
            bytes: bytes.collect(),
            ..Row::default()
        }
    }
}
