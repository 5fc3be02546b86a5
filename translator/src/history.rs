//! Which blocks a program has run before, in the order in which it met them.
//!
//! They are translated ahead of need. That is always done from the process's own memory, so a
//! history that is wrong or out of date translates nothing wrongly.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::lock::lock;

/// A history is worth saving again once it has grown by one part in this many.
const NOTABLE_GROWTH: usize = 50;

/// By offset in their file: whether an indirect branch leads there.
pub type Blocks = IndexMap<u32, bool, FxBuildHasher>;

/// What one executable has run, by the path of the file that holds the code.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProgramHistory {
    files: FxHashMap<String, FileHistory>,
    #[serde(skip)]
    added: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct FileHistory {
    version: Version,
    #[serde(with = "as_numbers")]
    blocks: Arc<Blocks>,
}

/// A file's size and the time of its last change.
type Version = (u64, i64, i64);

fn version(path: &Path) -> Option<Version> {
    let file = path.metadata().ok()?;
    Some((file.size(), file.mtime(), file.mtime_nsec()))
}

/// Of all the programs in one run, so that a process gains from those before it.
pub struct History {
    load: fn(&Path) -> Option<ProgramHistory>,
    programs: Mutex<FxHashMap<PathBuf, ProgramHistory>>,
}

impl History {
    /// `load` gives what earlier runs of an executable left.
    pub fn new(load: fn(&Path) -> Option<ProgramHistory>) -> Self {
        Self {
            load,
            programs: Mutex::default(),
        }
    }

    pub(crate) fn blocks(&self, program: &Path, file: &Path) -> Option<Arc<Blocks>> {
        self.with_file(program, file, |blocks, _| blocks.clone())
    }

    pub(crate) fn add(&self, program: &Path, file: &Path, new: Blocks) {
        self.with_file(program, file, |blocks, added| {
            *added += new.len();
            Arc::make_mut(blocks).extend(new);
        });
    }

    /// The programs that have run much new code, without the files that have changed or gone.
    pub fn grown(&self) -> Vec<(PathBuf, ProgramHistory)> {
        let mut programs = Vec::from_iter(lock(&self.programs).clone());
        programs.retain(|(_, it)| {
            it.added * NOTABLE_GROWTH > it.files.values().map(|it| it.blocks.len()).sum()
        });
        for (_, program) in &mut programs {
            (program.files).retain(|path, it| version(path.as_ref()) == Some(it.version));
        }
        programs
    }

    fn with_file<T>(
        &self,
        program: &Path,
        file: &Path,
        visit: impl FnOnce(&mut Arc<Blocks>, &mut usize) -> T,
    ) -> Option<T> {
        let name = file.to_str().filter(|_| file.has_root())?;
        let (version, mut programs) = (version(file)?, lock(&self.programs));
        let load = || (self.load)(program).unwrap_or_default();
        let program = programs.entry(program.into()).or_insert_with(load);
        let known = program.files.entry(name.into()).or_default();
        if std::mem::replace(&mut known.version, version) != version {
            known.blocks = Arc::default();
        }
        Some(visit(&mut known.blocks, &mut program.added))
    }
}

/// Each block is twice its offset, plus 1 if an indirect branch leads there.
mod as_numbers {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serializer};

    use super::Blocks;

    pub fn serialize<S: Serializer>(blocks: &Arc<Blocks>, to: S) -> Result<S::Ok, S::Error> {
        let number = |(&offset, &is_target)| 2 * u64::from(offset) + u64::from(is_target);
        to.collect_seq(blocks.iter().map(number))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Arc<Blocks>, D::Error> {
        let numbers = Vec::<u64>::deserialize(from)?.into_iter();
        let block = |number: u64| ((number / 2) as u32, number % 2 == 1);
        Ok(Arc::new(numbers.map(block).collect()))
    }
}
