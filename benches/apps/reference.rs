//! The traffic that a simulation of every access gives.

use std::fs;

use anyhow::{Context, Result};
use rprof::profile::{Level, Profile, Row};

/// Rows with less of the run's time and of all its traffic are left out.
const LEAST_SHARE: f64 = 0.005;

/// Each row's id, and its bytes at each level.
pub struct Reference(Vec<([u64; 4], String)>);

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

impl Reference {
    pub fn of(profile: &Profile) -> Self {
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

    /// `None` if `--renew` has not made one.
    pub fn read(case: &str) -> Result<Option<Self>> {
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

    pub fn save(&self, case: &str) -> Result<()> {
        let lines = self
            .0
            .iter()
            .map(|(bytes, id)| format!("{bytes:?}\t{id}\n"));
        Ok(fs::write(path(case), lines.collect::<String>())?)
    }

    /// Scaled by the row's exact L1 bytes, since the reference may be of fewer steps, and some
    /// rows do as much as the clock allows.
    pub fn bytes(&self, row: &Row, level: Level) -> Option<f64> {
        let (bytes, _) = self.0.iter().find(|it| it.1 == row.id)?;
        let scale = row.bytes_at(Level::L1)? as f64 / bytes[0].max(1) as f64;
        Some(scale * bytes[level as usize] as f64)
    }
}
