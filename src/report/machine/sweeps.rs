//! The plots of bandwidth against working set, and of GFLOP/s against intensity.

use std::collections::BTreeMap;

use super::ceilings::binary_size;
use super::roofs::with_threads;
use crate::model::Roof;
use crate::profile::{Level, Machine};
use crate::report::plot::graph::{Graph, Point};
use crate::report::style::{BOLD, PLAIN, roof_ink};
use crate::report::text::paragraph;
use crate::report::{Style, number};

pub fn sizes(machine: &Machine, style: &Style) -> String {
    let sweep = machine.size_sweep.iter();
    let points: Vec<Point> = sweep.map(|it| (it.bytes as f64, it.gbytes_per_s)).collect();
    let Some(mut graph) = Graph::around(&points, style) else {
        return String::new();
    };
    graph.curve(&points, PLAIN);
    for (cache, level) in machine.caches.iter().zip(Level::ALL) {
        // Infinitely high is the top row.
        let at = (cache.bytes as f64, f64::INFINITY);
        let label = format!("|L{}", cache.level);
        graph.mark(at, &label, roof_ink(Roof::Bandwidth(level)));
    }
    let note = "one thread's GB/s of loads against its working set";
    paragraph((BOLD, "Size sweep:"), note, style) + &graph.render(binary_size, style)
}

pub fn intensities(machine: &Machine, style: &Style) -> Vec<String> {
    let mut sweeps: BTreeMap<u32, Vec<Point>> = BTreeMap::new();
    for it in &machine.intensity_sweep {
        let points = sweeps.entry(it.threads).or_default();
        points.push((it.intensity, it.gflops));
    }
    let plot = |(threads, points): (u32, Vec<Point>)| intensity(machine, threads, &points, style);
    sweeps.into_iter().filter_map(plot).collect()
}

fn intensity(machine: &Machine, threads: u32, points: &[Point], style: &Style) -> Option<String> {
    let peak = machine.compute_roof("f64", threads)?;
    let bandwidth = machine.bandwidth_roof(Level::Dram.name(), threads)?;
    let ridge = peak / bandwidth;
    let (first, last) = (points.first()?.0.min(ridge), points.last()?.0.max(ridge));
    let roofline = [(first, first * bandwidth), (ridge, peak), (last, peak)];
    let mut graph = Graph::around(&[points, &roofline].concat(), style)?;
    graph.curve(&roofline[..2], roof_ink(Roof::Bandwidth(Level::Dram)));
    graph.curve(&roofline[1..], roof_ink(Roof::Compute));
    for &point in points {
        graph.mark(point, style.glyph("●", "*"), BOLD);
    }
    let note = format!(
        "GFLOP/s {} against DRAM FLOP/B, under the roofs",
        with_threads(threads)
    );
    Some(paragraph((BOLD, "Intensity sweep:"), &note, style) + &graph.render(number::count, style))
}
