//! Regions, functions, loops and lines of Python, each within the one before.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::Row;
use super::row::Site;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// `region`, `function`, `loop` or `python`.
    pub kind: String,
    /// The index of its parent, which comes before it.
    pub parent: Option<usize>,
    /// What is in none of its children.
    pub self_seconds: Option<f64>,
    pub self_flops: Option<u64>,
    /// It is code of a library or a runtime, and not the user's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_library: bool,
    /// For a loop in inlined code: each function that it is in, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inlined: Vec<Site>,
    /// For a loop of the source: the ids of the loops that the compiler made of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compiled_loops: Vec<String>,
    /// The line in its parent from which most of its calls were made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub called_at: Option<Site>,
    /// Includes everything beneath it.
    #[serde(flatten, deserialize_with = "by_way_of_json")]
    pub row: Row,
}

/// A flattened field's own reader takes no numbers as keys.
fn by_way_of_json<'de, D: Deserializer<'de>>(from: D) -> Result<Row, D::Error> {
    serde_json::from_value(Deserialize::deserialize(from)?).map_err(serde::de::Error::custom)
}

impl Node {
    /// Works out each node's own seconds and FLOPs.
    pub fn subtract_children(nodes: &mut [Self]) {
        for index in 0..nodes.len() {
            let node = &mut nodes[index];
            let (seconds, flops) = (node.row.seconds.value(), node.row.flops.value());
            (node.self_seconds, node.self_flops) = (seconds, flops);
            if let Some(parent) = node.parent.and_then(|it| nodes[..index].get_mut(it)) {
                // Less than a nanosecond is left only by rounding.
                let left = |own: f64| Some(own - seconds.unwrap_or(0.0)).filter(|&it| it > 1e-9);
                parent.self_seconds = parent.self_seconds.map(|it| left(it).unwrap_or(0.0));
                let left = |own: u64| own.saturating_sub(flops.unwrap_or(0));
                parent.self_flops = parent.self_flops.map(left);
            }
        }
    }

    /// Puts each node before all that is beneath it, and the longest of siblings first. A node
    /// whose parent does not come before it is left out.
    pub fn in_order(nodes: Vec<Self>) -> Vec<Self> {
        let mut children = vec![Vec::new(); nodes.len() + 1];
        for (index, node) in nodes.iter().enumerate() {
            if node.parent.is_none_or(|it| it < index) {
                children[node.parent.unwrap_or(nodes.len())].push(index);
            }
        }
        for siblings in &mut children {
            let rows = |&a: &usize, &b: &usize| (&nodes[a].row, &nodes[b].row);
            siblings.sort_by(|a, b| {
                let (a, b) = rows(a, b);
                b.longest_first(a).then(b.id.cmp(&a.id))
            });
        }
        let mut waiting = Vec::from_iter(children[nodes.len()].iter().map(|&it| (it, None)));
        let (mut nodes, mut ordered) = (nodes, Vec::new());
        while let Some((index, parent)) = waiting.pop() {
            waiting.extend(children[index].iter().map(|&it| (it, Some(ordered.len()))));
            ordered.push(Self {
                parent,
                ..std::mem::take(&mut nodes[index])
            });
        }
        ordered
    }
}
