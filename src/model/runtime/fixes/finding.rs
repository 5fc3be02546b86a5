//! One thing that could be done about a row, before it is put into words.

use crate::model::runtime::results::Stage;
use crate::model::runtime::times::Resource;
use crate::profile::detail::{Events, Part};
use crate::words::file_name;

#[derive(Default)]
pub struct Finding<'a> {
    pub kind: &'static str,
    pub stage: Stage,
    /// As in [`Advice`](crate::model::Advice).
    pub is_local: bool,
    /// The share of the row's time: by the model, and at most.
    pub saved: f64,
    pub most_saved: f64,
    pub is_promised: bool,
    /// The code that gains most. Without one, it is the row's own.
    pub place: Option<&'a Part>,
    pub site: Option<&'a Events>,
    /// Other code that the same step is for, whose gain is included.
    pub also: Vec<&'a Part>,
    pub evidence: String,
    pub step: String,
    pub next_limit: Option<Resource>,
}

pub fn place(name: &str, file: Option<&str>, line: Option<u32>) -> String {
    match file.zip(line) {
        Some((file, line)) => format!("{}:{line}", file_name(file)),
        None => name.into(),
    }
}
