//! Finds a function's loops in the part of its control flow that ran, and how often each was entered.

use std::collections::BTreeSet;

use petgraph::algo::{dominators, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{DfsPostOrder, Walker};

/// Loops nested deeper are left as part of this one, which bounds the work on tangled code.
const MAX_DEPTH: usize = 12;

/// An end that is `None` is outside the function.
pub type Edge = (Option<usize>, Option<usize>);

/// Nodes are numbered in address order.
pub struct Flow {
    executions: Vec<i64>,
    edges: Vec<Edge>,
    /// How often each edge was taken, where that follows from the executions.
    taken: Vec<Option<i64>>,
    into: Vec<Vec<usize>>,
    out_of: Vec<Vec<usize>>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Loop {
    pub head: usize,
    /// The last node that goes back to the head.
    pub latch: usize,
    pub body: BTreeSet<usize>,
    /// Those in no inner loop.
    pub own_nodes: Vec<usize>,
    pub entries: Option<i64>,
}

impl Flow {
    pub fn new(executions: Vec<i64>, edges: BTreeSet<Edge>) -> Self {
        let edges = Vec::from_iter(edges);
        let (mut into, mut out_of) = (
            vec![Vec::new(); executions.len()],
            vec![Vec::new(); executions.len()],
        );
        for (edge, &(from, to)) in edges.iter().enumerate() {
            from.into_iter().for_each(|node| out_of[node].push(edge));
            to.into_iter().for_each(|node| into[node].push(edge));
        }
        let mut flow = Self {
            taken: vec![None; edges.len()],
            executions,
            edges,
            into,
            out_of,
        };
        flow.solve();
        flow
    }

    /// A node runs as often as it is entered, and as often as it is left.
    fn solve(&mut self) {
        let mut waiting: Vec<usize> = (0..self.executions.len()).collect();
        while let Some(node) = waiting.pop() {
            for side in [&self.into[node], &self.out_of[node]] {
                let mut unknown = side.iter().filter(|&&edge| self.taken[edge].is_none());
                if let (Some(&edge), None) = (unknown.next(), unknown.next()) {
                    let known = side
                        .iter()
                        .filter_map(|&edge| self.taken[edge])
                        .fold(0, i64::saturating_add);
                    self.taken[edge] = Some(self.executions[node].saturating_sub(known));
                    waiting.extend(self.edges[edge].0.into_iter().chain(self.edges[edge].1));
                }
            }
        }
    }

    /// How often control came to `node` from outside the function.
    pub fn calls(&self, node: usize) -> Option<i64> {
        let into = self.into.get(node)?.iter().copied();
        self.sum(into.filter(|&edge| self.edges[edge].0.is_none()))
    }

    fn sum(&self, edges: impl Iterator<Item = usize>) -> Option<i64> {
        edges
            .map(|edge| self.taken[edge])
            .try_fold(0i64, |sum, taken| sum.checked_add(taken?))
            .filter(|&sum| sum > 0)
    }

    pub fn loops(&self) -> Vec<Loop> {
        let mut loops = Vec::new();
        self.find_loops(&(0..self.executions.len()).collect(), None, 0, &mut loops);
        loops.sort_by_key(|found| found.head);
        loops
    }

    fn graph_of(&self, found: &Loop) -> DiGraphMap<usize, ()> {
        let edges = found.body.iter().flat_map(|&node| &self.out_of[node]);
        let edges = edges.filter_map(|&edge| self.edges[edge].0.zip(self.edges[edge].1));
        DiGraphMap::from_edges(edges.filter(|(_, to)| found.body.contains(to)))
    }

    /// The loop's own nodes that no iteration can skip.
    pub fn in_every_iteration(&self, found: &Loop) -> Vec<usize> {
        let graph = self.graph_of(found);
        let dominators = dominators::simple_fast(&graph, found.head);
        let mut nodes = found.own_nodes.clone();
        for latch in graph.neighbors_directed(found.head, petgraph::Incoming) {
            let before = BTreeSet::from_iter(dominators.dominators(latch).into_iter().flatten());
            nodes.retain(|node| before.contains(node));
        }
        nodes
    }

    /// A loop's nodes, each after those that lead to it within an iteration.
    pub fn in_order(&self, found: &Loop) -> Vec<usize> {
        let graph = self.graph_of(found);
        let mut order: Vec<_> = DfsPostOrder::new(&graph, found.head).iter(&graph).collect();
        order.reverse();
        order
    }

    /// Each cycle among `nodes` that avoids their `head` is a loop. Returns the nodes in none.
    fn find_loops(
        &self,
        nodes: &BTreeSet<usize>,
        head: Option<usize>,
        depth: usize,
        loops: &mut Vec<Loop>,
    ) -> Vec<usize> {
        let successors = |node: usize| {
            self.out_of[node]
                .iter()
                .filter_map(move |&edge| Some((node, self.edges[edge].1?)))
        };
        let edges = nodes
            .iter()
            .flat_map(|&node| successors(node))
            .filter(|(_, to)| nodes.contains(to) && Some(*to) != head);
        let graph = DiGraphMap::<usize, ()>::from_edges(edges);
        let mut own = nodes.clone();
        for cycle in kosaraju_scc(&graph) {
            if depth == MAX_DEPTH || cycle.len() == 1 && !graph.contains_edge(cycle[0], cycle[0]) {
                continue;
            }
            let body = BTreeSet::from_iter(cycle);
            let Some((head, latch, entries)) = self.head_latch_and_entries(&body) else {
                continue;
            };
            let own_nodes = self.find_loops(&body, Some(head), depth + 1, loops);
            body.iter().for_each(|node| _ = own.remove(node));
            loops.push(Loop {
                head,
                latch,
                body,
                own_nodes,
                entries,
            });
        }
        own.into_iter().collect()
    }

    /// The head is the busiest way in.
    fn head_latch_and_entries(
        &self,
        body: &BTreeSet<usize>,
    ) -> Option<(usize, usize, Option<i64>)> {
        let is_inside = |end: Option<usize>| end.is_some_and(|node| body.contains(&node));
        let into = body.iter().flat_map(|&node| &self.into[node]).copied();
        let out_of = body.iter().flat_map(|&node| &self.out_of[node]).copied();
        let entering = into.filter(|&edge| !is_inside(self.edges[edge].0));
        let leaving = out_of.filter(|&edge| !is_inside(self.edges[edge].1));
        let doors = entering.clone().filter_map(|edge| self.edges[edge].1);
        let head = doors
            .max_by_key(|&node| self.executions[node])
            .or(body.first().copied())?;
        let before_head = self.into[head]
            .iter()
            .filter_map(|&edge| self.edges[edge].0);
        let latch = before_head.filter(|node| body.contains(node)).max();
        let entries = self.sum(entering).or_else(|| self.sum(leaving));
        Some((head, latch.unwrap_or(head), entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flow(executions: &[i64], edges: &[(usize, usize)]) -> Flow {
        Flow::new(
            executions.into(),
            edges
                .iter()
                .map(|&(from, to)| (Some(from), Some(to)))
                .chain([(None, Some(0))])
                .collect(),
        )
    }

    #[test]
    fn a_nest_has_exact_entries_and_leaves_out_its_inner_loop() {
        let flow = flow(
            &[2, 20, 600, 20, 2],
            &[(0, 1), (1, 2), (2, 2), (2, 3), (3, 1), (3, 4)],
        );
        let outer = Loop {
            head: 1,
            latch: 3,
            body: [1, 2, 3].into(),
            own_nodes: vec![1, 3],
            entries: Some(2),
        };
        assert_eq!(
            flow.loops(),
            [
                outer,
                Loop {
                    head: 2,
                    latch: 2,
                    body: [2].into(),
                    own_nodes: vec![2],
                    entries: Some(20)
                }
            ]
        );
        assert_eq!(flow.calls(0), Some(2));
    }

    #[test]
    fn a_function_with_no_blocks_has_unknown_calls() {
        assert_eq!(Flow::new(Vec::new(), BTreeSet::new()).calls(0), None);
    }

    #[test]
    fn a_jump_back_from_cold_code_is_no_loop() {
        assert_eq!(flow(&[10, 10, 1], &[(0, 1), (0, 2), (2, 1)]).loops(), []);
    }

    #[test]
    fn entries_that_the_counts_do_not_settle_are_unknown() {
        let flow = flow(&[5, 100], &[(0, 0), (0, 1), (1, 1), (1, 0)]);
        assert!(flow.loops().iter().all(|found| found.entries.is_none()));
    }
}
