//! Where each process has its code, from the kernel's records.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{Record, Sample};
use crate::measure::place::Place;

#[derive(Clone)]
struct Mapping {
    range: Range<u64>,
    file_start: u64,
    path: Arc<Path>,
}

#[derive(Default)]
pub struct AddressMaps {
    /// Oldest first. The kernel does not report an unmapping, so the newest that fits is right.
    by_process: HashMap<i32, Vec<Mapping>>,
}

impl AddressMaps {
    /// Takes records in order. Returns the place of one that is a sample.
    pub fn follow(&mut self, record: Record) -> Option<(Sample, Place)> {
        match record {
            Record::Sample(sample) => {
                let mappings = self.by_process.get(&sample.pid)?;
                let mapping = mappings
                    .iter()
                    .rev()
                    .find(|mapping| mapping.range.contains(&sample.address))?;
                return Some((
                    sample,
                    Place::new(
                        sample.pid,
                        &mapping.path,
                        mapping.file_start,
                        sample.address,
                    ),
                ));
            }
            Record::Mapped {
                pid,
                range,
                file_offset,
                path,
            } => {
                let mappings = self.by_process.entry(pid).or_default();
                mappings.retain(|old| old.range.start < range.start || range.end < old.range.end);
                mappings.push(Mapping {
                    file_start: range.start.wrapping_sub(file_offset),
                    range,
                    path,
                });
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
