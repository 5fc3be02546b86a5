//! What a page has besides the rows of its profile.

use crate::profile::Row;
use crate::report::Style;
use crate::report::blocks::Block;
use crate::report::note::Note;
use crate::report::plot::Curves;

pub(super) const STYLE: &Style = &Style::DOCUMENT;

/// What a page says around the plot and the table of its profile.
#[derive(Default)]
pub struct Page<'a> {
    pub title: String,
    /// The sentences and the warnings at the top.
    pub answer: Vec<Note>,
    /// Above the plot, for a page whose answer is a table. Each list is a section.
    pub before: Vec<Vec<Block>>,
    pub curves: Option<Curves>,
    pub after: Vec<Vec<Block>>,
    pub notes: Vec<Note>,
    /// The id of the region that is chosen when the page opens.
    pub first: Option<String>,
    /// The regions are the points of a study: they keep their order, and have no total.
    pub is_study: bool,
    /// In a comparison, each row's state in the old run and in the new.
    pub pairs: Vec<(&'a Row, &'a Row)>,
}
