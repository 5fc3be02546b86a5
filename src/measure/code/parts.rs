//! Describes a function's loops and the rest of its code, as they ran in one row.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rprof_translator::{BlockId, Effect};

use super::chains::{self, Found};
use super::dataflow;
use super::executed::{BlockAccount, RegionCount};
use super::flow::{Flow, Loop};
use super::hazards::{self, Run};
use super::mix::mix_of;
use super::pieces::Piece;
use super::shape::{self, Stretch, Surroundings};
use super::symbolic;
use crate::measure::place::Module;
use crate::measure::symbols::code_at;
use crate::measure::traffic::Traffic;
use crate::profile::Level;
use crate::profile::detail::{Events, LoopShape, Memory, Mix, Part, Recurrence};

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

pub struct FunctionCode<'a> {
    pieces: &'a [Piece],
    flow: &'a Flow,
    loops: &'a [Loop],
    blocks: &'a BTreeMap<u64, &'a BlockAccount>,
    levels: &'a [Level],
    /// Where the code that never ran can be read.
    pub module: Option<&'a Module>,
    /// Of each piece, decoded when first needed.
    effects: Vec<OnceCell<Vec<Effect>>>,
}

impl Surroundings for FunctionCode<'_> {
    fn has_run(&self, offset: u64) -> bool {
        let before = self.blocks.range(..=offset).next_back();
        before.is_some_and(|(start, block)| offset - start < block.bytes.len() as u64)
    }

    fn code_at(&self, offset: u64) -> Option<Vec<u8>> {
        code_at(self.module?, offset)
    }
}

impl<'a> FunctionCode<'a> {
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
            module: None,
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
        let nodes = self.own_nodes(found);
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
        let runs = self.runs(&nodes, scope);
        let mut hazards = hazards::hazards(&runs);
        let missed = &hazards.mispredictions;
        if missed.count > 0 {
            hazards.condition = chains::condition(&self.way_to(missed.offset, found, scope));
        }
        Part {
            offset: self.offset(found),
            outer: found.and_then(|found| self.offset(self.around(found))),
            function: self.pieces.first().map(|it| it.range.start),
            hazards,
            calls: hazards::calls(&runs),
            cpu_seconds,
            mix,
            recurrence: found.and_then(|found| self.recurrence(found, scope)),
            memory: self.memory(&nodes, scope, || self.passes(found, scope)),
            ..Part::default()
        }
    }

    /// Parts share no code, so the first instruction tells them apart.
    fn offset(&self, found: Option<&Loop>) -> Option<u64> {
        Some(self.pieces[*self.own_nodes(found).first()?].range.start)
    }

    pub fn loop_at(&self, offset: Option<u64>) -> Option<&'a Loop> {
        (self.loops.iter()).find(|&it| self.offset(Some(it)) == offset)
    }

    fn around(&self, found: &Loop) -> Option<&'a Loop> {
        let holds = |it: &&Loop| it.body.len() > found.body.len() && it.body.contains(&found.head);
        (self.loops.iter().filter(holds)).min_by_key(|it| it.body.len())
    }

    pub fn runs(&self, nodes: &[usize], scope: Scope) -> Vec<Run<'_>> {
        let of_node = |&node: &usize| {
            let counts = self.counts(node, scope).filter(|it| it.0.executions > 0);
            let block = self.blocks.get(&self.pieces[node].range.start);
            counts.map(move |(count, _)| Run {
                effects: self.effects(node),
                executions: count.executions as u64,
                origin: block.map_or(0, |it| it.origin),
                behaviour: (count.causes.as_ref()).map_or_else(Default::default, |it| it.behaviour),
            })
        };
        nodes.iter().flat_map(of_node).collect()
    }

    pub fn own_nodes(&self, found: Option<&Loop>) -> Vec<usize> {
        if let Some(found) = found {
            return found.own_nodes.clone();
        }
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

    pub fn executions(&self, node: usize, scope: Scope) -> u64 {
        let executions = self.counts(node, scope).map(|(count, _)| count.executions);
        executions.fold(0, i64::saturating_add).max(0) as u64
    }

    fn share(&self, node: usize, scope: Scope) -> f64 {
        self.executions(node, scope) as f64 / self.pieces[node].executions.max(1) as f64
    }

    pub fn bytes(&self, node: usize) -> &[u8] {
        let range = &self.pieces[node].range;
        let block = self.blocks.get(&range.start);
        let bytes = block.and_then(|it| it.bytes.get(..(range.end - range.start) as usize));
        bytes.unwrap_or_default()
    }

    pub fn effects(&self, node: usize) -> &[Effect] {
        let start = self.pieces[node].range.start;
        self.effects[node].get_or_init(|| Effect::of_block(start, self.bytes(node)))
    }

    fn effects_of(&self, nodes: impl Iterator<Item = usize>) -> Option<Vec<&Effect>> {
        let effects: Vec<_> = nodes
            .flat_map(|node| self.effects(node))
            .take(MOST_FOLLOWED + 1)
            .collect();
        (effects.len() <= MOST_FOLLOWED).then_some(effects)
    }

    /// The instructions that most iterations of an innermost loop execute.
    fn usual_path(&self, found: &Loop, scope: Scope) -> Option<Vec<&Effect>> {
        let is_usual =
            |&node: &usize| self.executions(node, scope) > self.executions(found.head, scope) / 2;
        (found.body.len() == found.own_nodes.len()).then_some(())?;
        self.effects_of(self.flow.in_order(found).into_iter().filter(is_usual))
    }

    /// The instructions that usually come just before the branch at `offset`, and that branch.
    fn way_to(&self, offset: u64, found: Option<&Loop>, scope: Scope) -> Vec<&Effect> {
        /// Earlier ones have finished by the time that the branch is fetched.
        const IN_FLIGHT: usize = 64;
        let mut nodes = found.map_or_else(|| self.own_nodes(None), |it| self.flow.in_order(it));
        let is_branch = |&it: &usize| self.pieces[it].last_instruction == offset;
        let Some(last) = nodes.iter().position(is_branch) else {
            return Vec::new();
        };
        let often = self.executions(nodes[last], scope) / 2;
        nodes.truncate(last + 1);
        let usual = (nodes.into_iter().rev()).filter(|&it| self.executions(it, scope) >= often);
        let effects = usual.flat_map(|node| self.effects(node).iter().rev());
        let mut way = Vec::from_iter(effects.take(IN_FLIGHT));
        way.reverse();
        way
    }

    pub fn chains(&self, found: &Loop, scope: Scope) -> Option<[Found; 2]> {
        Some(chains::chains(&self.usual_path(found, scope)?))
    }

    fn recurrence(&self, found: &Loop, scope: Scope) -> Option<Recurrence> {
        let iterations = self.executions(found.head, scope);
        let usual_path = self.usual_path(found, scope)?;
        let [(carried, _), (inner, _)] = chains::chains(&usual_path);
        let always = self.flow.in_every_iteration(found);
        let stretch = |node: usize| Stretch {
            start: self.pieces[node].range.start,
            end: self.pieces[node].range.end,
            effects: self.effects(node),
            executions: self.executions(node, scope),
            in_every_iteration: always.contains(&node),
        };
        let body = Vec::from_iter(self.flow.in_order(found).into_iter().map(stretch));
        let shape = shape::shape(&body, iterations, self);
        let indirect = dataflow::indirect_accesses(&usual_path);
        let scatters = indirect.iter().filter(|it| it.stores).count() as u32;
        Some(Recurrence {
            iterations,
            entries: found
                .entries
                .map(|it| (it as f64 * self.share(found.head, scope)).ceil() as u64),
            carried,
            inner,
            indirect: !indirect.is_empty(),
            streams: symbolic::streams(&usual_path),
            shape: Some(LoopShape {
                repeated_divisors: symbolic::repeated_divisors(&usual_path),
                irregular_stores: shape.irregular_stores.max(scatters),
                ..shape
            }),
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
        let shared = memory
            .levels
            .values()
            .map(|it| it.shared)
            .max()
            .unwrap_or(0);
        if shared as f64 >= NOTABLE_BYTES {
            let partner = explained().find_map(|(_, causes)| causes.partner);
            memory.partner = partner.map_or_else(Events::default, |it| self.site_of(it, shared));
        }
        (!self.levels.is_empty()).then_some(memory)
    }

    /// Of a block of this module.
    fn site_of(&self, block: BlockId, count: u64) -> Events {
        let is_it =
            |it: &RegionCount| (it.causes.as_ref()).is_some_and(|it| it.block == Some(block));
        let found = (self.blocks.iter()).find(|it| it.1.by_region.iter().any(is_it));
        found.map_or_else(Events::default, |(&offset, _)| Events {
            count,
            offset,
            ..Events::default()
        })
    }
}
