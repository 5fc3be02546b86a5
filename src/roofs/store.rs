//! Roofs on disk: one file for each set of CPUs and power state.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rprof_probes::{Machine, UNDER_LOAD, best_of};
use serde::{Deserialize, Serialize};

use super::cache::{CacheEntry, cache_home};
use crate::profile::FORMAT;

/// To a wait of most of a day.
const MOST_DOUBLINGS: u32 = 10;

pub struct Store {
    file: CacheEntry,
    identity: String,
}

/// A machine file, with what it was measured on.
#[derive(Serialize, Deserialize)]
struct Entry {
    format: u32,
    identity: String,
    /// How many later probes have left the roofs in doubt.
    #[serde(default)]
    retries: u32,
    machine: Machine,
}

impl Store {
    pub fn for_this_machine() -> Result<Self> {
        Ok(Self::new(&cache_home()?, rprof_probes::identity()?))
    }

    fn new(home: &Path, identity: String) -> Self {
        let file = CacheEntry::new(home, "roofs", &identity);
        Self { file, identity }
    }

    /// `None` for an entry that is missing, damaged or another machine's.
    fn entry(&self) -> Option<Entry> {
        let entry: Entry = self.file.read()?;
        let is_ours = entry.format == FORMAT && entry.identity == self.identity;
        (is_ours && is_complete(&entry.machine)).then_some(entry)
    }

    /// Also `None` for roofs that are in doubt, if `can_improve` them. Each probe that has left them
    /// so doubles the wait for the next.
    pub fn load_unless(&self, can_improve: impl FnOnce(&Machine) -> bool) -> Option<Machine> {
        let Entry {
            machine, retries, ..
        } = self.entry()?;
        let wait = Duration::from_secs(60) * ((1 << retries.min(MOST_DOUBLINGS)) - 1);
        let is_due = is_in_doubt(&machine) && self.file.age() >= Some(wait);
        (!(is_due && can_improve(&machine))).then_some(machine)
    }

    /// Joins `machine` to the roofs that are there, and keeps the result.
    pub fn improve(&self, machine: &mut Machine) -> Result<()> {
        let mut retries = 0;
        if let Some(earlier) = self.entry() {
            *machine = best_of(std::mem::take(machine), earlier.machine);
            retries = u32::from(is_in_doubt(machine)) * earlier.retries.saturating_add(1);
        }
        self.file.write(&Entry {
            format: FORMAT,
            identity: self.identity.clone(),
            retries,
            machine: machine.clone(),
        })
    }
}

fn is_in_doubt(machine: &Machine) -> bool {
    machine.warnings.iter().any(|it| it.kind == UNDER_LOAD)
}

fn is_complete(machine: &Machine) -> bool {
    let has_level = |level: &str| machine.bandwidth_roof(level, 1).is_some();
    let is_usable = |cache: &rprof_probes::Cache| {
        let set_bytes = u64::from(cache.ways) * u64::from(cache.line_bytes);
        (1..=cache.bytes).contains(&set_bytes)
            && cache.instances > 0
            && has_level(&format!("L{}", cache.level))
    };
    ["f64", "f32"]
        .iter()
        .all(|precision| machine.compute_roof(precision, 1).is_some())
        && has_level("DRAM")
        && !machine.caches.is_empty()
        && machine.caches.iter().all(is_usable)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Store {
        fn load(&self) -> Option<Machine> {
            self.load_unless(|_| false)
        }

        fn save(&self, machine: &Machine) -> Result<()> {
            self.improve(&mut machine.clone())
        }
    }

    fn machine() -> Machine {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/machine-icelake.json");
        crate::profile::read_machine(path).unwrap()
    }

    #[test]
    fn roofs_come_back_only_for_the_same_identity() {
        let cache = tempfile::tempdir().unwrap();
        let [ours, theirs] = ["cpus 0", "cpus 1"].map(|it| Store::new(cache.path(), it.into()));
        ours.save(&machine()).unwrap();
        assert_eq!(ours.load(), Some(machine()));
        assert_eq!(theirs.load(), None);
        std::fs::copy(&ours.file.path, &theirs.file.path).unwrap();
        assert_eq!(theirs.load(), None);
    }

    #[test]
    fn roofs_in_doubt_are_measured_again_when_it_is_quieter_but_not_on_every_run() {
        let cache = tempfile::tempdir().unwrap();
        let (store, mut busy) = (Store::new(cache.path(), "cpus 0".into()), machine());
        busy.conditions.as_mut().unwrap().other_load = 0.9;
        busy.compute.iter_mut().for_each(|roof| roof.gflops /= 2.0);
        let busy = best_of(busy.clone(), busy);
        store.save(&busy).unwrap();
        assert_eq!(store.load_unless(|_| false), Some(busy.clone()));
        assert_eq!(store.load_unless(|_| true), None);
        store.save(&busy).unwrap();
        assert!(store.load_unless(|_| true).is_some());

        store.save(&machine()).unwrap();
        let kept = store.load_unless(|_| unreachable!()).unwrap();
        assert_eq!(kept.compute, machine().compute);
    }

    #[test]
    fn a_damaged_entry_is_a_miss_and_can_be_replaced() {
        let cache = tempfile::tempdir().unwrap();
        let store = Store::new(cache.path(), "cpus 0".into());
        store.save(&machine()).unwrap();
        let whole = std::fs::read_to_string(&store.file.path).unwrap();
        for damaged in [
            String::new(),
            whole[..whole.len() / 2].into(),
            whole.replace("DRAM", "DRAW"),
            whole.replace("\"ways\":12", "\"ways\":0"),
            whole.replace("\"format\":1", "\"format\":2"),
        ] {
            std::fs::write(&store.file.path, damaged).unwrap();
            assert_eq!(store.load(), None);
        }
        store.save(&machine()).unwrap();
        assert!(store.load().is_some());
    }

    #[test]
    fn a_reader_among_writers_always_sees_a_whole_entry() {
        let cache = tempfile::tempdir().unwrap();
        let (store, machine) = (Store::new(cache.path(), "cpus 0".into()), machine());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..25 {
                        store.save(&machine).unwrap();
                        assert!(store.load().is_some());
                    }
                });
            }
        });
        assert_eq!(std::fs::read_dir(&store.file.directory).unwrap().count(), 1);
    }
}
