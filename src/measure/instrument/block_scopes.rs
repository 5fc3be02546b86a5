//! Shares a block's executions out by the scopes that covered the threads that ran it.

use std::rc::Rc;

use rprof_translator::{BlockId, Count, Labels};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::measure::regions::Regions;
use crate::measure::scopes::{Open, OwnRegions, Scope};

/// Of one address space. The main thread needs no entry, since all that is open covers it.
#[derive(Default)]
pub struct WorkerCounts {
    labels: FxHashSet<(u32, Labels)>,
    executions: FxHashMap<(Labels, BlockId), Vec<(u32, i64)>>,
}

impl WorkerCounts {
    pub fn add(&mut self, count: &Count) {
        if count.labels == Labels::default() || count.instruction.is_some() {
            return;
        }
        self.labels.insert((count.tid, count.labels));
        if count.labels.shared != 0 {
            let threads = self.executions.entry((count.labels, count.block));
            threads.or_default().push((count.tid, count.times));
        }
    }

    pub fn settle(self, regions: &Regions) -> BlockScopes<'_> {
        let mut own = FxHashMap::<_, OwnRegions>::default();
        let open = |labels| Open::under(regions, labels);
        for &(tid, labels) in &self.labels {
            own.entry(tid).or_default().note(&open(labels));
        }
        let narrowed = self.labels.iter().filter_map(|&(tid, labels)| {
            let open = open(labels);
            let scopes: Rc<[_]> = own[&tid].covering(&open).collect();
            (scopes.len() < open.scopes.len()).then_some(((tid, labels), scopes))
        });
        BlockScopes {
            regions,
            narrowed: narrowed.collect(),
            open: FxHashMap::default(),
            executions: self.executions,
        }
    }
}

pub struct BlockScopes<'a> {
    regions: &'a Regions,
    open: FxHashMap<Labels, Rc<[Scope]>>,
    /// Where not all that is open covers the thread.
    narrowed: FxHashMap<(u32, Labels), Rc<[Scope]>>,
    executions: FxHashMap<(Labels, BlockId), Vec<(u32, i64)>>,
}

impl BlockScopes<'_> {
    /// `executions` are those of all threads.
    pub fn split(&mut self, key: (Labels, BlockId), executions: i64) -> Vec<(Rc<[Scope]>, i64)> {
        let (mut parts, mut rest) = (Vec::<(Rc<[Scope]>, i64)>::new(), executions);
        for &(tid, times) in self.executions.get(&key).into_iter().flatten() {
            let Some(scopes) = self.narrowed.get(&(tid, key.0)) else {
                continue;
            };
            rest = rest.saturating_sub(times);
            match parts.iter_mut().find(|it| it.0 == *scopes) {
                Some((_, sum)) => *sum = sum.saturating_add(times),
                None => parts.push((scopes.clone(), times)),
            }
        }
        if rest > 0 || parts.is_empty() {
            let all = || Open::under(self.regions, key.0).scopes.into();
            parts.push((self.open.entry(key.0).or_insert_with(all).clone(), rest));
        }
        parts
    }
}
