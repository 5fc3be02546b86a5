//! Chooses the code that is worth describing, and gathers its parts for the regions and the total.

use rustc_hash::FxHashMap;

use super::executed::BlockAccount;
use super::parts::Scope;
use crate::profile::Row;
use crate::profile::detail::Part;

/// Code is described if it has this share of a row's time or instructions.
pub const NOTABLE_SHARE: f64 = 0.01;
/// A row with fewer bytes of executed code, about a tenth of a millisecond's worth, is not described.
const LEAST_WEIGHT: f64 = 2e6;
const MOST_PARTS: usize = 32;

/// Bytes of executed code by region, where `None` is the whole run.
pub type Weights<'a> = FxHashMap<Option<&'a str>, f64>;

pub fn weights<'a>(blocks: impl Iterator<Item = &'a BlockAccount>) -> Weights<'a> {
    let (mut weights, mut whole_run) = (Weights::default(), 0.0);
    for block in blocks {
        for count in &block.by_region {
            let weight = count.executions as f64 * block.bytes.len() as f64;
            whole_run += weight;
            for region in count.regions.iter() {
                *weights.entry(Some(region)).or_default() += weight;
            }
        }
    }
    weights.insert(None, whole_run);
    weights
}

#[derive(Default)]
pub struct Scopes<'a> {
    weights: Weights<'a>,
    calls: FxHashMap<&'a str, u64>,
}

impl<'a> Scopes<'a> {
    pub fn new(weights: Weights<'a>, regions: &'a [Row]) -> Self {
        let calls = regions
            .iter()
            .filter_map(|row| Some((row.name.as_str(), row.calls?)));
        Self {
            weights,
            calls: calls.collect(),
        }
    }

    /// The rows in which code of weight `own` matters. Hot code matters wherever it ran.
    pub fn of(&self, own: &Weights<'a>, is_hot: bool) -> Vec<Scope<'a>> {
        let matters = |(region, &weight): (&Option<&'a str>, &f64)| {
            let all = *self.weights.get(region)?;
            let calls = region.and_then(|name| self.calls.get(name).copied());
            (all >= LEAST_WEIGHT && (is_hot || weight >= NOTABLE_SHARE * all)).then_some(Scope {
                region: *region,
                calls: calls.unwrap_or(1),
            })
        };
        own.iter().filter_map(matters).collect()
    }
}

/// Gives a row those of `parts` that matter, longest first.
pub fn attach(row: &mut Row, mut parts: Vec<Part>) {
    const SECONDS_PER_INSTRUCTION: f64 = 1e-10;
    let size = |part: &Part| {
        let least = part.mix.instructions as f64 * SECONDS_PER_INSTRUCTION;
        part.cpu_seconds.unwrap_or(0.0).max(least)
    };
    let all: f64 = parts.iter().map(size).sum();
    parts.retain(|part| part.mix.instructions > 0 && size(part) >= 0.2 * NOTABLE_SHARE * all);
    parts.sort_by(|a, b| size(b).total_cmp(&size(a)));
    parts.truncate(MOST_PARTS);
    let is_counted = parts.iter().any(|part| part.source.is_some());
    if !parts.is_empty() && (is_counted || row.instructions.value().is_some()) {
        row.detail.get_or_insert_default().parts = parts;
    }
}
