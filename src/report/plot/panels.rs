//! Sorts the points of a chart into plots by thread count.

use std::collections::BTreeSet;

use super::chart::{Chart, MOST_DOTS};
use super::layout::Layout;
use super::panel::{Panel, Role, points};
use crate::model::{Analysis, judge};
use crate::profile::{Machine, Row};
use crate::report::Style;
use crate::report::text::names;

pub struct Panels<'a> {
    pub panels: Vec<Panel<'a>>,
    placeless: Vec<&'a Row>,
    crowded_out: usize,
}

impl<'a> Panels<'a> {
    pub fn of(chart: &Chart<'a>, most_panels: usize) -> Self {
        let verdicts: Vec<_> = chart
            .rows
            .iter()
            .map(|row| judge(row, chart.machine))
            .collect();
        let steps = || chart.paths.iter().flat_map(|path| path.windows(2));
        let threads = |index: usize| verdicts.get(index).map(|verdict| verdict.threads);
        let name = |index: usize| chart.rows.get(index).map(|row| &row.name);
        let is_one_plot = steps().any(|step| threads(step[0]) != threads(step[1]));
        let earlier: BTreeSet<_> = steps()
            .filter(|step| name(step[0]) == name(step[1]))
            .map(|step| step[0])
            .collect();
        let focus = chart.focus.iter().map(|focus| &focus.0);
        let wanted: BTreeSet<_> = chart.paths.iter().flatten().chain(focus).collect();

        let mut all = Self {
            panels: Vec::new(),
            placeless: Vec::new(),
            crowded_out: 0,
        };
        for (index, (&row, verdict)) in chart.rows.iter().zip(&verdicts).enumerate() {
            let role = if earlier.contains(&index) {
                Role::Earlier
            } else {
                Role::Named
            };
            let points = points(row, index, verdict, chart.view, role);
            if points.is_empty() {
                all.placeless.push(row);
                continue;
            }
            let threads = verdict.threads;
            let fits = |panel: &Panel| is_one_plot || panel.threads.0 == threads;
            if !all.panels.iter().any(fits) && all.panels.len() < most_panels {
                all.panels.push(Panel::empty(chart.view, threads));
            }
            let room = if wanted.contains(&index) {
                2 * MOST_DOTS
            } else {
                chart.most_dots
            };
            match all.panels.iter_mut().find(|panel| fits(panel)) {
                Some(panel) if panel.rows < room => panel.add(points, threads),
                _ => all.crowded_out += 1,
            }
        }
        all.panels
            .iter_mut()
            .for_each(|panel| panel.join(&chart.paths));
        all
    }

    pub fn layouts(
        &self,
        machine: &Machine,
        focus: Option<&(usize, Analysis)>,
    ) -> impl Iterator<Item = Layout<'a>> {
        self.panels.iter().filter_map(move |panel| {
            let focus = focus.filter(|focus| panel.main_point(focus.0).is_some());
            Layout::new(panel, machine, focus.map(|focus| &focus.1))
        })
    }

    pub fn lacks_place(&self, row: &Row) -> bool {
        self.placeless.iter().any(|it| std::ptr::eq(*it, row))
    }

    /// Accounts for the rows that have no dot.
    pub fn missing(&self, style: &Style) -> Option<String> {
        let mut missing = Vec::new();
        if !self.placeless.is_empty() {
            let names = names(self.placeless.iter().copied(), style);
            missing.push(format!("{names} (no FLOP rate or no intensity)"));
        }
        if let count @ 1.. = self.crowded_out {
            missing.push(format!(
                "{count} more for lack of room (choose with --filter)"
            ));
        }
        (!missing.is_empty()).then(|| missing.join("; "))
    }
}
