//! What is to be plotted.

use super::curves::Curves;
use crate::model::Analysis;
use crate::profile::{Machine, Row};
use crate::report::view::View;

/// More than this cannot be told apart, let alone labelled.
pub(super) const MOST_DOTS: usize = 200;

/// Rows on a roofline, each a dot with its name.
///
/// Roofs depend on the thread count, so each count gets a plot, unless a path joins different
/// counts. Rows that have no place on a log-log plot are listed below it.
pub struct Chart<'a> {
    pub machine: &'a Machine,
    /// The most important first.
    pub rows: Vec<&'a Row>,
    /// Indices into `rows`, joined by arrows in this order. A dot with the same name as the next
    /// is an earlier state of it: hollow, and without a label.
    pub paths: Vec<Vec<usize>>,
    pub view: View,
    /// Above a picture.
    pub title: String,
    /// Sentences below a picture.
    pub notes: Vec<String>,
    /// The index of the row whose ceilings and walls a picture shows.
    pub focus: Option<(usize, Analysis)>,
    /// Drawn above the roofline, in a picture.
    pub curves: Option<Curves>,
    /// In each plot, besides those on paths.
    pub(super) most_dots: usize,
}
