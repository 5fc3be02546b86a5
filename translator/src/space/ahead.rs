//! Says which blocks a process will soon need, from its program's history, and adds to that history.
//!
//! As with a file's read-ahead, a miss has the blocks that came next in the same file translated.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use nix::unistd::Pid;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::history::{Blocks, History};
use crate::{GuestAddr, Module};

/// How many blocks are translated beyond a miss. A run that differs from its history wastes no more.
const WINDOW: usize = 256;

/// The history of one mapped file.
#[derive(Clone)]
pub struct Expected {
    pub module: Arc<Module>,
    blocks: Arc<Blocks>,
}

impl Expected {
    pub fn has_run(&self, start: GuestAddr) -> bool {
        self.index_of(start).is_some()
    }

    pub fn is_indirect_target(&self, start: GuestAddr) -> bool {
        self.index_of(start).is_some_and(|it| self.blocks[it])
    }

    /// The blocks that came next after `start`.
    pub fn after(&self, start: GuestAddr) -> impl Iterator<Item = GuestAddr> {
        let first = self.index_of(start).map_or(self.blocks.len(), |it| it + 1);
        (first..).map_while(|index| self.start_of(index))
    }

    fn start_of(&self, index: usize) -> Option<GuestAddr> {
        let offset = u64::from(*self.blocks.get_index(index)?.0);
        Some(GuestAddr(self.module.file_start.wrapping_add(offset)))
    }

    fn index_of(&self, start: GuestAddr) -> Option<usize> {
        self.blocks.get_index_of(&offset(&self.module, start)?)
    }
}

fn offset(module: &Module, start: GuestAddr) -> Option<u32> {
    start.0.wrapping_sub(module.file_start).try_into().ok()
}

pub struct Ahead {
    history: Arc<History>,
    program: PathBuf,
    /// By [`Module::file_start`].
    files: FxHashMap<u64, Expected>,
    /// The part of each file's history that is due. That of the latest miss is last.
    due: Vec<(Expected, Range<usize>)>,
}

impl Ahead {
    pub fn new(history: Arc<History>, tid: Pid) -> Self {
        Self {
            history,
            program: std::fs::read_link(format!("/proc/{tid}/exe")).unwrap_or_default(),
            files: FxHashMap::default(),
            due: Vec::new(),
        }
    }

    fn of(&mut self, module: &Arc<Module>) -> &Expected {
        let load = || Expected {
            module: module.clone(),
            blocks: (self.history.blocks(&self.program, &module.path)).unwrap_or_default(),
        };
        let known = self.files.entry(module.file_start).or_insert_with(load);
        if known.module != *module {
            *known = load();
        }
        known
    }

    /// Returns the file's history, if that has `target`.
    pub fn missed(&mut self, module: &Arc<Module>, target: GuestAddr) -> Option<Expected> {
        let index = self.of(module).index_of(target)?;
        let expected = self.of(module).clone();
        self.due
            .retain(|(it, _)| it.module.file_start != module.file_start);
        self.due.push((expected.clone(), index..index + WINDOW));
        Some(expected)
    }

    /// The next block that is due, and that is not yet `translated`.
    pub fn next(
        &mut self,
        translated: impl Fn(GuestAddr) -> bool,
    ) -> Option<(GuestAddr, Expected)> {
        loop {
            let (expected, indices) = self.due.last_mut()?;
            match indices
                .map_while(|it| expected.start_of(it))
                .find(|&it| !translated(it))
            {
                Some(start) => return Some((start, expected.clone())),
                None => self.due.pop(),
            };
        }
    }

    /// Nothing more is due in the file that [`Self::next`] last named.
    pub fn give_up_file(&mut self) {
        self.due.pop();
    }

    /// Takes the blocks that have run, in order, each with whether an indirect branch leads there.
    pub fn record<'a>(&mut self, ran: impl Iterator<Item = (&'a Arc<Module>, GuestAddr, bool)>) {
        let mut new = IndexMap::<_, (&Module, Blocks), FxBuildHasher>::default();
        for (module, start, is_target) in ran {
            if !self.of(module).has_run(start)
                && let Some(offset) = offset(module, start)
            {
                let of_file = new.entry(Arc::as_ptr(module));
                let (_, blocks) = of_file.or_insert_with(|| (module, Blocks::default()));
                blocks.insert(offset, is_target);
            }
        }
        // Otherwise adding would copy each file's blocks.
        (self.files, self.due) = Default::default();
        for (module, blocks) in new.into_values() {
            self.history.add(&self.program, &module.path, blocks);
        }
    }
}
