//! The functions that ran or were on a stack, each with its source loops and their own figures.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::measure::place::{Module, Place};
use crate::measure::stacks::OUTER_LEVELS;
use crate::profile::{Row, Site};

pub struct LoopName {
    pub parent: Option<usize>,
    /// With its entries and trips, if they are known.
    pub row: Row,
    pub inlined: Vec<Site>,
    pub compiled: Vec<String>,
    pub is_users: bool,
}

/// How much of some code's work was under one sequence of regions.
pub struct RegionShare {
    pub regions: Arc<[String]>,
    pub work: f64,
    /// Where the back end knows it.
    pub time: Option<f64>,
    pub traffic: [f64; OUTER_LEVELS],
}

/// The code of a source loop, or of a function, that is in no inner loop.
pub struct Own {
    pub row: Row,
    /// Its share of the run's elapsed time, where threads that ran at once split theirs.
    pub wall_seconds: f64,
    pub by_region: Vec<RegionShare>,
}

pub struct Layout {
    pub range: Range<u64>,
    /// With its calls, if they are known.
    pub row: Row,
    pub is_users: bool,
    /// It is of the C library or the loader, and only starts a program or a thread.
    pub is_start_up: bool,
    pub is_generated: bool,
    pub loops: Vec<LoopName>,
    /// The innermost loop that the code from each offset on is in.
    pub loop_from: BTreeMap<u64, Option<usize>>,
    /// The user's lines that call, by offset.
    pub call_sites: HashMap<u64, Site>,
    pub own: BTreeMap<Option<usize>, Own>,
}

impl Layout {
    pub fn loop_at(&self, offset: u64) -> Option<usize> {
        *self.loop_from.range(..=offset).next_back()?.1
    }
}

#[derive(Default)]
pub struct Functions {
    layouts: Vec<Layout>,
    by_start: FxHashMap<Module, BTreeMap<u64, usize>>,
}

impl Functions {
    pub fn add(&mut self, module: &Module, layout: Layout) {
        let starts = self.by_start.entry(module.clone()).or_default();
        starts.insert(layout.range.start, self.layouts.len());
        self.layouts.push(layout);
    }

    /// `other` is all of one module.
    pub fn append(&mut self, module: &Module, other: Self) {
        (other.layouts.into_iter()).for_each(|layout| self.add(module, layout));
    }

    pub fn all(&self) -> &[Layout] {
        &self.layouts
    }

    pub fn own_rows(&mut self) -> impl Iterator<Item = &mut Row> {
        let own = self.layouts.iter_mut().flat_map(|it| it.own.values_mut());
        own.map(|it| &mut it.row)
    }

    fn at(&self, module: &Module, offset: u64) -> Option<usize> {
        let (_, &number) = self.by_start.get(module)?.range(..=offset).next_back()?;
        self.layouts[number]
            .range
            .contains(&offset)
            .then_some(number)
    }

    pub fn holding(&self, place: &Place) -> Option<usize> {
        self.at(&place.module, place.offset)
    }
}
