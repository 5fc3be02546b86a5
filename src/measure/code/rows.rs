//! The rows that a run's code gives.

use std::collections::HashMap;

use super::tree;
use crate::profile::detail::Part;
use crate::profile::{Node, Row};

#[derive(Default)]
pub struct CodeRows {
    pub functions: Vec<Row>,
    pub loops: Vec<Row>,
    pub places: Vec<Row>,
    pub tree: Vec<Node>,
    pub(super) layouts: tree::Functions,
    /// By region, where `None` is the whole run.
    pub(super) parts: HashMap<Option<String>, Vec<Part>>,
}
