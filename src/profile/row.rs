//! The figures of one region, function or loop, or of the whole program.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::detail::{Detail, Part};
use super::level::Level;
use super::{Absence, Figure, RowRanks};

/// `saved_row.rs` says what each field means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub id: String,
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub source_hash: Option<u32>,
    pub module: Option<String>,
    pub caller: Option<Box<Site>>,
    pub calls: Option<u64>,
    pub iterations: Option<u64>,
    pub threads: Option<u32>,
    pub ranks: Option<Box<RowRanks>>,
    pub seconds: Figure<f64>,
    pub cpu_seconds: Option<f64>,
    pub system_seconds: Option<f64>,
    pub marker_seconds: Option<f64>,
    pub distorted: bool,
    pub flops: Figure<u64>,
    pub flops_by_precision: BTreeMap<String, u64>,
    pub flops_by_width: BTreeMap<String, u64>,
    pub flops_by_operation: BTreeMap<String, u64>,
    pub instructions: Figure<u64>,
    pub cycles: Figure<u64>,
    pub load_bytes: Option<u64>,
    pub store_bytes: Option<u64>,
    /// A level that the machine lacks has no key.
    pub bytes: BTreeMap<Level, Figure<u64>>,
    pub detail: Option<Box<Detail>>,
}

impl Row {
    pub fn parts(&self) -> &[Part] {
        self.detail.as_ref().map_or(&[], |detail| &detail.parts)
    }

    /// What says which code it is, and no figure.
    pub fn name_alone(&self) -> Self {
        Self {
            id: self.id.clone(),
            name: self.name.clone(),
            file: self.file.clone(),
            line: self.line,
            source_hash: self.source_hash,
            module: self.module.clone(),
            caller: self.caller.clone(),
            ..Self::default()
        }
    }

    /// The same for all the loops that the compiler made of one.
    pub fn source_loop(&self) -> (&str, &str, Option<&str>, Option<u32>) {
        let id = self.line.map_or(&*self.id, |_| self.function_id());
        (id, &self.name, self.file.as_deref(), self.line)
    }

    /// Of the function that it is, or that it is a compiled loop of.
    pub fn function_id(&self) -> &str {
        let is_number = |it: &str| {
            it.trim_start_matches('d')
                .starts_with(|it: char| it.is_ascii_digit())
        };
        (self.id.rsplit_once('#').filter(|it| is_number(it.1))).map_or(&self.id, |it| it.0)
    }

    pub fn traffic(&self, level: Level) -> &Figure<u64> {
        static ABSENT: Figure<u64> = Figure::Absent(Absence::NoSuchLevel);
        self.bytes.get(&level).unwrap_or(&ABSENT)
    }

    pub fn traffic_mut(&mut self, level: Level) -> &mut Figure<u64> {
        self.bytes.entry(level).or_default()
    }

    pub fn bytes_at(&self, level: Level) -> Option<u64> {
        self.traffic(level).value()
    }

    /// The figures that are counts of events.
    pub fn counts(&self) -> impl Iterator<Item = &Figure<u64>> {
        let plain = [&self.flops, &self.instructions, &self.cycles];
        plain.into_iter().chain(self.bytes.values())
    }

    pub fn has_error_bars(&self) -> bool {
        self.seconds.error().is_some() || self.counts().any(|it| it.error().is_some())
    }

    /// The levels of the machine that the row ran on, measured or not. Each has an L1 and DRAM.
    pub fn levels(&self) -> impl DoubleEndedIterator<Item = Level> {
        Level::ALL.into_iter().filter(|level| {
            matches!(level, Level::L1 | Level::Dram) || self.bytes.contains_key(level)
        })
    }

    /// Static functions in different files can share a name.
    pub fn make_ids_unique(rows: &mut [Self]) {
        let mut uses = BTreeMap::<String, u32>::new();
        for row in rows {
            let count = uses.entry(row.id.clone()).or_default();
            *count += 1;
            if *count > 1 {
                row.id += &format!("~{count}");
            }
        }
    }

    /// Orders by time, then by work.
    pub fn longest_first(&self, other: &Self) -> Ordering {
        let seconds = |row: &Self| row.seconds.value().unwrap_or(-1.0);
        seconds(other)
            .total_cmp(&seconds(self))
            .then(other.flops.value().cmp(&self.flops.value()))
    }
}

/// A line in a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}
