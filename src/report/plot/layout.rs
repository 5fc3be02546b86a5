//! Where the roofs, dots and ticks of a log-log roofline lie.
//!
//! The arithmetic is on logarithms, which stay small whatever a file holds. Positions are given in
//! the unit square, with the origin at the bottom left.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::View;
use super::axis::Axis;
use super::panel::{Panel, Point};
use crate::model::{Analysis, Roof, Wall, precision_shares};
use crate::profile::{Level, Machine};
use crate::report::number;

/// In decades. A dot further than this from the ridges or the peak is put on the edge, since a
/// scale that held it would flatten everything else.
const REACH_LEFT: f64 = 2.5;
const REACH_RIGHT: f64 = 2.0;
const REACH_DOWN: f64 = 3.5;
const REACH_UP: f64 = 1.0;

/// In decades, between the outermost dot or roof and the edge.
const MARGIN: f64 = 0.3;

/// Room above the highest roof for the names of the slopes, as a share of the height below it.
const HEADROOM: f64 = 0.1;

/// A precision gets its roof drawn if it has this share of some dot's FLOPs.
const DRAWN_PRECISION_SHARE: f64 = 0.1;

/// A wall that adds less than this to the traffic would be drawn on top of the one before.
const DISTINCT_WALL: f64 = 1.03;

pub type Position = (f64, f64);

pub struct Layout<'a> {
    pub view: View,
    /// The fewest and the most. The roofs are for the most.
    pub threads: (u32, u32),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Left,
    Right,
    Bottom,
    Top,
}

/// The roofs for one thread count, with the logarithms of the lowest and highest of each kind.
struct Roofs<'a> {
    peaks: Vec<(&'a str, f64)>,
    bandwidths: Vec<(Level, f64)>,
    low_peak: f64,
    peak: f64,
    slowest: f64,
    fastest: f64,
}

impl<'a> Roofs<'a> {
    fn new(points: &[Point<'a>], machine: &Machine, threads: u32) -> Option<Self> {
        let peaks = peaks(points, machine, threads);
        let bandwidths: Vec<_> = Level::ALL
            .into_iter()
            .filter_map(|level| Some((level, machine.bandwidth_roof(level.name(), threads)?)))
            .collect();
        let (low_peak, peak) = extremes(peaks.iter().map(|peak| peak.1.log10()));
        let (slowest, fastest) = extremes(bandwidths.iter().map(|roof| roof.1.log10()));
        let has_both = !peaks.is_empty() && !bandwidths.is_empty();
        has_both.then_some(Self {
            peaks,
            bandwidths,
            low_peak,
            peak,
            slowest,
            fastest,
        })
    }

    fn all(&self) -> impl Iterator<Item = (Roof, &str, f64)> {
        let flats = self
            .peaks
            .iter()
            .map(|&(name, rate)| (Roof::Compute, name, rate));
        let slopes = self.bandwidths.iter();
        flats.chain(slopes.map(|&(level, rate)| (Roof::Bandwidth(level), level.name(), rate)))
    }

    /// Axes that hold these roofs, and those of the `intensities` and `rates` that are in reach.
    fn axes(&self, intensities: Vec<f64>, rates: Vec<f64>) -> (Axis, Axis) {
        let within = |reach: RangeInclusive<f64>, values: Vec<f64>| {
            let logs = values.into_iter().map(f64::log10);
            logs.filter(move |log| reach.contains(log))
        };
        let (first_ridge, last_ridge) = (self.low_peak - self.fastest, self.peak - self.slowest);
        let xs = within(
            first_ridge - REACH_LEFT..=last_ridge + REACH_RIGHT,
            intensities,
        );
        let ys = within(self.peak - REACH_DOWN..=self.peak + REACH_UP, rates);
        // Enough of each roof to see its slope and its ridge, even with no dot near.
        let (left, right) = extremes(xs.chain([first_ridge - 0.7, last_ridge + 0.6]));
        let (bottom, top) = extremes(ys.chain([self.low_peak - 1.2, self.peak]));
        let low = bottom - MARGIN;
        (
            Axis {
                low: left - MARGIN,
                high: right + MARGIN,
            },
            Axis {
                low,
                high: top + (top - low) * HEADROOM,
            },
        )
    }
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

    /// `1 thread`, or `1 to 8 threads`.
    pub fn thread_counts(&self) -> String {
        match self.threads {
            (fewest, most) if fewest < most => format!("{fewest} to {most} threads"),
            (_, most) => number::counted(most.into(), "thread"),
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

/// The compute roofs that matter to `points`; if the machine has none of those, that of f64.
fn peaks<'a>(points: &[Point<'a>], machine: &Machine, threads: u32) -> Vec<(&'a str, f64)> {
    let shares = points.iter().flat_map(|point| precision_shares(point.row));
    let used: BTreeSet<_> = shares
        .filter(|share| share.1 >= DRAWN_PRECISION_SHARE)
        .map(|share| share.0)
        .collect();
    let peak = |precision: &'a str| Some((precision, machine.compute_roof(precision, threads)?));
    let peaks: Vec<_> = used.into_iter().filter_map(peak).collect();
    if peaks.is_empty() {
        peak("f64").into_iter().collect()
    } else {
        peaks
    }
}

fn extremes(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high): (f64, f64), value| (low.min(value), high.max(value));
    values
        .into_iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}
