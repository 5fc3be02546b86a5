//! The names that compilers give the code that they generate at run time.

mod function;
mod gdb;
mod jitdump;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

pub use function::JitFunction;
use gdb::Descriptor;
use jitdump::Dump;
use rprof_process::Mapping;

use crate::memory::Memory;

#[derive(Default)]
pub struct Jit {
    searched: HashSet<Arc<Path>>,
    descriptors: Vec<Descriptor>,
    dumps: Vec<Dump>,
    /// Oldest first.
    pub functions: Vec<JitFunction>,
}

impl Jit {
    /// Looks for lists of functions in the files that are new among `mappings`.
    pub fn search(&mut self, mappings: &[Mapping]) {
        for mapping in mappings.iter().filter(|it| it.executable) {
            if self.searched.insert(mapping.module.path.clone()) {
                self.descriptors.extend(Descriptor::of(mapping));
                self.dumps.extend(Dump::open(&mapping.module.path));
            }
        }
    }

    /// Returns what has been listed since the last call.
    pub fn refresh(&mut self, memory: &Memory) -> &[JitFunction] {
        let (known, functions) = (self.functions.len(), &mut self.functions);
        (self.descriptors.iter_mut()).for_each(|it| it.read_new(memory, functions));
        (self.dumps.iter_mut()).for_each(|it| it.read_new(functions));
        &functions[known..]
    }
}
