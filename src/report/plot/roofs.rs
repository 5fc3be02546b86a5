//! The roofs that a plot shows, and the axes that hold them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::axis::{Axis, extremes};
use super::panel::Point;
use crate::model::{Roof, precision_shares};
use crate::profile::{Level, Machine};

/// In decades. A dot further than this from the ridges or the peak is put on the edge, since a
/// scale that held it would flatten everything else.
const REACH_LEFT: f64 = 2.5;
const REACH_RIGHT: f64 = 2.0;
const REACH_DOWN: f64 = 3.5;
const REACH_UP: f64 = 1.0;

/// In decades, between the outermost dot or roof and the edge.
const MARGIN: f64 = 0.3;

/// Room above the highest roof for the names of the slopes, as a share of the height below it.
const HEADROOM: f64 = 0.15;

/// A precision gets its roof drawn if it has this share of some dot's FLOPs.
const DRAWN_PRECISION_SHARE: f64 = 0.1;

/// The roofs for one thread count, with the logarithms of the lowest and highest of each kind.
pub struct Roofs<'a> {
    peaks: Vec<(&'a str, f64)>,
    pub bandwidths: Vec<(Level, f64)>,
    low_peak: f64,
    pub peak: f64,
    slowest: f64,
    pub fastest: f64,
}

impl<'a> Roofs<'a> {
    pub fn new(points: &[Point<'a>], machine: &Machine, threads: u32) -> Option<Self> {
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

    pub fn all(&self) -> impl Iterator<Item = (Roof, &str, f64)> {
        let flats = self
            .peaks
            .iter()
            .map(|&(name, rate)| (Roof::Compute, name, rate));
        let slopes = self.bandwidths.iter();
        flats.chain(slopes.map(|&(level, rate)| (Roof::Bandwidth(level), level.name(), rate)))
    }

    /// Axes that hold these roofs, and those of the `intensities` and `rates` that are in reach.
    pub fn axes(&self, intensities: Vec<f64>, rates: Vec<f64>) -> (Axis, Axis) {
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
