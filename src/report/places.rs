//! The rows that answer where the time went: regions, and places in the code.

use super::label::Label;
use crate::profile::{Profile, Row};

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
