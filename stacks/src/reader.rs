//! Describes the frames of one address space.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use nix::unistd::Pid;
use rprof_process::maps::{self, Module};

use crate::elf::ModuleFile;
use crate::jit::Jit;
use crate::memory::Memory;
use crate::{Frame, JitFunction, PythonLayout, Rule};

/// Searching the mappings may take one part in this many of the time.
const SEARCH_BUDGET: u32 = 100;

/// The modules that have been read, for all the processes of a run.
#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<ByPath>>);

type ByPath = HashMap<Arc<Path>, Option<Arc<ModuleFile>>>;

impl Files {
    fn get(&self, path: &Arc<Path>) -> Option<Arc<ModuleFile>> {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || ModuleFile::read(path).map(Arc::new);
        files.entry(path.clone()).or_insert_with(read).clone()
    }
}

/// What has been learnt of a process besides its stacks.
#[derive(Clone, Default)]
pub struct Findings {
    /// Oldest first.
    pub generated: Vec<JitFunction>,
    /// What the interpreter is, if its frames cannot be read.
    pub unreadable_python: Option<String>,
}

pub struct Reader {
    pub(crate) memory: Memory,
    files: Files,
    python: Option<Result<PythonLayout, String>>,
    jit: Jit,
    /// The end of each generated function that has a name, by its start.
    named: BTreeMap<u64, u64>,
    next_search: Option<Instant>,
}

impl Reader {
    /// `memory` is the process's `mem` file.
    pub fn new(memory: File, files: Files) -> Self {
        Self {
            memory: Memory(memory),
            files,
            python: None,
            jit: Jit::default(),
            named: BTreeMap::new(),
            next_search: None,
        }
    }

    /// It is known once a frame of the interpreter's has been described.
    pub fn python(&self) -> Option<PythonLayout> {
        self.python.as_ref()?.as_ref().ok().copied()
    }

    pub fn findings(&self) -> Findings {
        Findings {
            generated: self.jit.functions.clone(),
            unreadable_python: self.python.clone().and_then(Result::err),
        }
    }

    /// `tid` is a live thread of the process.
    pub fn native_frame(&mut self, tid: Pid, module: &Arc<Module>, address: u64) -> (Frame, Rule) {
        let file = self.files.get(&module.path);
        let linked = |file: &ModuleFile| file.address_of(address.wrapping_sub(module.file_start));
        let rule = file.as_ref().and_then(|it| Rule::at(it, linked(it)?));
        match &file {
            Some(file) => self.meet(file, module, address),
            None if module.path.as_os_str() != "[vdso]" => self.name_generated(tid, address),
            None => {}
        }
        (self.frame_at(module, address), rule.unwrap_or_default())
    }

    pub fn frame_at(&self, module: &Arc<Module>, address: u64) -> Frame {
        Frame::Native {
            module: module.clone(),
            address,
            is_interpreter: self.files.get(&module.path).is_some_and(|it| it.has_python),
        }
    }

    /// `code` and `position` are what a Python frame holds.
    pub fn python_frame(&self, code: u64, position: u64) -> Option<Frame> {
        let line = self.python()?.line(&self.memory, code, position)?;
        Some(Frame::Python(Arc::new(line)))
    }

    /// `address` is somewhere in the module's code.
    fn meet(&mut self, file: &ModuleFile, module: &Module, address: u64) {
        if !file.has_python || self.python.is_some() {
            return;
        }
        let layout = || {
            let linked = file.address_of(address.wrapping_sub(module.file_start))?;
            let loaded = |symbol: u64| address.wrapping_sub(linked).wrapping_add(symbol);
            let minor = match file.python_version {
                Some(version) => self.memory.array::<4>(loaded(version))?[2],
                // That symbol came with 3.11.
                None => (module.path.file_name()?.to_str()?.contains("3.10")).then_some(10)?,
            };
            Some(PythonLayout::of(
                &self.memory,
                loaded(file.python_runtime?),
                minor,
            ))
        };
        self.python = Some(layout().unwrap_or_else(|| Err(module.path.display().to_string())));
    }

    fn name_generated(&mut self, tid: Pid, address: u64) {
        let is_named = |named: &BTreeMap<u64, u64>| {
            (named.range(..=address).next_back()).is_some_and(|(_, &end)| address < end)
        };
        self.read_new_names();
        if is_named(&self.named) || self.next_search.is_some_and(|it| Instant::now() < it) {
            return;
        }
        let began = Instant::now();
        let mappings = maps::read(tid).unwrap_or_default();
        self.next_search = Some(began + SEARCH_BUDGET * began.elapsed());
        self.jit.search(&mappings);
        self.read_new_names();
    }

    fn read_new_names(&mut self) {
        let new = self.jit.refresh(&self.memory).iter();
        (self.named).extend(new.map(|it| (it.addresses.start, it.addresses.end)));
    }
}
