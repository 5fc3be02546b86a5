//! A row as format 1 spells it: plain values, with their sources and errors in maps beside them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::detail::Detail;
use super::{Figure, Level, Row, Source};

/// A figure that was not measured is `None`, never 0.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Row")]
pub struct SavedRow {
    id: String,
    name: String,
    /// The source file of a function or loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    /// Of a loop's text, by which `diff` knows it after its lines have moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    source_hash: Option<u32>,
    /// The executable or library that holds a function or loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<String>,
    /// For a library's code, the user's line that most of its time was called from.
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<Box<super::Site>>,
    /// For a loop, how often it was entered.
    calls: Option<u64>,
    /// A loop's iterations, over all its calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    iterations: Option<u64>,
    /// How many threads worked in the row at once.
    threads: Option<u32>,
    /// Only in a profile of several ranks.
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<Box<super::RowRanks>>,
    seconds: Option<f64>,
    cpu_seconds: Option<f64>,
    system_seconds: Option<f64>,
    /// The part of `seconds` that markers took.
    #[serde(skip_serializing_if = "Option::is_none")]
    marker_seconds: Option<f64>,
    /// `seconds` includes the slowdown of tracing, so no rate follows from it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    distorted: bool,
    flops: Option<u64>,
    /// Keys: `f64`, `f32`, `f16`, `bf16`, `x87`.
    #[serde(deserialize_with = "without_nulls")]
    #[schemars(with = "Option<BTreeMap<String, Option<u64>>>")]
    flops_by_precision: BTreeMap<String, u64>,
    /// Keys: `scalar`, `64`, `128`, `256`, `512`, `tile`.
    #[serde(deserialize_with = "without_nulls")]
    #[schemars(with = "Option<BTreeMap<String, Option<u64>>>")]
    flops_by_width: BTreeMap<String, u64>,
    /// Keys: `add`, `multiply`, `fma`, `divide`, `sqrt`, `minmax`, `estimate`, `dot`,
    /// `transcendental`.
    #[serde(deserialize_with = "without_nulls")]
    #[schemars(with = "Option<BTreeMap<String, Option<u64>>>")]
    flops_by_operation: BTreeMap<String, u64>,
    instructions: Option<u64>,
    /// In user mode, summed over threads. Only counters give them.
    #[serde(skip_serializing_if = "Option::is_none")]
    cycles: Option<u64>,
    load_bytes: Option<u64>,
    store_bytes: Option<u64>,
    /// Keyed by [`Level::name`]. A level that the machine lacks has no key.
    bytes: BTreeMap<String, Option<u64>>,
    /// Keyed by `seconds`, `flops` or a level's name, as `error` is.
    #[serde(deserialize_with = "without_nulls")]
    #[schemars(with = "Option<BTreeMap<String, Option<Source>>>")]
    source: BTreeMap<String, Source>,
    /// Relative, at 95%. At 1 or more the figure is only known to be below `1 + error` times its
    /// value. An exact figure has no key.
    #[serde(deserialize_with = "errors")]
    #[schemars(with = "BTreeMap<String, Option<f64>>")]
    error: BTreeMap<String, f64>,
    /// For a figure scaled up from multiplexed counters, the share of the time that they counted.
    #[serde(
        skip_serializing_if = "BTreeMap::is_empty",
        deserialize_with = "without_nulls"
    )]
    #[schemars(with = "Option<BTreeMap<String, Option<f64>>>")]
    coverage: BTreeMap<String, f64>,
    /// Only rows that take a notable share of the time have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Box<Detail>>,
}

/// What was not measured may be written as `null`, for a whole map or one key.
fn without_nulls<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    let entries = Option::<BTreeMap<String, Option<T>>>::deserialize(from)?
        .into_iter()
        .flatten();
    Ok(entries
        .filter_map(|(key, value)| Some((key, value?)))
        .collect())
}

/// JSON writes an infinite error as `null`. Without its key, the figure would pass as exact.
fn errors<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, f64>, D::Error> {
    let entries = BTreeMap::<String, Option<f64>>::deserialize(from)?.into_iter();
    Ok(entries
        .map(|(key, error)| (key, error.unwrap_or(f64::MAX)))
        .collect())
}

/// Builds one kind of row from the other. The fields listed here are the same in both.
macro_rules! convert {
    ($from:ident, $($rest:tt)*) => {
        convert!(@ $from [
            id name file line source_hash module caller calls iterations threads ranks cpu_seconds system_seconds
            marker_seconds distorted flops_by_precision flops_by_width flops_by_operation
            load_bytes store_bytes detail
        ] $($rest)*)
    };
    (@ $from:ident [$($same:ident)*] $($rest:tt)*) => {
        Self { $($same: $from.$same,)* $($rest)* }
    };
}

impl Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SavedRow::from(self.clone()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SavedRow::deserialize(deserializer).map(Self::from)
    }
}

impl JsonSchema for Row {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        SavedRow::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        SavedRow::json_schema(generator)
    }
}

impl From<SavedRow> for Row {
    fn from(mut saved: SavedRow) -> Self {
        let values = Level::ALL.map(|level| Some((level, *saved.bytes.get(level.name())?)));
        let values = values.into_iter().flatten();
        let bytes = values.map(|(level, value)| (level, saved.take(level.name(), value)));
        let bytes = bytes.collect();
        let seconds = saved.take("seconds", saved.seconds);
        let flops = saved.take("flops", saved.flops);
        let instructions = saved.take("instructions", saved.instructions);
        let cycles = saved.take("cycles", saved.cycles);
        convert!(saved, seconds, flops, instructions, cycles, bytes)
    }
}

impl From<Row> for SavedRow {
    fn from(row: Row) -> Self {
        let mut saved = convert!(row, ..Self::default());
        saved.seconds = saved.put("seconds", &row.seconds);
        saved.flops = saved.put("flops", &row.flops);
        saved.instructions = saved.put("instructions", &row.instructions);
        saved.cycles = saved.put("cycles", &row.cycles);
        for (level, figure) in &row.bytes {
            let value = saved.put(level.name(), figure);
            saved.bytes.insert(level.name().into(), value);
        }
        saved
    }
}

impl SavedRow {
    fn take<T: Copy>(&mut self, key: &str, value: Option<T>) -> Figure<T> {
        Figure::from(value)
            .with_source(self.source.remove(key))
            .with_error(self.error.remove(key))
            .with_coverage(self.coverage.remove(key))
    }

    fn put<T: Copy>(&mut self, key: &str, figure: &Figure<T>) -> Option<T> {
        (self.source).extend(figure.source().map(|it| (key.into(), it.clone())));
        (self.error).extend(figure.error().map(|it| (key.into(), it)));
        (self.coverage).extend(figure.coverage().map(|it| (key.into(), it)));
        figure.value()
    }
}
