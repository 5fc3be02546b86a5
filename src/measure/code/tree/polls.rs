//! Spreads samples of time over a function's loops, where they were taken at polls.
//!
//! A poll comes at the head of some loop of the nest that was running, and not where the time went. So
//! such samples give each caller's time in a function, while the clock gives each loop's. Iterative
//! proportional fitting finds a table that has both sums, starting from the work of each.

use rustc_hash::FxHashMap;

use super::paths::{Contexts, Label, Paths};
use crate::measure::stacks::Weights;

const ROUNDS: usize = 30;

struct Cell<'a> {
    /// The numbers of its loop and of its caller.
    lines: [usize; 2],
    weights: &'a mut Weights,
}

/// `pieces` are of one function: each loop's CPU seconds, and its contexts.
pub fn spread_time_samples(paths: &Paths, pieces: Vec<(f64, &mut Contexts)>) {
    let (mut callers, mut cells) = (FxHashMap::default(), Vec::new());
    let mut sums = [Vec::new(), Vec::new()];
    for (piece, (seconds, contexts)) in pieces.into_iter().enumerate() {
        sums[0].push(seconds);
        for ((regions, node), weights) in contexts {
            let is_loop = |it: &usize| matches!(paths.nodes[*it].1, Label::Loop(..));
            let (call, next) = (paths.ancestry(*node).find(|it| !is_loop(it)), callers.len());
            let caller = *callers.entry((regions, call)).or_insert(next);
            sums[1].resize(callers.len(), 0.0);
            sums[1][caller] += weights.time_samples;
            let lines = [piece, caller];
            cells.push(Cell { lines, weights });
        }
    }
    if sums.iter().any(|it| it.len() < 2) {
        return;
    }
    for Cell { weights, .. } in &mut cells {
        weights.time_samples += weights.instructions;
    }
    // It ends with the callers, so that each keeps its number of samples.
    for side in (0..2 * ROUNDS).map(|it| it % 2) {
        let mut present = vec![0.0; sums[side].len()];
        (cells.iter()).for_each(|it| present[it.lines[side]] += it.weights.time_samples);
        for Cell { lines, weights } in cells.iter_mut().filter(|it| it.weights.time_samples > 0.0) {
            weights.time_samples *= sums[side][lines[side]] / present[lines[side]];
        }
    }
}
