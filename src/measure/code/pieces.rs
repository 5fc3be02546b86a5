//! Cuts a function's blocks, which overlap, into pieces that do not.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rprof_translator::Outline;

use super::executed::{BlockAccount, Work};
use super::flow::{Edge, Flow};

/// Straight-line code that is only entered at its start.
pub struct Piece {
    pub range: Range<u64>,
    pub bytes: Vec<u8>,
    pub last_instruction: u64,
    pub executions: i64,
    pub work: Work,
    /// The blocks that cover it, each with the share of its traffic that is this piece's.
    pub blocks: Vec<(u64, f64)>,
}

/// The pieces in address order, and how control flows between them.
pub fn cut(function: &Range<u64>, blocks: &BTreeMap<u64, &BlockAccount>) -> (Vec<Piece>, Flow) {
    let blocks: Vec<_> = blocks
        .range(function.clone())
        .filter_map(|(&start, block)| Some((start, block, Outline::of(start, &block.bytes)?)))
        .collect();
    let starts: Vec<u64> = blocks.iter().map(|(start, ..)| *start).collect();
    let number = |address| starts.binary_search(&address).ok();
    let new_piece = |&start: &u64| Piece {
        range: start..start,
        bytes: Vec::new(),
        last_instruction: start,
        executions: 0,
        work: Work::default(),
        blocks: Vec::new(),
    };
    let mut pieces: Vec<_> = starts.iter().map(new_piece).collect();
    let (mut edges, mut switches) = (BTreeSet::<Edge>::new(), BTreeSet::new());

    for (first, (start, block, outline)) in blocks.iter().enumerate() {
        let mut parts = vec![(first, Work::default())];
        for (index, instruction) in (0..).zip(&outline.instructions) {
            let current = parts[parts.len() - 1].0;
            let node = number(instruction.range.start).unwrap_or(current);
            if node != current {
                edges.insert((Some(current), Some(node)));
                parts.push((node, Work::default()));
            }
            (pieces[node].last_instruction, pieces[node].range.end) =
                (instruction.range.start, instruction.range.end);
            if let Some((_, work)) = parts.last_mut() {
                block.add_instruction(index, &instruction.cost, work);
            }
        }
        let last = parts[parts.len() - 1].0;
        let bytes: f64 = parts.iter().map(|(_, work)| work.bytes()).sum();
        let traffic = block.traffic();
        for (node, mut work) in parts {
            let share = work.bytes() / bytes.max(1.0);
            work.traffic = traffic.scaled(share);
            pieces[node].blocks.push((*start, share));
            pieces[node].work.add(&work);
            pieces[node].executions = pieces[node].executions.saturating_add(block.executions());
        }
        // A successor in the function with no block never ran.
        let successors = outline
            .successors
            .iter()
            .filter(|next| !function.contains(next) || number(**next).is_some());
        edges.extend(successors.map(|&next| (Some(last), number(next))));
        switches.extend(outline.is_switch.then_some(last));
    }

    for (piece, (_, block, _)) in pieces.iter_mut().zip(&blocks) {
        let len = (piece.range.end - piece.range.start) as usize;
        piece.bytes = block.bytes.iter().copied().take(len).collect();
    }

    // What ran with no known way in was reached through a jump table, or from outside.
    edges.extend(number(function.start).map(|entry| (None, Some(entry))));
    let reached: BTreeSet<_> = edges
        .iter()
        .filter(|(from, to)| from != to)
        .filter_map(|(_, to)| *to)
        .collect();
    for orphan in (0..pieces.len()).filter(|node| !reached.contains(node)) {
        let nearest = switches.range(..orphan).next_back().or(switches.first());
        edges.insert((nearest.copied(), Some(orphan)));
    }
    // A table may also lead to code that has other ways in.
    edges.extend(switches.into_iter().map(|switch| (Some(switch), None)));
    let flow = Flow::new(pieces.iter().map(|piece| piece.executions).collect(), edges);
    (pieces, flow)
}
