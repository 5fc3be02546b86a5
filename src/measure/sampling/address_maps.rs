//! Where each process has its code, from the kernel's records.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rprof_process::maps::Module;

use super::{Record, Sample};
use crate::measure::place::Place;

/// What is mapped from each address on.
type Mappings = BTreeMap<u64, Option<Arc<Module>>>;

#[derive(Default)]
pub struct AddressMaps {
    /// The kernel does not report an unmapping, so a mapping stays until another takes its place.
    by_process: HashMap<i32, Mappings>,
}

fn module_in(mappings: &Mappings, address: u64) -> Option<Arc<Module>> {
    mappings.range(..=address).next_back()?.1.clone()
}

impl AddressMaps {
    pub fn module_at(&self, pid: i32, address: u64) -> Option<Arc<Module>> {
        module_in(self.by_process.get(&pid)?, address)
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
                let after = module_in(mappings, range.end);
                while let Some((&start, _)) = mappings.range(range.clone()).next() {
                    mappings.remove(&start);
                }
                let file_start = range.start.wrapping_sub(file_offset);
                mappings.insert(range.start, Some(Arc::new(Module { path, file_start })));
                mappings.insert(range.end, after);
            }
            Record::Forked { parent, child } => {
                let inherited = self.by_process.get(&parent).cloned().unwrap_or_default();
                self.by_process.insert(child, inherited);
            }
            Record::Exited { pid } => _ = self.by_process.remove(&pid),
            Record::ThreadEnded | Record::Lost | Record::Throttled => {}
        }
        None
    }
}
