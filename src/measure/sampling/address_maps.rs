//! Where each process has its code, from the kernel's records.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rprof_process::maps::Module;

use super::{Record, Sample};
use crate::measure::place::Place;

#[derive(Clone)]
struct Mapping {
    range: Range<u64>,
    module: Arc<Module>,
}

#[derive(Default)]
pub struct AddressMaps {
    /// Oldest first. The kernel does not report an unmapping, so the newest that fits is right.
    by_process: HashMap<i32, Vec<Mapping>>,
}

impl AddressMaps {
    pub fn module_at(&self, pid: i32, address: u64) -> Option<Arc<Module>> {
        let mut mappings = self.by_process.get(&pid)?.iter();
        Some(
            mappings
                .rfind(|it| it.range.contains(&address))?
                .module
                .clone(),
        )
    }

    /// Takes records in order. Returns the place of one that is a sample.
    pub fn follow(&mut self, record: Record) -> Option<(Sample, Place)> {
        match record {
            Record::Sample(sample) => {
                let module = self.module_at(sample.pid, sample.address)?;
                let place = Place::new(sample.pid, &module.path, module.file_start, sample.address);
                return Some((sample, place));
            }
            Record::Mapped {
                pid,
                range,
                file_offset,
                path,
            } => {
                let mappings = self.by_process.entry(pid).or_default();
                mappings.retain(|old| old.range.start < range.start || range.end < old.range.end);
                let file_start = range.start.wrapping_sub(file_offset);
                let module = Arc::new(Module { path, file_start });
                mappings.push(Mapping { range, module });
            }
            Record::Forked { parent, child } => {
                let inherited = self.by_process.get(&parent).cloned().unwrap_or_default();
                self.by_process.insert(child, inherited);
            }
            Record::Exited { pid } => _ = self.by_process.remove(&pid),
            Record::Lost | Record::Throttled => {}
        }
        None
    }
}
