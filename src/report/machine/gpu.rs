//! Shows a GPU: its roofs as a table and as a roofline, and its model of sparse products.

use super::pivot::Pivot;
use crate::profile::{Gpu, Machine};
use crate::report::plot::graph::{Graph, Point};
use crate::report::style::{BOLD, PLAIN};
use crate::report::text::{fit, paragraph, spaced};
use crate::report::{Style, number};

const MOST_LEVELS: usize = 8;

pub fn terminal(machine: &Machine, gpu: &Gpu, style: &Style) -> String {
    let plot = roofline(machine, gpu, style).unwrap_or_default();
    let tables = [compute(machine, style), memory(machine, gpu, style)];
    spaced([vec![heading(machine, gpu, style), plot], tables.into()].concat())
}

fn heading(machine: &Machine, gpu: &Gpu, style: &Style) -> String {
    let device = format!(
        "{}, compute capability {}, {}",
        fit(machine.cpu.as_deref().unwrap_or("unnamed"), 64, style),
        fit(&gpu.compute_capability, 8, style),
        number::counted(gpu.multiprocessors.into(), "multiprocessor"),
    );
    let launch = number::seconds(gpu.launch_seconds) + " for an empty kernel";
    let model = format!(
        "{}, which fit their calibration to {}",
        number::counted(gpu.sparse_model.kernels.len() as u64, "kernel"),
        number::percent(gpu.sparse_model.error),
    );
    let lines = [
        ("GPU:", device),
        ("launch:", launch),
        ("sparse model:", model),
    ];
    (lines.map(|(lead, text)| paragraph((BOLD, lead), &text, style))).concat()
}

fn compute(machine: &Machine, style: &Style) -> String {
    let mut table = Pivot::default();
    for precision in ["f64", "f32"] {
        if let Some(gflops) = machine.compute_roof(precision, 1) {
            table.set(precision, "GFLOP/s", number::plain(gflops));
        }
    }
    table.render("Compute:", "fused multiply-adds", "precision", style)
}

fn memory(machine: &Machine, gpu: &Gpu, style: &Style) -> String {
    let mut table = Pivot::with_columns(&["size", "load", "copy", "ridge"]);
    for level in gpu.levels.iter().take(MOST_LEVELS) {
        let name = fit(&level.name, 12, style);
        table.set(&name, "size", number::bytes(level.bytes as f64));
        for roof in machine.bandwidth.iter().filter(|it| it.level == level.name) {
            let pattern = fit(&roof.pattern, 12, style);
            table.set(&name, &pattern, number::plain(roof.gbytes_per_s));
        }
        if let Some(ridge) = machine.ridge_point("f64", &level.name, 1) {
            table.set(&name, "ridge", number::plain(ridge));
        }
    }
    let note = "GB/s, and the FLOP/B above which f64 compute binds";
    table.render("Memory:", note, "level", style)
}

fn roofline(machine: &Machine, gpu: &Gpu, style: &Style) -> Option<String> {
    let peak = |name| Some((name, machine.compute_roof(name, 1)?));
    let peaks = Vec::from_iter(["f64", "f32"].into_iter().filter_map(peak));
    let levels = gpu.levels.iter().take(MOST_LEVELS);
    let slopes = levels.filter_map(|it| Some((&it.name, machine.bandwidth_roof(&it.name, 1)?)));
    let slopes = Vec::from_iter(slopes);
    let top = peaks.iter().map(|peak| peak.1).reduce(f64::max)?;
    let fastest = slopes.iter().map(|slope| slope.1).reduce(f64::max)?;
    let slowest = slopes.iter().map(|slope| slope.1).reduce(f64::min)?;
    let (left, right) = (peaks[0].1 / fastest / 8.0, 4.0 * top / slowest);

    let mut lines: Vec<(&str, [Point; 2], Point)> = Vec::new();
    for (name, rate) in slopes {
        let start = (left, left * rate);
        lines.push((name, [start, (top / rate, top)], start));
    }
    for (name, rate) in peaks {
        lines.push((
            name,
            [(rate / fastest, rate), (right, rate)],
            (right / 2.0, rate),
        ));
    }
    let mut graph = Graph::around(&Vec::from_iter(lines.iter().flat_map(|it| it.1)), style)?;
    (lines.iter()).for_each(|(_, ends, _)| graph.curve(ends, PLAIN));
    (lines.iter()).for_each(|(name, _, at)| graph.mark(*at, &fit(name, 12, style), BOLD));
    let title = paragraph((BOLD, "Roofline:"), "GFLOP/s against FLOP/B", style);
    Some(title + &graph.render(number::count, style))
}
