//! Which regions cover a thread.
//!
//! A region of the main thread covers the others too, except those that open that region themselves.
//! They say when they are in it, and threads that do not wait for each other differ in that.

use rprof_resident::Labels;
use rustc_hash::FxHashSet;

use super::Scope;
use crate::measure::regions::{RegionId, Regions};

/// What a pair of labels stands for.
#[derive(Clone)]
pub struct Open {
    /// Outermost first. An operation counts once in each, however it came to be open.
    pub scopes: Vec<Scope>,
    own: Vec<RegionId>,
}

impl Open {
    pub fn under(regions: &Regions, labels: Labels) -> Self {
        let own = Vec::from_iter(regions.under(labels.own));
        let open = own.iter().copied().chain(regions.under(labels.shared));
        let mut scopes = vec![Scope::Program];
        for id in Vec::from_iter(open).into_iter().rev() {
            scopes.extend(Some(Scope::Region(id)).filter(|it| !scopes.contains(it)));
        }
        Self { scopes, own }
    }

    /// The region, if it is open only because another thread opened it.
    pub fn borrowed(&self, scope: Scope) -> Option<RegionId> {
        scope.region().filter(|id| !self.own.contains(id))
    }
}

/// The regions that one thread, other than the main one, has opened itself.
#[derive(Clone, Default)]
pub struct OwnRegions(FxHashSet<RegionId>);

impl OwnRegions {
    /// Returns those that are new.
    pub fn note(&mut self, open: &Open) -> Vec<RegionId> {
        let own = open.own.iter().copied();
        own.filter(|&id| self.0.insert(id)).collect()
    }

    /// Those of the open scopes that cover the thread.
    pub fn covering(&self, open: &Open) -> impl Iterator<Item = Scope> {
        let covers = |scope: &Scope| open.borrowed(*scope).is_none_or(|id| !self.0.contains(&id));
        open.scopes.iter().copied().filter(covers)
    }
}
