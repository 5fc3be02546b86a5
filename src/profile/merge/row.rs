//! Joins the rows that ranks have for the same region, function or loop.

use std::collections::BTreeMap;

use super::figures::{Longest, Sum, Workers};
use super::tally::Tally;
use crate::profile::{Absence, Figure, Level, Rank, Row, Source};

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
    instructions: Sum,
    cycles: Sum,
    bytes: BTreeMap<Level, Sum>,
    /// By host, the DRAM traffic that one rank counted for its whole node.
    node_traffic: BTreeMap<String, Figure<u64>>,
}

impl RowSum {
    pub fn new(first: &Row, tally: Tally) -> Self {
        Self {
            row: Row {
                calls: Some(0),
                iterations: Some(0),
                threads: Some(0),
                cpu_seconds: Some(0.0),
                system_seconds: Some(0.0),

                load_bytes: Some(0),
                store_bytes: Some(0),
                ..first.name_alone()
            },
            tally,
            seconds: Longest::default(),
            flops: Sum::default(),
            workers: Workers::default(),
            instructions: Sum::default(),
            cycles: Sum::default(),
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
        self.flops.add(&part.flops);
        self.instructions.add(&part.instructions);
        self.cycles.add(&part.cycles);
        for (&level, bytes) in &part.bytes {
            self.bytes.entry(level).or_default().add(bytes);
        }
        self.add_plain(part);
        let share = part.traffic(Level::Dram);
        if rank.counts_node_traffic && share.is_from(Source::Counters) {
            let bytes = share
                .value()
                .and_then(|share| share.checked_mul(rank.ranks_on_node.into()));
            // Where several ranks of a node counted, they all saw the same traffic.
            let most = entry(&mut self.node_traffic, &rank.host);
            if let Some(bytes) = bytes.filter(|_| bytes > most.value()) {
                *most = share.map(|_| bytes);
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
        let threads = part.threads.or(part.seconds.value().is_none().then_some(1));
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
    pub fn finish(mut self, nodes: usize, mut warning: impl FnMut(Loss)) -> Row {
        let (mut row, ranks) = (self.row, self.tally.ranks().len());
        self.seconds.write(&mut row, ranks);
        if self.seconds.parts > 0 && !self.seconds.is_known(ranks) {
            warning(Loss::NotOnEveryRank);
        } else if self.seconds.basis.is_mixed {
            warning(Loss::MixedSources);
        }
        let mut figure = |sum: &Sum, parts| {
            let figure = sum.figure(parts);
            match figure {
                Figure::Absent(Absence::TooLarge) => warning(Loss::TooLarge),
                Figure::Absent(Absence::NotOnEveryRank) => warning(Loss::NotOnEveryRank),
                Figure::Measured(_) if sum.basis.is_mixed => warning(Loss::MixedSources),
                _ => {}
            }
            figure
        };
        row.flops = figure(&self.flops, ranks);
        row.instructions = self.instructions.figure(ranks);
        row.cycles = self.cycles.figure(ranks);
        if !self.node_traffic.is_empty() {
            let mut sum = Sum::default();
            self.node_traffic.values().for_each(|node| sum.add(node));
            row.bytes.insert(Level::Dram, figure(&sum, nodes));
            self.bytes.remove(&Level::Dram);
        }
        for (&level, sum) in &self.bytes {
            row.bytes.insert(level, figure(sum, ranks));
        }
        if row.flops.value().is_none() {
            row.flops_by_precision.clear();
            row.flops_by_width.clear();
            row.flops_by_operation.clear();
        }
        row.threads = row.threads.filter(|_| self.seconds.parts > 0);
        if let Some(detail) = &mut row.detail {
            detail.team = self.workers.team(row.flops.value());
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
