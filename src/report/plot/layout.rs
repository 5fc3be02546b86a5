//! Where the roofs, dots and ticks of a log-log roofline lie.
//!
//! The arithmetic is on logarithms, which stay small whatever a file holds. Positions are given in
//! the unit square, with the origin at the bottom left.

use super::axis::Axis;
use super::panel::{Edge, Panel, Point};
use super::roofs::Roofs;
use crate::model::{Analysis, Roof, Wall};
use crate::profile::{Level, Machine};
use crate::report::number;
use crate::report::view::View;

/// A wall that adds less than this to the traffic would be drawn on top of the one before.
const DISTINCT_WALL: f64 = 1.03;

pub type Position = (f64, f64);

pub struct Layout<'a> {
    pub view: View,
    /// The fewest and the most. The roofs are for the most.
    pub threads: (u32, u32),
    is_gpu: bool,
    pub intensity: Axis,
    pub gflops: Axis,
    pub lines: Vec<Line>,
    pub dots: Vec<Dot<'a>>,
    /// Indices into `dots`.
    pub paths: Vec<Vec<usize>>,
}

/// From left to right, or upwards.
pub struct Line {
    pub kind: LineKind,
    pub roof: Roof,
    /// Of a roof, its level or precision.
    pub name: String,
    /// GB/s or GFLOP/s; of a wall, FLOPs a byte.
    pub rate: f64,
    pub from: Position,
    pub to: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Roof,
    /// A roof for the fewest threads.
    LowerRoof,
    Ceiling,
    Wall,
}

pub struct Dot<'a> {
    pub point: Point<'a>,
    pub at: Position,
    /// The corners of its error bars.
    pub low: Position,
    pub high: Position,
    /// The edge beyond which it really lies.
    pub beyond: Option<Edge>,
}

impl<'a> Layout<'a> {
    /// `None` if the machine lacks either kind of roof.
    pub fn new(panel: &Panel<'a>, machine: &Machine, focus: Option<&Analysis>) -> Option<Self> {
        let (points, (fewest, most)) = (&panel.points, panel.threads);
        let roofs = Roofs::new(points, machine, most)?;
        let ceilings = focus.map_or(&[][..], |analysis| &analysis.ceilings);
        let walls = focus.map_or(Vec::new(), |analysis| walls(analysis, panel.view));

        let intensities = points.iter().map(|point| point.intensity.value);
        let flat_ceilings = ceilings
            .iter()
            .filter(|ceiling| ceiling.roof == Roof::Compute);
        let rates = points.iter().map(|point| point.gflops.value);
        let (intensity, gflops) = roofs.axes(
            intensities
                .chain(walls.iter().filter_map(|wall| wall.intensity))
                .collect(),
            rates
                .chain(flat_ceilings.map(|ceiling| ceiling.rate))
                .collect(),
        );
        let mut layout = Self {
            view: panel.view,
            threads: panel.threads,
            is_gpu: machine.gpu.is_some(),
            intensity,
            gflops,
            lines: Vec::new(),
            dots: Vec::new(),
            paths: panel.paths.clone(),
        };
        layout.dots = points.iter().map(|point| layout.dot(point)).collect();
        for roof in roofs.all() {
            layout.add_limit(LineKind::Roof, roof, &roofs);
        }
        if let Some(lower) = Roofs::new(points, machine, fewest).filter(|_| fewest < most) {
            let is_used = |roof| {
                roof == Roof::Compute
                    || points
                        .iter()
                        .any(|point| roof == Roof::Bandwidth(point.level))
            };
            for roof in lower.all().filter(|roof| is_used(roof.0)) {
                layout.add_limit(LineKind::LowerRoof, roof, &lower);
            }
        }
        for ceiling in ceilings {
            layout.add_limit(
                LineKind::Ceiling,
                (ceiling.roof, &ceiling.name, ceiling.rate),
                &roofs,
            );
        }
        for wall in walls {
            layout.add_wall(wall, &roofs);
        }
        Some(layout)
    }

    /// `with 1 thread`, `with 1 to 8 threads`, or `on the GPU`.
    pub fn running(&self) -> String {
        match self.threads {
            _ if self.is_gpu => "on the GPU".into(),
            (fewest, most) if fewest < most => format!("with {fewest} to {most} threads"),
            (_, most) => format!("with {}", number::counted(most.into(), "thread")),
        }
    }

    fn place(&self, log_x: f64, log_y: f64) -> Position {
        (self.intensity.position(log_x), self.gflops.position(log_y))
    }

    fn dot(&self, point: &Point<'a>) -> Dot<'a> {
        let (x, y) = (point.intensity, point.gflops);
        let edges = [
            (y.value.log10() < self.gflops.low, Edge::Bottom),
            (y.value.log10() > self.gflops.high, Edge::Top),
            (x.value.log10() < self.intensity.low, Edge::Left),
            (x.value.log10() > self.intensity.high, Edge::Right),
        ];
        Dot {
            point: *point,
            at: self.place(x.value.log10(), y.value.log10()),
            low: self.place(x.low.log10(), y.low.log10()),
            high: self.place(x.high.log10(), y.high.log10()),
            beyond: edges
                .into_iter()
                .find_map(|(is_beyond, edge)| is_beyond.then_some(edge)),
        }
    }

    /// Adds the part of a roof or ceiling that lies under `roofs` and inside the axes, if any does.
    fn add_limit(&mut self, kind: LineKind, (roof, name, rate): (Roof, &str, f64), roofs: &Roofs) {
        let (x, y, log) = (self.intensity, self.gflops, rate.log10());
        let (start, end, slope) = match roof {
            Roof::Compute if !(y.low..=y.high).contains(&log) => return,
            Roof::Compute => (x.low.max(log - roofs.fastest), x.high, 0.0),
            Roof::Bandwidth(_) => (x.low.max(y.low - log), x.high.min(roofs.peak - log), 1.0),
        };
        if log.is_finite() && start < end {
            let [from, to] = [start, end].map(|log_x| self.place(log_x, log + slope * log_x));
            self.lines.push(Line {
                kind,
                roof,
                name: name.into(),
                rate,
                from,
                to,
            });
        }
    }

    /// A wall rises to the roof of its level.
    fn add_wall(&mut self, wall: &Wall, roofs: &Roofs) {
        let Some(rate) = wall.intensity else { return };
        let bandwidth = roofs.bandwidths.iter().find(|roof| roof.0 == wall.level);
        let log = rate.log10();
        let top = bandwidth.map_or(roofs.peak, |roof| roofs.peak.min(roof.1.log10() + log));
        if (self.intensity.low..=self.intensity.high).contains(&log) {
            self.lines.push(Line {
                kind: LineKind::Wall,
                roof: Roof::Bandwidth(wall.level),
                name: wall.name.into(),
                rate,
                from: self.place(log, self.gflops.low),
                to: self.place(log, top),
            });
        }
    }
}

/// In the cache-aware view, the axis is not that of the other levels' walls.
fn walls(analysis: &Analysis, view: View) -> Vec<&Wall> {
    let on_the_axis = |wall: &&Wall| view != View::CacheAware || wall.level == Level::L1;
    let mut walls: Vec<_> = analysis.walls.iter().filter(on_the_axis).collect();
    walls
        .dedup_by(|next, kept| next.level == kept.level && next.bytes < kept.bytes * DISTINCT_WALL);
    walls
}
