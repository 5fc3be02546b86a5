//! Describes a function's loops and the rest of its code, as they ran in one row.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rprof_translator::Effect;

use super::dataflow;
use super::executed::{BlockAccount, RegionCount};
use super::flow::{Flow, Loop};
use super::mix::mix_of;
use super::pieces::Piece;
use crate::measure::instrument::Traffic;
use crate::profile::Level;
use crate::profile::detail::{Memory, Mix, Part, Recurrence};

/// Following values round a longer loop would take long and say little.
const MOST_FOLLOWED: usize = 5_000;
const NOTABLE_BYTES: f64 = 4e6;

/// The counts that matter: those in a region, or all.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub region: Option<&'a str>,
    pub calls: u64,
}

impl Scope<'_> {
    pub const WHOLE_RUN: Self = Self {
        region: None,
        calls: 1,
    };

    fn holds(&self, count: &RegionCount) -> bool {
        self.region
            .is_none_or(|name| count.regions.iter().any(|it| it == name))
    }
}

pub struct Anatomy<'a> {
    pieces: &'a [Piece],
    flow: &'a Flow,
    loops: &'a [Loop],
    blocks: &'a BTreeMap<u64, &'a BlockAccount>,
    levels: &'a [Level],
    /// Of each piece, decoded when first needed.
    effects: Vec<OnceCell<Vec<Effect>>>,
}

impl<'a> Anatomy<'a> {
    pub fn new(
        pieces: &'a [Piece],
        flow: &'a Flow,
        loops: &'a [Loop],
        blocks: &'a BTreeMap<u64, &'a BlockAccount>,
        levels: &'a [Level],
    ) -> Self {
        let effects = vec![OnceCell::new(); pieces.len()];
        Self {
            pieces,
            flow,
            loops,
            blocks,
            levels,
            effects,
        }
    }

    /// The own code of a loop, or what is in no loop. `seconds` are those of a piece in the whole run.
    pub fn part(
        &self,
        found: Option<&Loop>,
        scope: Scope,
        seconds: impl Fn(&Piece) -> Option<f64>,
    ) -> Part {
        let nodes = found.map_or_else(|| self.outside_loops(), |it| it.own_nodes.clone());
        let (mut mix, mut cpu_seconds) = (Mix::default(), None);
        for &node in &nodes {
            let executions = self.executions(node, scope);
            if executions > 0 {
                mix.add(&mix_of(self.effects(node)), executions);
            }
            if let Some(seconds) = seconds(&self.pieces[node]) {
                *cpu_seconds.get_or_insert(0.0) += seconds * self.share(node, scope);
            }
        }
        Part {
            cpu_seconds,
            mix,
            recurrence: found.and_then(|found| self.recurrence(found, scope)),
            memory: self.memory(&nodes, scope, || self.passes(found, scope)),
            ..Part::default()
        }
    }

    fn outside_loops(&self) -> Vec<usize> {
        let mut is_outside = vec![true; self.pieces.len()];
        let inside = self.loops.iter().flat_map(|found| &found.own_nodes);
        inside.for_each(|&node| is_outside[node] = false);
        (0..self.pieces.len())
            .filter(|&node| is_outside[node])
            .collect()
    }

    /// The counts of the blocks that cover a piece, each with the piece's share of its traffic.
    fn counts(&self, node: usize, scope: Scope) -> impl Iterator<Item = (&'a RegionCount, f64)> {
        let blocks = self.pieces[node].blocks.iter();
        let counts = blocks.flat_map(|(start, share)| {
            self.blocks[start]
                .by_region
                .iter()
                .map(|count| (count, *share))
        });
        counts.filter(move |(count, _)| scope.holds(count))
    }

    fn executions(&self, node: usize, scope: Scope) -> u64 {
        let executions = self.counts(node, scope).map(|(count, _)| count.executions);
        executions.fold(0, i64::saturating_add).max(0) as u64
    }

    fn share(&self, node: usize, scope: Scope) -> f64 {
        self.executions(node, scope) as f64 / self.pieces[node].executions.max(1) as f64
    }

    fn effects(&self, node: usize) -> &[Effect] {
        self.effects[node].get_or_init(|| {
            let range = &self.pieces[node].range;
            let bytes = self
                .blocks
                .get(&range.start)
                .and_then(|block| block.bytes.get(..(range.end - range.start) as usize));
            Effect::of_block(range.start, bytes.unwrap_or_default())
        })
    }

    fn effects_of(&self, nodes: impl Iterator<Item = usize>) -> Option<Vec<&Effect>> {
        let effects: Vec<_> = nodes
            .flat_map(|node| self.effects(node))
            .take(MOST_FOLLOWED + 1)
            .collect();
        (effects.len() <= MOST_FOLLOWED).then_some(effects)
    }

    fn recurrence(&self, found: &Loop, scope: Scope) -> Option<Recurrence> {
        if found.body.len() > found.own_nodes.len() {
            return None;
        }
        let iterations = self.executions(found.head, scope);
        let nodes = self.flow.in_order(found).into_iter();
        let usual_path =
            self.effects_of(nodes.filter(|&node| self.executions(node, scope) > iterations / 2))?;
        let (carried, inner) = dataflow::chains(&usual_path);
        Some(Recurrence {
            iterations,
            entries: found
                .entries
                .map(|it| (it as f64 * self.share(found.head, scope)).ceil() as u64),
            carried,
            inner,
            indirect: dataflow::is_indirect(&usual_path),
        })
    }

    /// How often the code must go over its data, however it is arranged: once for each call, or
    /// for each round of a loop that only repeats it.
    fn passes(&self, found: Option<&Loop>, scope: Scope) -> f64 {
        // A region that is called again and again says what one step is.
        if scope.calls > 1 {
            return scope.calls as f64;
        }
        let calls = self
            .flow
            .calls(0)
            .map_or(1.0, |calls| calls as f64 * self.share(0, scope));
        let repeats = found.and_then(|found| self.repeats(found, scope));
        calls.max(repeats.unwrap_or(1) as f64)
    }

    fn repeats(&self, found: &Loop, scope: Scope) -> Option<u64> {
        let inner = self.effects_of(found.own_nodes.iter().copied())?;
        let around = self
            .loops
            .iter()
            .filter(|it| it.head != found.head && it.body.contains(&found.head));
        let repeating = around.filter(|outer| {
            if outer.body.len() > MOST_FOLLOWED / 10 {
                return true;
            }
            let outer = self.effects_of(self.flow.in_order(outer).into_iter());
            outer.is_none_or(|outer| dataflow::only_repeats(&outer, &inner))
        });
        repeating
            .map(|outer| self.executions(outer.head, scope))
            .max()
    }

    fn memory(
        &self,
        nodes: &[usize],
        scope: Scope,
        passes: impl FnOnce() -> f64,
    ) -> Option<Memory> {
        let mut counts: Vec<_> = nodes
            .iter()
            .flat_map(|&node| self.counts(node, scope))
            .map(|(count, share)| (count.traffic.scaled(share), count.causes.as_deref()))
            .collect();
        counts.sort_by(|a, b| b.0.seen_bytes(0).total_cmp(&a.0.seen_bytes(0)));
        let mut all = Traffic::default();
        counts.iter().for_each(|(traffic, _)| all.add(traffic));
        let explained = || {
            counts
                .iter()
                .filter_map(|(traffic, causes)| Some((traffic, (*causes)?)))
        };

        // Working passes out is slow in tangled code, and not worth it for a few misses.
        let passes = if all.seen_bytes(0) >= NOTABLE_BYTES {
            passes()
        } else {
            f64::INFINITY
        };
        let mut memory = Memory {
            stride: explained().find_map(|(_, causes)| causes.stride),
            placement: explained().find_map(|(_, causes)| causes.placement.clone()),
            ..Memory::default()
        };
        for (index, level) in self.levels.iter().enumerate() {
            let scale = all.at(index)?.0 as f64 / all.seen_bytes(index).max(1.0);
            let flow = memory.levels.entry(level.name().into()).or_default();
            for (traffic, causes) in explained() {
                flow.add(&causes.flow(index, traffic.seen_bytes(index) * scale, passes));
            }
        }
        let uses = explained()
            .filter_map(|(traffic, causes)| Some((traffic.seen_bytes(0), causes.line_use()?)));
        let (fetched, used) = uses.fold((0.0, 0.0), |sum, (bytes, share)| {
            (sum.0 + bytes, sum.1 + bytes * share)
        });
        memory.line_use = (fetched > 0.0).then(|| used / fetched);
        (!self.levels.is_empty()).then_some(memory)
    }
}
