//! The roofline plot. `layout` says where things lie, and knows nothing of terminals.

pub(super) mod canvas;
mod draw;
mod layout;

use super::Style;
use super::selection::Judged;
use super::style::BOLD;
use super::text::{names, paragraph};
use crate::profile::Machine;
use layout::{Layout, Point};

const MOST_PLOTS: usize = 2;
const MOST_DOTS: usize = 12;

/// Roofs depend on the thread count, so each count gets a plot. `rows` has the longest first.
pub fn plots(rows: &[&Judged], machine: &Machine, style: &Style) -> Vec<String> {
    let mut groups: Vec<(u32, Vec<Point>)> = Vec::new();
    let (mut placeless, mut crowded_out) = (Vec::new(), 0);
    for judged in rows {
        let Some(point) = Point::of(judged) else {
            placeless.push(judged.row);
            continue;
        };
        let threads = judged.verdict.threads;
        let has_room = groups.len() < MOST_PLOTS;
        match groups.iter_mut().find(|group| group.0 == threads) {
            Some((_, points)) if points.len() < MOST_DOTS => points.push(point),
            None if has_room => groups.push((threads, vec![point])),
            _ => crowded_out += 1,
        }
    }

    let height = if groups.len() > 1 { 13 } else { 16 };
    let layouts = groups
        .iter()
        .filter_map(|(threads, points)| Layout::new(points, machine, *threads));
    let mut plots: Vec<_> = layouts
        .map(|layout| draw::draw(&layout, height, style))
        .collect();

    let mut missing = Vec::new();
    if !placeless.is_empty() {
        missing.push(format!(
            "{} (no FLOP rate or no intensity)",
            names(placeless, style)
        ));
    }
    if crowded_out > 0 {
        missing.push(format!(
            "{crowded_out} more for lack of room (choose with --filter)"
        ));
    }
    if !missing.is_empty() {
        let last = plots.pop().unwrap_or_default();
        plots.push(last + &paragraph((BOLD, "not plotted:"), &missing.join("; "), style));
    }
    plots
}
