//! What rprof has found out about a machine or a program, and keeps for later runs, as files of JSON.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn cache_home() -> Result<PathBuf> {
    // The XDG specification has relative paths ignored.
    let absolute = |name| Some(PathBuf::from(std::env::var_os(name)?)).filter(|p| p.has_root());
    absolute("XDG_CACHE_HOME")
        .or_else(|| Some(absolute("HOME")?.join(".cache")))
        .context("there is no cache directory")
}

pub struct CacheEntry {
    pub(super) directory: PathBuf,
    pub(super) path: PathBuf,
}

impl CacheEntry {
    /// `key` is all that the entry depends on.
    pub fn of_this_user(kind: &str, key: &impl Hash) -> Result<Self> {
        Ok(Self::new(&cache_home()?, kind, key))
    }

    pub(super) fn new(home: &Path, kind: &str, key: &impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let directory = home.join("rprof");
        let path = directory.join(format!("{kind}-{:016x}.json", hasher.finish()));
        Self { directory, path }
    }

    /// Removes this user's entries of a kind, but for the `most` that were written last.
    pub fn keep_newest(kind: &str, most: usize) {
        let entries = cache_home().and_then(|it| Ok(fs::read_dir(it.join("rprof"))?));
        let (prefix, entries) = (format!("{kind}-"), entries.into_iter().flatten().flatten());
        let own = entries.filter(|it| it.file_name().to_string_lossy().starts_with(&prefix));
        let dated = own.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path())));
        for (_, path) in BTreeSet::from_iter(dated).iter().rev().skip(most) {
            let _ = fs::remove_file(path);
        }
    }

    /// `None` if it is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let path = Some(&self.path).filter(|path| path.is_file())?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn age(&self) -> Option<Duration> {
        let written = self.path.metadata().ok()?.modified().ok()?;
        Some(written.elapsed().unwrap_or_default())
    }

    /// By renaming, so that readers and other writers see a whole entry or none.
    pub fn write(&self, value: &impl Serialize) -> Result<()> {
        let write = || -> Result<()> {
            fs::create_dir_all(&self.directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            file.write_all(&serde_json::to_vec(value)?)?;
            file.persist(&self.path).map_err(|failed| failed.error)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write to {}", self.directory.display()))
    }
}
