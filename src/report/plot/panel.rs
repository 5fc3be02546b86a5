//! Turns a chart's rows into points, and sorts them into plots by thread count.

use std::collections::BTreeSet;

use super::layout::{Edge, Layout};
use super::{Chart, MOST_DOTS, View};
use crate::model::{Analysis, Interval, Knowledge, Verdict, judge};
use crate::profile::{Level, Machine, Row};
use crate::report::Style;
use crate::report::text::names;

/// A row's place on a log-log plot.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub row: &'a Row,
    /// In the chart's rows.
    pub index: usize,
    /// The level whose intensity places it.
    pub level: Level,
    pub intensity: Interval,
    pub gflops: Interval,
    /// The intensity is only a limit, and the truth lies to this side.
    pub truth: Option<Edge>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Named,
    /// An earlier state of the next dot on its path.
    Earlier,
    /// In the hierarchical view, a level other than that which carries the name.
    OtherLevel,
}

pub struct Panel<'a> {
    pub view: View,
    /// The fewest and the most, which differ only where a path joins them.
    pub threads: (u32, u32),
    pub points: Vec<Point<'a>>,
    /// Indices into `points`.
    pub paths: Vec<Vec<usize>>,
    rows: usize,
}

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

impl<'a> Panel<'a> {
    pub fn empty(view: View, threads: u32) -> Self {
        Self {
            view,
            threads: (threads, threads),
            points: Vec::new(),
            paths: Vec::new(),
            rows: 0,
        }
    }

    fn add(&mut self, points: Vec<Point<'a>>, threads: u32) {
        self.threads = (self.threads.0.min(threads), self.threads.1.max(threads));
        self.points.extend(points);
        self.rows += 1;
    }

    fn main_point(&self, index: usize) -> Option<usize> {
        let is_main = |point: &Point| point.index == index && point.role != Role::OtherLevel;
        self.points.iter().position(is_main)
    }

    /// A path skips the rows that have no dot.
    fn join(&mut self, paths: &[Vec<usize>]) {
        let points = |path: &Vec<usize>| {
            path.iter()
                .filter_map(|&index| self.main_point(index))
                .collect::<Vec<_>>()
        };
        self.paths = paths
            .iter()
            .map(points)
            .filter(|path| path.len() > 1)
            .collect();
        let starts: BTreeSet<_> = self
            .paths
            .iter()
            .flat_map(|path| &path[..path.len() - 1])
            .collect();
        for (index, point) in self.points.iter_mut().enumerate() {
            // With no later dot to carry the name, it needs its own.
            if point.role == Role::Earlier && !starts.contains(&index) {
                point.role = Role::Named;
            }
        }
    }
}

/// The point that stands for the row comes first. Empty if it has none.
fn points<'a>(
    row: &'a Row,
    index: usize,
    verdict: &Verdict,
    view: View,
    role: Role,
) -> Vec<Point<'a>> {
    let point = |level, role| {
        let gflops = verdict.gflops.filter(|rate| rate.estimate() > Some(0.0))?;
        let (intensity, truth) = intensity(row, level)?;
        Some(Point {
            row,
            index,
            level,
            intensity,
            gflops,
            truth,
            role,
        })
    };
    let level = if view == View::CacheAware {
        Some(Level::L1)
    } else {
        verdict.level
    };
    let Some(main) = level.and_then(|level| point(level, role)) else {
        return Vec::new();
    };
    let others = row
        .levels()
        .filter(|&level| view == View::Hierarchical && level != main.level);
    let others = others.filter_map(|level| point(level, Role::OtherLevel));
    std::iter::once(main).chain(others).collect()
}

/// With no error bar if it is only a limit.
pub fn intensity(row: &Row, level: Level) -> Option<(Interval, Option<Edge>)> {
    let exactly = |value| Interval {
        value,
        low: value,
        high: value,
    };
    if row.bytes_at(level)? == 0 {
        return Some((exactly(f64::INFINITY), None));
    }
    let intensity = Interval::flops(row)?.over(Interval::bytes(row, level)?)?;
    match intensity.knowledge() {
        Knowledge::About(_) => Some((intensity, None)),
        Knowledge::Below(high) => Some((exactly(high), Some(Edge::Left))),
        Knowledge::Above(low) => Some((exactly(low), Some(Edge::Right))),
        Knowledge::Nothing => None,
    }
}
