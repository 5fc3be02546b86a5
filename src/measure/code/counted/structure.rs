//! A function's loops from its decoded code, and how often its pieces ran, from its samples.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rprof_translator::{Class, Cost, Effect, FlopKind, Operation, Outline, Precision, Width};

use super::decode::Text;
use super::tally::Tally;
use crate::measure::code::executed::{BlockAccount, RegionCount};
use crate::measure::code::flow::{Flow, Loop};
use crate::measure::code::parts::{FunctionCode, Scope};
use crate::measure::code::pieces::{self, Piece};
use crate::profile::Source;
use crate::profile::detail::Part;

pub struct Structure {
    pub pieces: Vec<Piece>,
    flow: Flow,
    pub loops: Vec<Loop>,
    bytes: Vec<Arc<[u8]>>,
    /// Of one execution of each piece.
    costs: Vec<PieceCost>,
}

struct PieceCost {
    /// As counters count: without x87, and with the lanes that a mask turns off.
    cost: Cost,
    /// No mask or count decides how much it moves.
    has_fixed_bytes: bool,
}

/// A loop without its inner loops, or with `None` the code that is in no loop.
pub type Code<'a> = Option<&'a Loop>;

impl Structure {
    pub fn of(text: &Text) -> Self {
        let account = |(start, bytes): (u64, &[u8])| {
            let mut account = BlockAccount::new(bytes.into());
            // Of several ways into a loop, the busiest is its head.
            let samples = text.sampled.range(start..start + bytes.len() as u64);
            account.set_executions(samples.count() as i64);
            (start, account)
        };
        let accounts: BTreeMap<_, _> = text.blocks().into_iter().map(account).collect();
        let range = text.start..text.start + text.bytes.len() as u64;
        let (pieces, flow) =
            pieces::cut(&range, &accounts.iter().map(|(&at, it)| (at, it)).collect());
        let mut loops = flow.loops();
        loops.iter_mut().for_each(|found| found.entries = None);
        let bytes: Vec<_> = pieces
            .iter()
            .map(|it| accounts[&it.range.start].bytes.clone())
            .collect();
        let costs = pieces.iter().zip(&bytes);
        Self {
            costs: costs
                .map(|(piece, bytes)| PieceCost::of(piece.range.start, bytes))
                .collect(),
            pieces,
            flow,
            loops,
            bytes,
        }
    }

    pub fn piece_at(&self, offset: u64) -> Option<usize> {
        let node = self
            .pieces
            .partition_point(|it| it.range.start <= offset)
            .checked_sub(1)?;
        self.pieces[node].range.contains(&offset).then_some(node)
    }

    pub fn codes(&self) -> impl Iterator<Item = Code<'_>> {
        self.loops.iter().map(Some).chain([None])
    }

    pub fn nodes(&self, code: Code) -> Vec<usize> {
        if let Some(found) = code {
            return found.own_nodes.clone();
        }
        let inside = BTreeSet::from_iter(self.loops.iter().flat_map(|it| &it.own_nodes));
        (0..self.pieces.len())
            .filter(|it| !inside.contains(it))
            .collect()
    }

    fn flops(&self, node: usize) -> f64 {
        self.costs[node].cost.total_flops() as f64
    }

    pub fn has_flops(&self, code: Code) -> bool {
        self.nodes(code)
            .into_iter()
            .any(|node| self.flops(node) > 0.0)
    }

    /// Whether each iteration does the same, so that its FLOPs give its bytes.
    pub fn is_straight(&self, found: &Loop) -> bool {
        found.body.len() == self.flow.in_every_iteration(found).len()
            && found
                .body
                .iter()
                .all(|&node| self.costs[node].has_fixed_bytes)
    }

    /// How often each of the code's nodes ran, if it did FLOPs. `tallies` are by node.
    ///
    /// A sample falls some instructions after its event. So the nodes that every iteration passes share
    /// theirs, and only one behind a branch goes by its own.
    pub fn executions(
        &self,
        code: Code,
        tallies: &[Tally],
        flops_per_sample: f64,
    ) -> Option<Vec<(usize, f64)>> {
        let nodes = self.nodes(code);
        let always = code.map(|found| self.flow.in_every_iteration(found));
        let always = BTreeSet::from_iter(always.unwrap_or_default());
        let by_own_samples = |node: usize| {
            let is_optional = !always.contains(&node) && self.flops(node) > 0.0;
            is_optional.then(|| tallies[node].flop_samples / self.flops(node))
        };
        let pooled = nodes.iter().filter(|&&node| by_own_samples(node).is_none());
        let pooled: f64 = pooled.map(|&node| tallies[node].flop_samples).sum();
        let flops_always: f64 = always.iter().map(|&node| self.flops(node)).sum();
        let least = if flops_always > 0.0 {
            pooled / flops_always
        } else {
            0.0
        };
        let iterations = nodes
            .iter()
            .filter_map(|&it| by_own_samples(it))
            .fold(least, f64::max);
        let times = |node: usize| match by_own_samples(node) {
            Some(times) => times,
            None if always.contains(&node) => iterations,
            // Samples of the clock show only that it ran.
            None if tallies[node].seconds > 0.0 => iterations / 2.0,
            None => 0.0,
        };
        let samples: f64 = nodes.iter().map(|&node| tallies[node].flop_samples).sum();
        let flops: f64 = nodes
            .iter()
            .map(|&node| times(node) * self.flops(node))
            .sum();
        let scale = samples * flops_per_sample / flops;
        (scale.is_normal()).then(|| {
            nodes
                .iter()
                .map(|&node| (node, scale * times(node)))
                .collect()
        })
    }

    pub fn cost(&self, executions: &[(usize, f64)]) -> Cost {
        let mut cost = Cost::default();
        for &(node, times) in executions {
            cost.add(&self.costs[node].cost, times.round() as i64);
        }
        cost
    }

    /// Without `executions`, its mix is that of one pass through the nodes that are known to have run.
    pub fn part(&self, code: Code, tallies: &[Tally], executions: Option<&[(usize, f64)]>) -> Part {
        let always = code
            .map(|found| self.flow.in_every_iteration(found))
            .unwrap_or_default();
        let once = |node: usize| {
            (
                node,
                f64::from(tallies[node].seconds > 0.0 || always.contains(&node)),
            )
        };
        let once = Vec::from_iter(self.nodes(code).into_iter().map(once));
        let mut accounts: Vec<_> = self.bytes.iter().cloned().map(BlockAccount::new).collect();
        for &(node, times) in executions.unwrap_or(&once) {
            accounts[node].add_region_count(RegionCount {
                regions: Arc::default(),
                executions: times.round() as i64,
                traffic: Default::default(),
                causes: None,
            });
        }
        let blocks = self
            .pieces
            .iter()
            .map(|it| it.range.start)
            .zip(&accounts)
            .collect();
        let function_code = FunctionCode::new(&self.pieces, &self.flow, &self.loops, &blocks, &[]);
        Part {
            source: Some(Source::Sampled),
            is_one_pass: executions.is_none(),
            ..function_code.part(code, Scope::WHOLE_RUN, |_| None)
        }
    }
}

impl PieceCost {
    fn of(start: u64, bytes: &[u8]) -> Self {
        let instructions = Outline::of(start, bytes).map(|it| it.instructions);
        let (mut cost, mut has_fixed_bytes) = (Cost::default(), true);
        for (instruction, effect) in instructions
            .into_iter()
            .flatten()
            .zip(Effect::of_block(start, bytes))
        {
            let mut own = instruction.cost;
            if let (Class::Arithmetic(kind), 0) = (effect.class, own.total_flops()) {
                own.flops = vec![(kind, flops_unmasked(kind))];
            }
            own.flops
                .retain(|(kind, _)| kind.precision != Precision::X87);
            has_fixed_bytes &=
                effect.access.is_none() || effect.class == Class::Prefetch || own.bytes() > 0;
            cost.add(&own, 1);
        }
        Self {
            cost,
            has_fixed_bytes,
        }
    }
}

fn flops_unmasked(kind: FlopKind) -> i64 {
    let lanes = match (kind.width, kind.precision) {
        (Width::Bits(bits), Precision::F64) => bits / 64,
        (Width::Bits(bits), Precision::F32) => bits / 32,
        (Width::Bits(bits), _) => bits / 16,
        _ => 1,
    };
    i64::from(lanes)
        * if kind.operation == Operation::Fma {
            2
        } else {
            1
        }
}
