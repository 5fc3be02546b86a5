//! Regions, functions and loops, each within the one before.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Row;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    /// `region`, `function` or `loop`.
    pub kind: String,
    /// The index of its parent, which comes before it.
    pub parent: Option<usize>,
    /// What is in none of its children.
    pub self_seconds: Option<f64>,
    pub self_flops: Option<u64>,
    /// Includes everything beneath it.
    #[serde(flatten)]
    pub row: Row,
}
