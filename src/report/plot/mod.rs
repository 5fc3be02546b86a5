//! The roofline plot. `panel` chooses the dots, `layout` says where things lie, and `draw` and
//! `picture` show that in a terminal and as SVG.

mod axis;
mod canvas;
mod chart;
mod choice;
mod curves;
mod draw;
pub(super) mod graph;
mod labels;
mod layout;
mod panel;
mod panels;
mod picture;
mod roofs;
mod trail;

pub use chart::Chart;
use chart::MOST_DOTS;
pub use curves::{Curves, Sample, Series};
pub(super) use panel::{Edge, intensity};
use panels::Panels;

use super::Style;
use super::style::BOLD;
use super::text::paragraph;
use super::view::View;
use crate::profile::{Machine, Row};

impl<'a> Chart<'a> {
    /// Plain dots.
    pub fn new(machine: &'a Machine, rows: impl IntoIterator<Item = &'a Row>) -> Self {
        Self {
            machine,
            rows: rows.into_iter().collect(),
            paths: Vec::new(),
            view: View::default(),
            title: String::new(),
            notes: Vec::new(),
            focus: None,
            curves: None,
            most_dots: MOST_DOTS,
        }
    }

    /// One path through all of `rows`.
    pub fn path(machine: &'a Machine, rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut chart = Self::new(machine, rows);
        chart.paths.push((0..chart.rows.len()).collect());
        chart
    }

    pub fn terminal(&self, style: &Style) -> String {
        const MOST_PLOTS: usize = 2;
        let panels = Panels::of(self, MOST_PLOTS);
        let height = if panels.panels.len() > 1 { 13 } else { 16 };
        let plots: Vec<_> = panels
            .layouts(self.machine, None)
            .map(|layout| draw::draw(&layout, None, height, style))
            .collect();
        let missing = panels
            .missing(style)
            .map(|missing| paragraph((BOLD, "not plotted:"), &missing, style));
        plots.join("\n") + &missing.unwrap_or_default()
    }

    /// One plot of this `height`, to go with a table that numbers the rows from 1 and has these `names`.
    pub(super) fn numbered(&self, names: &[String], height: usize, style: &Style) -> String {
        let panels = Panels::of(self, 1);
        let Some(layout) = panels.layouts(self.machine, None).next() else {
            return String::new();
        };
        let has_dot = |index: &usize| layout.dots.iter().any(|dot| dot.point.index == *index);
        let (placeless, others): (Vec<_>, Vec<_>) = (0..self.rows.len())
            .filter(|index| !has_dot(index))
            .partition(|&index| panels.lacks_place(self.rows[index]));
        let reasons = [
            (placeless, "no FLOPs, or no firm rate or intensity"),
            (others, "another thread count"),
        ];
        let reasons = reasons
            .into_iter()
            .filter(|it| !it.0.is_empty())
            .map(|(rows, why)| {
                let numbers = Vec::from_iter(rows.iter().map(|index| (index + 1).to_string()));
                format!("{} ({why})", numbers.join(", "))
            });
        let plot = draw::draw(&layout, Some(names), height, style);
        match Vec::from_iter(reasons).join("; ") {
            missing if missing.is_empty() => plot,
            missing => plot + &paragraph((BOLD, "not plotted:"), &missing, style),
        }
    }

    pub fn svg(&self) -> String {
        picture::svg(self)
    }

    pub fn png(&self) -> anyhow::Result<Vec<u8>> {
        picture::png(self)
    }
}
