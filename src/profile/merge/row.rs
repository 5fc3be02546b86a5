//! Joins the rows that ranks have for the same region, function or loop.

use std::collections::BTreeMap;

use super::figures::{Longest, Sum, Workers};
use super::tally::Tally;
use crate::profile::{Level, Rank, Row, Source};

/// Why a joined row says less than its ranks' rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    NotOnEveryRank,
    TooLarge,
    MixedSources,
}

pub struct RowSum {
    /// The name, and the plain sums so far.
    row: Row,
    pub tally: Tally,
    seconds: Longest,
    flops: Sum,
    workers: Workers,
    bytes: BTreeMap<String, Sum>,
    /// By host, the DRAM traffic that one rank counted for its whole node.
    node_traffic: BTreeMap<String, Row>,
}

impl RowSum {
    pub fn new(first: &Row, tally: Tally) -> Self {
        Self {
            row: Row {
                id: first.id.clone(),
                name: first.name.clone(),
                module: first.module.clone(),
                calls: Some(0),
                iterations: Some(0),
                threads: Some(0),
                cpu_seconds: Some(0.0),
                system_seconds: Some(0.0),
                instructions: Some(0),
                cycles: Some(0),
                load_bytes: Some(0),
                store_bytes: Some(0),
                ..Row::default()
            },
            tally,
            seconds: Longest::default(),
            flops: Sum::default(),
            workers: Workers::default(),
            bytes: BTreeMap::new(),
            node_traffic: BTreeMap::new(),
        }
    }

    pub fn name(&self) -> &str {
        &self.row.name
    }

    pub fn add(&mut self, rank: &Rank, part: &Row) {
        self.tally.add(rank.number, part);
        self.seconds.add(part);
        self.workers.add(part);
        self.flops.add(part.flops, part, "flops");
        for (level, &bytes) in &part.bytes {
            entry(&mut self.bytes, level).add(bytes, part, level);
        }
        self.add_plain(part);
        let dram = Level::Dram.name();
        if rank.counts_node_traffic && part.source.get(dram) == Some(&Source::Counters) {
            let bytes = (part.bytes_at(Level::Dram))
                .and_then(|share| share.checked_mul(rank.ranks_on_node.into()));
            // Where several ranks of a node counted, they all saw the same traffic.
            let most = entry(&mut self.node_traffic, &rank.host);
            if bytes > most.bytes_at(Level::Dram) {
                most.bytes.insert(dram.into(), bytes);
                (most.source, most.error) = (part.source.clone(), part.error.clone());
                most.coverage = part.coverage.clone();
            }
        }
    }

    fn add_plain(&mut self, part: &Row) {
        let row = &mut self.row;
        if row.file.is_none() {
            (row.file, row.line) = (part.file.clone(), part.line);
        }
        for (sum, count) in [
            (&mut row.calls, part.calls),
            (&mut row.iterations, part.iterations),
            (&mut row.instructions, part.instructions),
            (&mut row.cycles, part.cycles),
            (&mut row.load_bytes, part.load_bytes),
            (&mut row.store_bytes, part.store_bytes),
        ] {
            *sum = sum.zip(count).and_then(|(sum, it)| sum.checked_add(it));
        }
        for (sum, seconds) in [
            (&mut row.cpu_seconds, part.cpu_seconds),
            (&mut row.system_seconds, part.system_seconds),
        ] {
            *sum = sum.zip(seconds).map(|(sum, seconds)| sum + seconds);
        }
        match (&mut row.detail, &part.detail) {
            (Some(sum), Some(detail)) => sum.add(detail),
            (None, detail) => row.detail = detail.clone(),
            (Some(_), None) => {}
        }
        // A rank that was not timed in the row still had a thread in it.
        let threads = part.threads.or(part.seconds.is_none().then_some(1));
        row.threads = (row.threads.zip(threads)).and_then(|(sum, it)| sum.checked_add(it));
        for (sums, flops) in [
            (&mut row.flops_by_precision, &part.flops_by_precision),
            (&mut row.flops_by_width, &part.flops_by_width),
            (&mut row.flops_by_operation, &part.flops_by_operation),
        ] {
            for (kind, &flops) in flops {
                let sum = entry(sums, kind);
                *sum = sum.saturating_add(flops);
            }
        }
    }

    /// `nodes` is how many the row was entered on.
    pub fn finish(mut self, nodes: usize, mut note: impl FnMut(Loss)) -> Row {
        let (mut row, ranks) = (self.row, self.tally.ranks().len());
        self.seconds.write(&mut row, ranks);
        if self.seconds.parts > 0 && !self.seconds.is_known(ranks) {
            note(Loss::NotOnEveryRank);
        } else if self.seconds.basis.is_mixed {
            note(Loss::MixedSources);
        }
        let mut write = |row: &mut Row, sum: &Sum, figure: &str, parts| {
            let value = sum.write(row, figure, parts);
            match value {
                None if sum.parts == parts => note(Loss::TooLarge),
                None if sum.parts > 0 => note(Loss::NotOnEveryRank),
                Some(_) if sum.basis.is_mixed => note(Loss::MixedSources),
                _ => {}
            }
            value
        };
        row.flops = write(&mut row, &self.flops, "flops", ranks);
        if !self.node_traffic.is_empty() {
            let (dram, mut sum) = (Level::Dram.name(), Sum::default());
            for node in self.node_traffic.values() {
                sum.add(node.bytes_at(Level::Dram), node, dram);
            }
            let bytes = write(&mut row, &sum, dram, nodes);
            row.bytes.insert(dram.into(), bytes);
            self.bytes.remove(dram);
        }
        for (level, sum) in &self.bytes {
            let bytes = write(&mut row, sum, level, ranks);
            row.bytes.insert(level.clone(), bytes);
        }
        if row.flops.is_none() {
            row.flops_by_precision.clear();
            row.flops_by_width.clear();
            row.flops_by_operation.clear();
        }
        row.threads = row.threads.filter(|_| self.seconds.parts > 0);
        if let Some(detail) = &mut row.detail {
            detail.team = self.workers.team(row.flops);
        }
        row.ranks = Some(self.tally.finish());
        row
    }
}

/// Unlike `BTreeMap::entry`, it copies the key only when that is new.
fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("the key was just inserted")
}
