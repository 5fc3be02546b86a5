//! The rows that answer where the time went: regions, and places in the code.

use std::collections::HashMap;

use super::label::Label;
use crate::profile::{Profile, Row};

/// The places of the code, the longest first.
pub fn places(profile: &Profile) -> Vec<Row> {
    let mut in_loops = HashMap::<_, f64>::new();
    for row in &profile.loops {
        let function = row.id.rsplit_once('#').map_or(&*row.id, |it| it.0);
        *in_loops.entry(function).or_default() += row.seconds.value().unwrap_or(0.0);
    }
    let is_looped =
        |id: &str, row: &Row| in_loops.get(id).copied() >= row.seconds.value().map(|it| it / 2.0);
    let functions = profile.functions.iter().filter(|it| !is_looped(&it.id, it));
    let mut places: Vec<_> = functions.chain(&profile.loops).cloned().collect();
    places.sort_by(Row::longest_first);
    places
}

/// The regions with their labels, the longest first.
pub fn labelled_regions(profile: &Profile) -> Vec<(&Row, Label)> {
    let mut rows = Vec::from_iter(&profile.regions);
    rows.sort_by(|a, b| a.longest_first(b));
    let labels = Label::of_regions(&rows);
    rows.into_iter().zip(labels).collect()
}

/// All are labelled, and not only those that a table shows, so that a label finds its row again.
pub fn labelled(places: &[Row]) -> Vec<(&Row, Label)> {
    let labels = Label::of_code(&Vec::from_iter(places));
    places.iter().zip(labels).collect()
}
