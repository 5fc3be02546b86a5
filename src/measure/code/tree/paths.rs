//! Turns stacks into paths of functions, loops and lines of Python.

use std::collections::BTreeMap;
use std::sync::Arc;

use rprof_stacks::PythonLine;
use rustc_hash::FxHashMap;

use super::Functions;
use crate::measure::stacks::{Context, Stack, Stacks, Weights};
use crate::profile::Site;

pub type NodeId = usize;
/// The samples of one piece of code, by regions and by the node that its calls lead to outside them.
pub type Contexts = BTreeMap<(Arc<[String]>, Option<NodeId>), Weights>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Label {
    Region(Arc<str>),
    Function(usize),
    Loop(usize, usize),
    Python(Arc<PythonLine>),
    /// Stands for callers that there was no room to record.
    Folded,
}

impl Label {
    pub fn region(name: &str) -> Self {
        Self::Region(name.into())
    }
}

/// A call in progress, and where in it the thread is.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Call {
    Native { function: usize, offset: u64 },
    Python(Arc<PythonLine>),
}

impl Call {
    fn function(&self) -> Option<usize> {
        match self {
            Self::Native { function, .. } => Some(*function),
            Self::Python(_) => None,
        }
    }

    fn is_of_same_function(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Python(a), Self::Python(b)) => (&a.file, &a.function) == (&b.file, &b.function),
            _ => self.function() == other.function(),
        }
    }
}

/// Sequences of callers, each with its weight.
type CallerWeights = FxHashMap<Vec<Call>, f64>;

pub struct Paths<'a> {
    pub functions: &'a Functions,
    /// Each comes after its parent.
    pub nodes: Vec<(Option<NodeId>, Label)>,
    ids: FxHashMap<(Option<NodeId>, Label), NodeId>,
    /// By a caller's innermost label and the function that it calls: the samples from each line.
    call_sites: FxHashMap<(Label, usize), FxHashMap<&'a Site, f64>>,
}

impl<'a> Paths<'a> {
    pub fn new(functions: &'a Functions) -> Self {
        Self {
            functions,
            nodes: Vec::new(),
            ids: FxHashMap::default(),
            call_sites: FxHashMap::default(),
        }
    }

    pub fn node_of(
        &mut self,
        parent: Option<NodeId>,
        labels: impl IntoIterator<Item = Label>,
    ) -> Option<NodeId> {
        labels.into_iter().fold(parent, |parent, label| {
            let id = self.ids.entry((parent, label)).or_insert_with_key(|key| {
                self.nodes.push(key.clone());
                self.nodes.len() - 1
            });
            Some(*id)
        })
    }

    /// The node, and then each that it is in.
    pub fn ancestry(&self, node: Option<NodeId>) -> impl Iterator<Item = NodeId> {
        std::iter::successors(node, |&it| self.nodes[it].0)
    }

    pub fn labels_to(&self, node: Option<NodeId>) -> Vec<Label> {
        let mut labels = Vec::from_iter(self.ancestry(node).map(|it| self.nodes[it].1.clone()));
        labels.reverse();
        labels
    }

    /// The function, and its loops as far as `innermost`.
    pub fn labels_within(&self, function: usize, innermost: Option<usize>) -> Vec<Label> {
        let loops = &self.functions.all()[function].loops;
        let nest = std::iter::successors(innermost, |&it| loops[it].parent);
        let mut labels = Vec::from_iter(nest.map(|it| Label::Loop(function, it)));
        labels.push(Label::Function(function));
        labels.reverse();
        labels
    }

    /// The user's line from which a function's node was called most.
    pub fn called_at(&self, node: NodeId) -> Option<&'a Site> {
        let (Some(parent), Label::Function(function)) = self.nodes[node] else {
            return None;
        };
        let sites = self
            .call_sites
            .get(&(self.nodes[parent].1.clone(), function))?;
        let most = sites
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1).then(b.0.line.cmp(&a.0.line)));
        most.map(|it| *it.0)
    }

    /// By the function and the source loop that they fell in.
    pub fn add_samples(&mut self, stacks: &Stacks) -> FxHashMap<(usize, Option<usize>), Contexts> {
        let own_calls = self.ways_to_tasks(stacks);
        let mut by_code = FxHashMap::<_, Contexts>::default();
        for (context, weights) in &stacks.samples {
            let leaf = context.stack.native.first();
            let Some((leaf, function)) =
                leaf.and_then(|it| Some((it, self.functions.holding(it)?)))
            else {
                continue;
            };
            let source_loop = self.functions.all()[function].loop_at(leaf.offset);
            for (calls, share) in self.with_callers_served(context, &own_calls) {
                let weights = weights.times(share);
                let folded = context.stack.is_folded.then_some(Label::Folded);
                let labels = self.labels(calls, weights.work_samples + weights.time_samples);
                let node = self.node_of(None, folded.into_iter().chain(labels));
                let contexts = by_code.entry((function, source_loop)).or_default();
                *contexts.entry((context.regions.clone(), node)).or_default() += weights;
            }
        }
        by_code
    }

    /// By function: the node of each of its callers, with all the samples in and beneath that call.
    pub fn calls_in(
        &self,
        by_code: &FxHashMap<(usize, Option<usize>), Contexts>,
    ) -> FxHashMap<usize, Vec<(Option<NodeId>, Weights)>> {
        let mut beneath = vec![Weights::default(); self.nodes.len()];
        for ((_, node), weights) in by_code.values().flatten() {
            node.iter().for_each(|&it| beneath[it] += *weights);
        }
        let mut calls = FxHashMap::<_, Vec<_>>::default();
        for (node, (parent, label)) in self.nodes.iter().enumerate().rev() {
            let weights = beneath[node];
            parent.iter().for_each(|&it| beneath[it] += weights);
            if let Label::Function(function) = label {
                calls.entry(*function).or_default().push((*parent, weights));
            }
        }
        calls
    }

    /// For code that no sample fell in, which is taken to follow the `calls` of its function.
    pub fn under_calls(
        &mut self,
        function: usize,
        source_loop: Option<usize>,
        calls: &[(Option<NodeId>, Weights)],
    ) -> Contexts {
        let labels = self.labels_within(function, source_loop);
        let context = |&(caller, weights): &(_, Weights)| {
            (
                (Arc::default(), self.node_of(caller, labels.clone())),
                weights,
            )
        };
        calls.iter().map(context).collect()
    }

    /// The ways in which main threads came to each function of whose work they took a fair part.
    fn ways_to_tasks(&self, stacks: &Stacks) -> FxHashMap<usize, CallerWeights> {
        const FAIR_PART: f64 = 0.1;
        let weight = |it: &Weights| it.instructions + it.time_samples + 1.0;
        let mut of_others = FxHashMap::<_, (f64, u64)>::default();
        for (context, weights) in stacks.samples.iter().filter(|it| it.0.served.is_some()) {
            for function in self.calls(&context.stack).iter().filter_map(Call::function) {
                let (all, threads) = of_others.entry(function).or_default();
                (*all, *threads) = (*all + weight(weights), *threads | weights.threads);
            }
        }
        let mut ways = FxHashMap::<_, CallerWeights>::default();
        let is_wanted = |it: &Context| it.served.is_none() && !of_others.is_empty();
        for (context, weights) in stacks.samples.iter().filter(|it| is_wanted(it.0)) {
            let calls = self.calls(&context.stack);
            for (depth, call) in calls.iter().enumerate() {
                if let Some(function) = call.function().filter(|it| of_others.contains_key(it)) {
                    let ways = ways.entry(function).or_default();
                    *ways.entry(calls[..depth].into()).or_default() += weight(weights);
                }
            }
        }
        ways.retain(|function, ways| {
            let each = |&(all, threads): &(f64, u64)| all / f64::from(threads.count_ones());
            of_others
                .get(function)
                .is_some_and(|it| ways.values().sum::<f64>() >= FAIR_PART * each(it))
        });
        ways
    }

    /// Outermost first, from `main` or a thread's own function.
    fn calls(&self, stack: &Stack) -> Vec<Call> {
        let native = stack.native.iter().rev().filter(|_| !stack.is_interpreting);
        let native = native.filter_map(|it| Some((self.functions.holding(it)?, it.offset)));
        let native = Vec::from_iter(native);
        let is_start_up = |it: &&(usize, u64)| self.functions.all()[it.0].is_start_up;
        let start_up = native.iter().take_while(is_start_up).count();
        let native = &native[start_up.min(native.len().saturating_sub(1))..];
        let native = native
            .iter()
            .map(|&(function, offset)| Call::Native { function, offset });
        (stack.python.iter().cloned().map(Call::Python).chain(native)).collect()
    }

    /// Puts a pool's thread under the call that it works for. `own_calls` has the ways in which main
    /// threads came to each function.
    fn with_callers_served(
        &self,
        context: &Context,
        own_calls: &FxHashMap<usize, CallerWeights>,
    ) -> Vec<(Vec<Call>, f64)> {
        let (own, layouts) = (self.calls(&context.stack), self.functions.all());
        let is_library = |it: &&Call| it.function().is_some_and(|it| !layouts[it].is_users);
        let runtime = own.iter().take_while(is_library).count();
        let Some(served) = context.served.as_ref().filter(|_| runtime > 0) else {
            return vec![(own, 1.0)];
        };
        let served = self.calls(served);
        // The main thread mostly takes a part of the same task. Its latest sample may be from just
        // before or after, so the ways to the task count that have most in common with that.
        for (depth, task) in own.iter().enumerate().take(runtime + 1) {
            let Some(ways) = task.function().and_then(|it| own_calls.get(&it)) else {
                continue;
            };
            let in_common = |way: &[Call]| {
                way.iter()
                    .zip(&served)
                    .take_while(|it| it.0 == it.1)
                    .count()
            };
            let most = ways.keys().map(|it| in_common(it)).max();
            let ways = ways.iter().filter(|it| Some(in_common(it.0)) == most);
            let all: f64 = ways.clone().map(|it| it.1).sum();
            return ways
                .map(|(way, weight)| ([way, &own[depth..]].concat(), weight / all))
                .collect();
        }
        let module = |it: &Call| it.function().map(|it| &layouts[it].row.module);
        let in_runtime = served.iter().position(|it| module(it) == module(&own[0]));
        let in_python = served
            .iter()
            .take_while(|it| it.function().is_none())
            .count();
        let callers = &served[..in_runtime.map_or(in_python, |it| it + 1)];
        vec![([callers, &own].concat(), 1.0)]
    }

    /// A function that is already on the path takes the place of its earlier call, which folds recursion.
    fn labels(&mut self, calls: Vec<Call>, weight: f64) -> Vec<Label> {
        let mut folded = Vec::<Call>::new();
        for call in calls {
            let earlier = folded.iter().position(|it| it.is_of_same_function(&call));
            folded.truncate(earlier.unwrap_or(usize::MAX));
            folded.push(call);
        }
        let (mut labels, mut site) = (Vec::<Label>::new(), None);
        for call in folded {
            match call {
                Call::Python(line) => labels.push(Label::Python(line)),
                Call::Native { function, offset } => {
                    if let Some((site, caller)) = site.zip(labels.last()) {
                        let sites = self.call_sites.entry((caller.clone(), function));
                        *sites.or_default().entry(site).or_default() += weight;
                    }
                    let layout = &self.functions.all()[function];
                    labels.extend(self.labels_within(function, layout.loop_at(offset)));
                    site = layout.call_sites.get(&offset);
                }
            }
        }
        labels
    }
}
