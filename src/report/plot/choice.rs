//! Which of a profile's rows are plotted.

use std::collections::HashMap;

use super::chart::{Chart, MOST_DOTS};
use crate::model::{Analyser, judge};
use crate::profile::{Profile, Row};
use crate::report::selection::{Judged, Section};
use crate::report::{Selection, heading, lookup, notes};

const DOTS_IN_A_TERMINAL: usize = 12;
const DOTS_IN_A_PICTURE: usize = 20;

impl<'a> Chart<'a> {
    /// The picture of a profile: its paths, or else the ceilings and walls of the row to explain,
    /// which by default is the longest.
    pub fn of(profile: &'a Profile, selection: &Selection) -> Self {
        let mut chart = Self::beside(profile, selection, &selection.sections(profile));
        chart.most_dots = selection.top.map_or(DOTS_IN_A_PICTURE, |_| MOST_DOTS);
        chart.title = heading::command(profile);
        if let Some(row) = selection
            .explain
            .as_ref()
            .and_then(|name| lookup::find_saved(profile, name))
        {
            chart.focus_on(row, profile);
        } else if chart.paths.is_empty() {
            let has_rate = |row: &Row| {
                judge(row, &profile.machine)
                    .gflops
                    .is_some_and(|rate| rate.estimate() > Some(0.0))
            };
            let rated = chart.rows.iter().copied().filter(|row| has_rate(row));
            if let Some(row) = rated.min_by_key(|row| std::ptr::eq(*row, &profile.total)) {
                chart.focus_on(row, profile);
            }
        }
        chart.notes = notes::for_picture(profile, &chart.rows);
        chart
    }

    /// Shows the ceilings and walls of `row`, which is one of the profile's.
    fn focus_on(&mut self, row: &'a Row, profile: &Profile) {
        let index = self.index_of(row);
        self.focus = Some((index, Analyser::new(profile).analyse(row)));
    }

    /// The plot that goes with the tables of `sections`.
    pub(in crate::report) fn beside(
        profile: &'a Profile,
        selection: &Selection,
        sections: &[Section<'a>; 3],
    ) -> Self {
        let mut chart = Self::new(&profile.machine, plotted(sections));
        chart.most_dots = DOTS_IN_A_TERMINAL;
        chart.view = selection.view.unwrap_or_default();
        let paths = profile.rows_on_paths();
        if !paths.is_empty() || profile.kernel.is_some() {
            // The sum of a path's steps means nothing, nor that of a kernel and its set-up.
            chart.rows.retain(|row| !std::ptr::eq(*row, &profile.total));
        }
        let mut room = MOST_DOTS;
        for path in paths {
            let rows = path.into_iter().filter(|row| selection.admits(row));
            let path: Vec<_> = rows.take(room).map(|row| chart.index_of(row)).collect();
            room -= path.len();
            chart.paths.push(path);
        }
        chart
    }

    /// Leaves only the first rows on the plot, and counts the rest below it.
    pub(in crate::report) fn keep(&mut self, most: usize) {
        self.most_dots = most;
    }

    /// Adds the row if it is not there.
    fn index_of(&mut self, row: &'a Row) -> usize {
        let found = self.rows.iter().position(|it| std::ptr::eq(*it, row));
        found.unwrap_or_else(|| {
            self.rows.push(row);
            self.rows.len() - 1
        })
    }
}

/// Without regions to show, loops and functions say more than the total alone. A function that is little
/// more than its loops would only hide them.
fn plotted<'a>([regions, functions, loops]: &[Section<'a>; 3]) -> Vec<&'a Row> {
    let mut rows: Vec<_> = regions.bare_rows();
    if regions.matching == 0 {
        let mut in_loops = HashMap::<_, f64>::new();
        for Judged { row, .. } in &loops.rows {
            let function = row
                .id
                .rsplit_once('#')
                .map_or(row.id.as_str(), |(function, _)| function);
            *in_loops.entry(function).or_default() += row.flops.value().unwrap_or(0) as f64;
        }
        let stands_out = |Judged { row, .. }: &&Judged| {
            in_loops
                .get(row.id.as_str())
                .is_none_or(|&flops| flops < 0.9 * row.flops.value().unwrap_or(0) as f64)
        };
        let code = functions.rows.iter().filter(stands_out).chain(&loops.rows);
        rows.extend(code.map(|judged| judged.row));
        rows.sort_by(|a, b| {
            b.seconds
                .value()
                .unwrap_or(0.0)
                .total_cmp(&a.seconds.value().unwrap_or(0.0))
        });
    }
    rows
}
