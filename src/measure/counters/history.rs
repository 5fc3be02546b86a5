//! Which scopes covered each thread lately, so that a sample can be given those of its moment.

use std::collections::HashMap;

use crate::measure::sampling::monotonic_nanoseconds;
use crate::measure::scopes::Scope;

#[derive(Default)]
pub struct History {
    /// By thread, oldest first: from when on.
    changes: HashMap<i32, Vec<(u64, Vec<Scope>)>>,
}

impl History {
    pub fn note(&mut self, tid: i32, scopes: Vec<Scope>) {
        let changes = self.changes.entry(tid).or_default();
        changes.push((monotonic_nanoseconds(), scopes));
    }

    pub fn at(&self, tid: i32, nanoseconds: u64) -> &[Scope] {
        let changes = self.changes.get(&tid).map_or(&[][..], Vec::as_slice);
        let after = changes.partition_point(|(since, _)| *since <= nanoseconds);
        changes[..after].last().map_or(&[], |(_, scopes)| scopes)
    }

    /// No sample from before then is still to come.
    pub fn forget_before(&mut self, nanoseconds: u64) {
        self.changes.retain(|_, changes| {
            let after = changes.partition_point(|(since, _)| *since <= nanoseconds);
            changes.drain(..after.saturating_sub(1));
            // An ended thread's last change is to no scope at all.
            changes.len() > 1 || changes.iter().any(|(_, scopes)| !scopes.is_empty())
        });
    }
}
