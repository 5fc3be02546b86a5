//! Turns a chart's rows into points, and sorts them into plots by thread count.

use std::collections::BTreeSet;

use crate::model::{Interval, Knowledge, Verdict};
use crate::profile::{Level, Row};
use crate::report::view::View;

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
    pub rows: usize,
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

    pub fn add(&mut self, points: Vec<Point<'a>>, threads: u32) {
        self.threads = (self.threads.0.min(threads), self.threads.1.max(threads));
        self.points.extend(points);
        self.rows += 1;
    }

    pub fn main_point(&self, index: usize) -> Option<usize> {
        let is_main = |point: &Point| point.index == index && point.role != Role::OtherLevel;
        self.points.iter().position(is_main)
    }

    /// A path skips the rows that have no dot.
    pub fn join(&mut self, paths: &[Vec<usize>]) {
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
pub fn points<'a>(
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Left,
    Right,
    Bottom,
    Top,
}
