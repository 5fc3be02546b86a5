//! Keeps the list of the blocks that each program ran, so that its next run starts sooner.

use std::path::Path;

use rprof_translator::History;

use crate::launcher::Placement;
use crate::roofs::CacheEntry;

const KIND: &str = "blocks";
const MOST_PROGRAMS: usize = 100;

pub fn load() -> History {
    History::new(|program: &Path| CacheEntry::of_this_user(KIND, &program).ok()?.read())
}

/// A cache that cannot be written only costs time.
pub fn save(history: &History) {
    // A job's ranks run much the same code, and may share a slow file system.
    if Placement::of_this_process().is_some_and(|it| it.rank != 0) {
        return;
    }
    let grown = history.grown();
    for (program, blocks) in &grown {
        let _ = CacheEntry::of_this_user(KIND, &program.as_path()).and_then(|it| it.write(blocks));
    }
    if !grown.is_empty() {
        CacheEntry::keep_newest(KIND, MOST_PROGRAMS);
    }
}
