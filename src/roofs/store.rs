//! Roofs on disk: one file for each set of CPUs and power state.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rprof_probes::Machine;
use serde::{Deserialize, Serialize};

use crate::profile::FORMAT;

pub struct Store {
    directory: PathBuf,
    identity: String,
}

/// A machine file, with what it was measured on.
#[derive(Serialize, Deserialize)]
struct Entry {
    format: u32,
    identity: String,
    machine: Machine,
}

pub fn cache_home() -> Result<PathBuf> {
    // The XDG specification has relative paths ignored.
    let absolute = |name| Some(PathBuf::from(std::env::var_os(name)?)).filter(|p| p.has_root());
    absolute("XDG_CACHE_HOME")
        .or_else(|| Some(absolute("HOME")?.join(".cache")))
        .context("there is no cache directory")
}

impl Store {
    pub fn for_this_machine() -> Result<Self> {
        Ok(Self::new(&cache_home()?, rprof_probes::identity()?))
    }

    fn new(cache: &Path, identity: String) -> Self {
        Self {
            directory: cache.join("rprof"),
            identity,
        }
    }

    fn path(&self) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        self.identity.hash(&mut hasher);
        let name = format!("roofs-{:016x}.json", hasher.finish());
        self.directory.join(name)
    }

    /// `None` for an entry that is missing, damaged or another machine's.
    pub fn load(&self) -> Option<Machine> {
        let path = Some(self.path()).filter(|path| path.is_file())?;
        let entry: Entry = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        let is_ours = entry.format == FORMAT && entry.identity == self.identity;
        (is_ours && is_complete(&entry.machine)).then_some(entry.machine)
    }

    /// By renaming, so that readers and other writers see a whole entry or none.
    pub fn save(&self, machine: &Machine) -> Result<()> {
        let entry = Entry {
            format: FORMAT,
            identity: self.identity.clone(),
            machine: machine.clone(),
        };
        let write = || -> Result<()> {
            std::fs::create_dir_all(&self.directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            file.write_all(&serde_json::to_vec(&entry)?)?;
            file.persist(self.path()).map_err(|failed| failed.error)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write to {}", self.directory.display()))
    }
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
        std::fs::copy(ours.path(), theirs.path()).unwrap();
        assert_eq!(theirs.load(), None);
    }

    #[test]
    fn a_damaged_entry_is_a_miss_and_can_be_replaced() {
        let cache = tempfile::tempdir().unwrap();
        let store = Store::new(cache.path(), "cpus 0".into());
        store.save(&machine()).unwrap();
        let whole = std::fs::read_to_string(store.path()).unwrap();
        for damaged in [
            String::new(),
            whole[..whole.len() / 2].into(),
            whole.replace("DRAM", "DRAW"),
            whole.replace("\"ways\":12", "\"ways\":0"),
            whole.replace("\"format\":1", "\"format\":2"),
        ] {
            std::fs::write(store.path(), damaged).unwrap();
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
        assert_eq!(std::fs::read_dir(&store.directory).unwrap().count(), 1);
    }
}
