//! The rows that a run's code gives.

use std::collections::HashMap;

use super::tree;
use crate::measure::place::Module;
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

impl CodeRows {
    /// `other` is all of one module, and has no tree yet.
    pub(super) fn append(&mut self, module: &Module, other: Self) {
        self.functions.extend(other.functions);
        self.loops.extend(other.loops);
        self.layouts.append(module, other.layouts);
        for (region, parts) in other.parts {
            self.parts.entry(region).or_default().extend(parts);
        }
    }
}
