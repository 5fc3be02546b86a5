//! Builds the tree of calls and loops, and the list of places in the user's code.
//!
//! The flat figures of each piece of code are known. Samples of the stack only share them out among
//! its callers, so a node's figures are exact wherever all that is beneath it has no other caller.

mod functions;
mod nodes;
mod paths;
mod places;
mod polls;
mod shares;

use std::collections::BTreeMap;

pub use functions::{Functions, Layout, LoopName, Own, RegionShare};
use nodes::Totals;
use paths::{Contexts, Label, NodeId, Paths};
use places::Places;
use shares::Shares;

use crate::measure::stacks::Stacks;
use crate::profile::{Node, Row, Site};

pub struct Tree {
    pub nodes: Vec<Node>,
    pub places: Vec<Row>,
    /// By the id of a library's function: the user's line that most of its time was called from.
    pub callers: BTreeMap<String, Site>,
}

pub fn build(functions: &Functions, stacks: &Stacks, total: &Row, regions: &[Row]) -> Tree {
    let mut paths = Paths::new(functions);
    let mut contexts = paths.add_samples(stacks);
    let calls = paths.calls_in(&contexts);
    let (mut totals, mut places) = (Totals::default(), Places::default());
    for (number, layout) in functions.all().iter().enumerate() {
        let sampled = |&source_loop| contexts.remove(&(number, source_loop));
        let mut sampled = Vec::from_iter(layout.own.keys().map(sampled));
        if stacks.has_times_from_polls {
            let pieces = layout.own.values().zip(&mut sampled);
            let timed = pieces.filter_map(|(own, it)| own.row.cpu_seconds.zip(it.as_mut()));
            polls::spread_time_samples(&paths, timed.collect());
        }
        for ((source_loop, own), sampled) in layout.own.iter().zip(sampled) {
            let sampled = sampled.unwrap_or_else(|| {
                let calls = calls.get(&number).map_or(&[][..], Vec::as_slice);
                paths.under_calls(number, *source_loop, calls)
            });
            let ends = paths.share_out(number, *source_loop, own, &sampled);
            totals.add(&paths, own, &ends);
            places.add(&paths, number, *source_loop, own, &ends);
        }
    }
    let (places, callers) = places.finish(&paths, total);
    Tree {
        nodes: totals.nodes(&paths, total, regions),
        places,
        callers,
    }
}

impl Paths<'_> {
    /// The nodes at which some code ran, with its shares at each. Its share in each region is known,
    /// so samples only tell its callers apart within one.
    fn share_out(
        &mut self,
        function: usize,
        source_loop: Option<usize>,
        own: &Own,
        sampled: &Contexts,
    ) -> Vec<(NodeId, Shares)> {
        let mut ends = Vec::new();
        for known in &own.by_region {
            let within = sampled.iter().filter(|it| it.0.0 == known.regions);
            let time: f64 = within.clone().map(|it| it.1.time_samples).sum();
            let mut within = Vec::from_iter(within);
            if within.is_empty() {
                within.extend(sampled);
            }
            let weights = Vec::from_iter(within.iter().map(|it| *it.1));
            let region = self.node_of(None, known.regions.iter().map(|it| Label::region(it)));
            let all_time = sampled.values().map(|it| it.time_samples).sum();
            let of_region = Shares::of_region(known, time, all_time);
            for (((_, calls), _), shares) in within.iter().zip(Shares::among(&weights)) {
                let calls = self.labels_to(*calls);
                let end = self.node_of(region, calls);
                ends.extend(end.map(|it| (it, shares.within(&of_region))));
            }
            if within.is_empty() {
                // Too little for a sample of the stack, or there were none to be had.
                let alone = self.labels_within(function, source_loop);
                ends.extend(self.node_of(region, alone).map(|it| (it, of_region)));
            }
        }
        ends
    }
}
