//! A machine typed by hand as TOML.
//!
//! The short form (`threads`, `gflops`, `gbytes_per_s`) is rewritten into the saved form, whose
//! `[[compute]]`, `[[bandwidth]]` and `[[caches]]` tables may also be typed.

use serde::Deserialize;
use toml::{Table, Value};

use super::error::Problem;
use super::{FORMAT, Level, Machine};

const KEYS: [&str; 9] = [
    "cpu",
    "name",
    "threads",
    "gflops",
    "gbytes_per_s",
    "compute",
    "bandwidth",
    "caches",
    "measured_at",
];

/// How one of a machine's two lists of roofs is spelled.
struct RoofList {
    list: &'static str,
    rate: &'static str,
    /// The key that says what a roof is for, and its values, of which the first is the default.
    kind: &'static str,
    kinds: &'static [&'static str],
    label: &'static str,
}

const ROOF_LISTS: [RoofList; 2] = [
    RoofList {
        list: "compute",
        rate: "gflops",
        kind: "precision",
        kinds: &["f64", "f32", "f16", "bf16"],
        label: "name",
    },
    RoofList {
        list: "bandwidth",
        rate: "gbytes_per_s",
        kind: "level",
        kinds: &["DRAM", "L1", "L2", "L3"],
        label: "pattern",
    },
];

/// Far more than a person types, and little enough to parse at once.
const MAX_BYTES: usize = 1_000_000;

pub(super) fn parse(text: &str) -> Result<Machine, Problem> {
    if text.len() > MAX_BYTES {
        return Err(Problem::BadMachine(
            "it is not JSON, and TOML is limited to 1 MB".into(),
        ));
    }
    let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = 1 + text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count();
        Problem::BadMachine(format!("line {line}: {}", error.message()))
    })?;
    let format = table
        .remove("format")
        .and_then(|format| format.as_integer());
    if let Some(format) = format.filter(|&format| format > FORMAT.into()) {
        return Err(Problem::Newer(format.unsigned_abs()));
    }
    if let Some(Value::Table(machine)) = table.remove("machine") {
        table.extend(machine);
    }
    expand(table).map_err(Problem::BadMachine)
}

fn expand(mut table: Table) -> Result<Machine, String> {
    reject_unknown_keys(&table, &KEYS)?;
    if let Some(name) = table.remove("name") {
        table.entry("cpu").or_insert(name);
    }
    let threads = table.remove("threads").unwrap_or(1.into());
    for roof_list in &ROOF_LISTS {
        let roofs = roof_list.take_from(&mut table)?.into_iter();
        let roofs = roofs.map(|roof| roof_list.complete(roof, &threads));
        table.insert(
            roof_list.list.into(),
            roofs.collect::<Result<Vec<_>, _>>()?.into(),
        );
    }
    Machine::deserialize(table).map_err(|error| error.to_string().trim().replace('\n', " "))
}

impl RoofList {
    fn take_from(&self, table: &mut Table) -> Result<Vec<Table>, String> {
        let mut roofs: Vec<Table> = match table.remove(self.list) {
            Some(list) => list.try_into().map_err(|_| {
                format!(
                    "each roof starts with [[{}]], in double brackets",
                    self.list
                )
            })?,
            None => Vec::new(),
        };
        let roof = |kind: &str, rate| {
            Table::from_iter([(self.kind.into(), kind.into()), (self.rate.into(), rate)])
        };
        match table.remove(self.rate) {
            Some(Value::Table(rates)) => {
                roofs.extend(rates.into_iter().map(|(kind, rate)| roof(&kind, rate)));
            }
            Some(rate) => roofs.push(roof(self.kinds[0], rate)),
            None => {}
        }
        Ok(roofs)
    }

    fn complete(&self, mut roof: Table, threads: &Value) -> Result<Table, String> {
        reject_unknown_keys(&roof, &[self.rate, self.kind, self.label, "threads"])?;
        roof.entry("threads").or_insert(threads.clone());
        roof.entry(self.label).or_insert("peak".into());
        let typed = roof.entry(self.kind).or_insert(self.kinds[0].into());
        let is_typed = |kind: &&&str| typed.as_str().is_some_and(|t| t.eq_ignore_ascii_case(kind));
        let kind = self.kinds.iter().find(is_typed).ok_or_else(|| {
            format!(
                "{} {typed} is not one of {}",
                self.kind,
                self.kinds.join(", ")
            )
        })?;
        *typed = (*kind).into();
        Ok(roof)
    }
}

/// A misspelt key would otherwise leave a default in force unnoticed.
fn reject_unknown_keys(table: &Table, known: &[&str]) -> Result<(), String> {
    match table.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(format!("`{key}` is not one of {}", known.join(", "))),
        None => Ok(()),
    }
}

/// Refuses a machine that no row could be judged against.
pub(super) fn check(machine: &Machine) -> Result<(), String> {
    if machine.compute.is_empty() {
        return Err("it has no compute roof (`gflops`)".into());
    }
    let is_level = |name| Level::ALL.iter().any(|level| level.name() == name);
    if !machine.bandwidth.iter().any(|roof| is_level(&roof.level)) {
        return Err("it has no bandwidth roof (`gbytes_per_s`)".into());
    }
    for cache in &machine.caches {
        let set_bytes = u64::from(cache.ways) * u64::from(cache.line_bytes);
        if !(1..=cache.bytes).contains(&set_bytes) || cache.instances == 0 {
            return Err(format!(
                "its L{} cache has {} instances of {} bytes, with {} ways of {}-byte lines. None \
                 may be 0, and the bytes must hold a line in each way",
                cache.level, cache.instances, cache.bytes, cache.ways, cache.line_bytes
            ));
        }
    }
    let compute = machine
        .compute
        .iter()
        .map(|roof| (&roof.precision, roof.threads, roof.gflops));
    let bandwidth = machine
        .bandwidth
        .iter()
        .map(|roof| (&roof.level, roof.threads, roof.gbytes_per_s));
    for (kind, threads, rate) in compute.chain(bandwidth) {
        if threads == 0 || !rate.is_finite() || rate <= 0.0 {
            return Err(format!(
                "its {kind} roof is {rate} for {threads} threads, and both must be above 0"
            ));
        }
    }
    Ok(())
}
