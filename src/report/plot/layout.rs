//! Where the roofs, dots and ticks of a log-log roofline lie.
//!
//! The arithmetic is on logarithms, which stay small whatever a file holds. Positions are given in
//! the unit square, with the origin at the bottom left.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::model::{Roof, precision_shares};
use crate::profile::{Level, Machine, Row, Source};
use crate::report::selection::Judged;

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

/// A row that has a place on a log-log plot.
pub struct Point<'a> {
    row: &'a Row,
    level: Level,
    log_intensity: f64,
    log_gflops: f64,
    /// The true intensity is this or lower.
    is_upper_limit: bool,
}

impl<'a> Point<'a> {
    pub fn of(Judged { row, verdict }: &Judged<'a>) -> Option<Self> {
        let gflops = verdict.gflops?.estimate().filter(|&gflops| gflops > 0.0)?;
        let level = verdict.level?;
        let is_upper_limit = row.source.get(level.name()) == Some(&Source::Estimated);
        let intensity = match row.bytes_at(level)? {
            0 => f64::INFINITY,
            _ if is_upper_limit => verdict.intensity?.value,
            _ => verdict.intensity?.estimate()?,
        };
        Some(Self {
            row,
            level,
            log_intensity: intensity.log10(),
            log_gflops: gflops.log10(),
            is_upper_limit,
        })
    }
}

pub struct Layout<'a> {
    pub threads: u32,
    pub intensity: Axis,
    pub gflops: Axis,
    pub lines: Vec<Line<'a>>,
    pub dots: Vec<Dot<'a>>,
}

/// A roof, from left to right.
pub struct Line<'a> {
    pub roof: Roof,
    /// The level or the precision.
    pub name: &'a str,
    /// GB/s or GFLOP/s.
    pub rate: f64,
    pub from: (f64, f64),
    pub to: (f64, f64),
}

pub struct Dot<'a> {
    pub row: &'a Row,
    /// The level whose intensity places it.
    pub level: Level,
    pub at: (f64, f64),
    /// The edge beyond which it really lies.
    pub beyond: Option<Edge>,
    /// It really lies here or further left.
    pub is_upper_limit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Left,
    Right,
    Bottom,
    Top,
}

/// The logarithms of the values at an axis's ends.
#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
}

impl Axis {
    fn position(self, log: f64) -> f64 {
        ((log - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// Positions and labels of at most `most` round values.
    pub fn ticks(self, most: usize) -> Vec<(f64, String)> {
        let multiples = |digits: &'static [u8]| {
            let powers = self.low.floor() as i32..=self.high.floor() as i32;
            let ticks = powers.flat_map(|power| digits.iter().map(move |&digit| (digit, power)));
            ticks
                .map(|(digit, power)| (f64::from(digit).log10() + f64::from(power), digit, power))
                .filter(|tick| (self.low..=self.high).contains(&tick.0))
                .collect::<Vec<_>>()
        };
        let ticks = Some(multiples(&[1, 3])).filter(|ticks| ticks.len() <= most);
        let ticks = ticks.unwrap_or_else(|| multiples(&[1]));
        let step = ticks.len().div_ceil(most.max(1)).max(1);
        let labelled = |(log, digit, power): (f64, u8, i32)| {
            let label = match power {
                -3..=4 => format!("{:.*}", (-power).max(0) as usize, 10f64.powf(log)),
                _ => format!("{digit}e{power}"),
            };
            (self.position(log), label)
        };
        ticks.into_iter().step_by(step).map(labelled).collect()
    }
}

impl<'a> Layout<'a> {
    /// `None` if the machine lacks either kind of roof.
    pub fn new(points: &[Point<'a>], machine: &Machine, threads: u32) -> Option<Self> {
        let peaks = peaks(points, machine, threads);
        let bandwidths: Vec<_> = Level::ALL
            .into_iter()
            .filter_map(|level| Some((level, machine.bandwidth_roof(level.name(), threads)?)))
            .collect();
        if peaks.is_empty() || bandwidths.is_empty() {
            return None;
        }
        let (low_peak, peak) = extremes(peaks.iter().map(|peak| peak.1.log10()));
        let (slowest, fastest) = extremes(bandwidths.iter().map(|roof| roof.1.log10()));
        let (first_ridge, last_ridge) = (low_peak - fastest, peak - slowest);

        let within = |reach: RangeInclusive<f64>, log: fn(&Point) -> f64| {
            points
                .iter()
                .map(log)
                .filter(move |log| reach.contains(log))
        };
        let xs = within(first_ridge - REACH_LEFT..=last_ridge + REACH_RIGHT, |p| {
            p.log_intensity
        });
        let ys = within(peak - REACH_DOWN..=peak + REACH_UP, |p| p.log_gflops);
        // Enough of each roof to see its slope and its ridge, even with no dot near.
        let (left, right) = extremes(xs.chain([first_ridge - 0.7, last_ridge + 0.6]));
        let x = Axis {
            low: left - MARGIN,
            high: right + MARGIN,
        };
        let (bottom, top) = extremes(ys.chain([low_peak - 1.2, peak]));
        let low = bottom - MARGIN;
        let y = Axis {
            low,
            high: top + (top - low) * HEADROOM,
        };
        let place = |log_x, log_y| (x.position(log_x), y.position(log_y));

        let slopes = bandwidths.iter().map(|&(level, rate)| {
            let start = x.low.max(y.low - rate.log10());
            Line {
                roof: Roof::Bandwidth(level),
                name: level.name(),
                rate,
                from: place(start, start + rate.log10()),
                to: place(peak - rate.log10(), peak),
            }
        });
        let flats = peaks.iter().map(|&(name, rate)| Line {
            roof: Roof::Compute,
            name,
            rate,
            from: place(rate.log10() - fastest, rate.log10()),
            to: place(x.high, rate.log10()),
        });
        let dots = points.iter().map(|point| {
            let edges = [
                (point.log_gflops < y.low, Edge::Bottom),
                (point.log_gflops > y.high, Edge::Top),
                (point.log_intensity < x.low, Edge::Left),
                (point.log_intensity > x.high, Edge::Right),
            ];
            Dot {
                row: point.row,
                level: point.level,
                is_upper_limit: point.is_upper_limit,
                at: place(point.log_intensity, point.log_gflops),
                beyond: edges
                    .into_iter()
                    .find_map(|(is_beyond, edge)| is_beyond.then_some(edge)),
            }
        });
        Some(Self {
            threads,
            intensity: x,
            gflops: y,
            lines: flats.chain(slopes).collect(),
            dots: dots.collect(),
        })
    }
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
