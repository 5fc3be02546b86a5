//! The traffic that a simulation of every access gives.

use std::fs;

use anyhow::{Context, Result};
use rprof::profile::{Level, Profile, Row};

/// Rows with less of the run's time and of all its traffic are left out.
const LEAST_SHARE: f64 = 0.005;
const SHORTER: &str = "-shorter";

/// Each row's id, and its bytes at each level.
struct Simulated(Vec<([u64; 4], String)>);

/// Where a run is of like steps, the difference between two short ones gives the traffic of a step.
pub struct Reference {
    longer: Simulated,
    shorter: Option<Simulated>,
}

/// The total is left out, since start-up is a larger part of a reference of fewer steps.
pub fn rows(profile: &Profile) -> impl Iterator<Item = &Row> {
    let rows = profile.functions.iter().chain(&profile.loops);
    rows.filter(|it| it.module.is_some())
}

/// Of the time that all threads ran.
pub fn share_of_time(row: &Row, profile: &Profile) -> f64 {
    let seconds = |row: &Row| row.cpu_seconds.or(row.seconds.value()).unwrap_or(0.0);
    seconds(row) / seconds(&profile.total)
}

fn path(case: &str) -> String {
    format!(
        "{}/benches/apps/reference/{case}.txt",
        env!("CARGO_MANIFEST_DIR")
    )
}

impl Simulated {
    fn of(profile: &Profile) -> Self {
        let bytes = |row: &Row| Level::ALL.map(|level| row.bytes_at(level).unwrap_or(0));
        let matters = |row: &&Row| {
            let mut bytes = bytes(row).into_iter().zip(bytes(&profile.total));
            share_of_time(row, profile) >= LEAST_SHARE
                || bytes.any(|(own, all)| own as f64 > LEAST_SHARE * all as f64)
        };
        Self(
            rows(profile)
                .filter(matters)
                .map(|row| (bytes(row), row.id.clone()))
                .collect(),
        )
    }

    fn read(case: &str) -> Result<Option<Self>> {
        if !fs::exists(path(case))? {
            return Ok(None);
        }
        let text = fs::read_to_string(path(case)).with_context(|| path(case))?;
        let row = |line: &str| {
            let (bytes, id) = line.split_once('\t').context("a row has no id")?;
            Ok((serde_json::from_str(bytes)?, id.to_owned()))
        };
        Ok(Some(Self(text.lines().map(row).collect::<Result<_>>()?)))
    }

    fn save(&self, case: &str) -> Result<()> {
        let lines = self
            .0
            .iter()
            .map(|(bytes, id)| format!("{bytes:?}\t{id}\n"));
        Ok(fs::write(path(case), lines.collect::<String>())?)
    }

    fn bytes(&self, row: &Row) -> Option<[f64; 4]> {
        Some(
            self.0
                .iter()
                .find(|it| it.1 == row.id)?
                .0
                .map(|it| it as f64),
        )
    }
}

impl Reference {
    pub fn save(profile: &Profile, case: &str, is_shorter: bool) -> Result<()> {
        Simulated::of(profile).save(&format!("{case}{}", if is_shorter { SHORTER } else { "" }))
    }

    /// `None` if `--renew` has not made one.
    pub fn read(case: &str) -> Result<Option<Self>> {
        let shorter = Simulated::read(&format!("{case}{SHORTER}"))?;
        Ok(Simulated::read(case)?.map(|longer| Self { longer, shorter }))
    }

    /// The row's exact L1 bytes say how much more it has done than in the reference.
    pub fn bytes(&self, row: &Row, level: Level) -> Option<f64> {
        let (longer, level) = (self.longer.bytes(row)?, level as usize);
        let shorter = self.shorter.as_ref().and_then(|it| it.bytes(row));
        // A row that does not grow with the steps says nothing of them.
        let shorter = shorter
            .filter(|it| it[0] < 0.99 * longer[0])
            .unwrap_or_default();
        let rate = (longer[level] - shorter[level]) / (longer[0] - shorter[0]).max(1.0);
        Some((longer[level] + rate * (row.bytes_at(Level::L1)? as f64 - longer[0])).max(0.0))
    }
}
