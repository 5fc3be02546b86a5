//! What one region adds to a study's report.

use crate::profile::Row;
use crate::report::grid::Column;
use crate::report::note::Note;
use crate::report::plot::Series;
use crate::tools::study::Timed;

/// What is shown of one region.
#[derive(Default)]
pub(super) struct Part<'a> {
    pub(super) region: &'a str,
    /// The table's lines, each with its label, and the columns that only this kind of study has.
    pub(super) lines: Vec<(String, &'a Timed)>,
    pub(super) columns: Vec<Column>,
    /// Of the lines that the table leaves out.
    pub(super) omitted: Option<Note>,
    pub(super) notes: Vec<Note>,
    pub(super) series: Vec<Series>,
    /// The dots of its path on the roofline, named for their labels.
    pub(super) path: Vec<Row>,
    /// The points that the path joins.
    pub(super) steps: Vec<&'a Timed>,
    /// The sentence that opens a page.
    pub(super) headline: Option<String>,
}

pub(super) fn named(row: &Row, name: String) -> Row {
    Row {
        name,
        ..row.clone()
    }
}
