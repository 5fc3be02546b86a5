//! A GPU's roofs and its model of sparse products: from the cache if they are there, else measured.

use anyhow::{Context, Result};
use rprof_gpu::model::Model;
use rprof_gpu::{Description, SOURCE};

use super::CacheEntry;
use crate::profile::{Machine, Warning};

pub fn cached_or_probe(
    description: &Description,
    anew: bool,
    probe: impl FnOnce() -> Result<Machine>,
) -> Result<(Machine, Vec<Warning>)> {
    let entry = CacheEntry::of_this_user("gpu", &(description, SOURCE));
    let cached = entry.as_ref().ok().and_then(CacheEntry::read::<Machine>);
    if let Some(machine) = cached.filter(|machine| !anew && Model::of(machine).is_ok()) {
        return Ok((machine, Vec::new()));
    }
    let machine = probe().with_context(|| format!("cannot measure the {}", description.name))?;
    // A kernel that failed gets another chance.
    let is_whole = machine.warnings.is_empty();
    let saved = is_whole.then(|| entry.and_then(|entry| entry.write(&machine)));
    let warning = saved.and_then(Result::err).map(|error| {
        let message = format!(
            "{error:#}; the GPU will be measured on every run until XDG_CACHE_HOME names a \
             writable directory"
        );
        Warning::new("roofs-not-cached", message)
    });
    Ok((machine, Vec::from_iter(warning)))
}
