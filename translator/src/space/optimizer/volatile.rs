//! Superblocks of code that the program can rewrite without a system call.
//!
//! Such a one is checked only on the way in. So it holds one loop and what that calls, and leaves out
//! whatever hints that the loop may change while it runs.

use super::growth::Grown;
use crate::address::GuestAddr;
use crate::x86::unit::superblock::Node;

/// A check of all its blocks pays only if this share of the executions goes round again.
const LEAST_LOOPING: f64 = 0.5;

/// Cuts off the paths that do not lead back to `root`. `None` if too few do.
pub fn loop_alone(mut grown: Grown, root: GuestAddr) -> Option<Grown> {
    let back = grown.exits.iter().filter(|it| it.0 == root);
    if back.map(|it| it.1).sum::<f64>() < LEAST_LOOPING {
        return None;
    }
    let mut is_in_loop = vec![false; grown.nodes.len()];
    // A node comes after its parent.
    for (index, Node { edges, .. }) in grown.nodes.iter_mut().enumerate().rev() {
        for edge in edges {
            edge.node = edge.node.filter(|&it| is_in_loop[it]);
            let stays = edge.node.is_some() || edge.target == root;
            is_in_loop[index] |= stays;
            // What follows may have changed.
            edge.flags_live |= !stays;
        }
    }
    let kept = grown.nodes.iter().zip(is_in_loop).filter(|it| it.1);
    grown.depends_on = Vec::from_iter(kept.map(|it| it.0.source.block.start));
    grown.depends_on.sort_unstable();
    grown.depends_on.dedup();
    grown.exits.clear();
    Some(grown)
}
