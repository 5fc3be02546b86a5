//! A path's arrows in a terminal. They are text, since braille would pass for a roof.

use super::canvas::{Canvas, Spot};
use super::layout::Layout;
use super::panel::Role;
use crate::report::Style;
use crate::report::style::{BOLD, PLAIN};
use crate::report::text::{paragraph, short_name};

/// Uses only the cells that dots and labels have left.
pub fn draw(canvas: &mut Canvas, layout: &Layout, style: &Style) {
    for step in layout.paths.iter().flat_map(|path| path.windows(2)) {
        let [from, to] = [step[0], step[1]].map(|dot| canvas.spot(layout.dots[dot].at));
        let mut free = between(from, to);
        free.retain(|&spot| !canvas.has_text(spot));
        let last = free.pop();
        // A space on each side keeps a label legible.
        free.retain(|&(x, y)| !canvas.has_text((x - 1, y)) && !canvas.has_text((x + 1, y)));
        if let Some(last) = last {
            canvas.write(last, head(from, to, style), BOLD);
        }
        for spot in free {
            canvas.write(spot, style.glyph("·", ":"), PLAIN);
        }
    }
}

/// Each path in words, since near dots leave no room for an arrow.
pub fn steps(layout: &Layout, style: &Style) -> String {
    let in_words = |path: &Vec<usize>| {
        let points = path.iter().map(|&dot| layout.dots[dot].point);
        let named = points.filter(|point| point.role == Role::Named);
        let names: Vec<_> = named
            .map(|point| short_name(point.row, 32, style))
            .collect();
        let steps = names.join(style.glyph(" → ", " -> "));
        (names.len() > 1).then(|| paragraph((BOLD, "path:"), &steps, style))
    };
    layout.paths.iter().filter_map(in_words).collect()
}

fn between(from: Spot, to: Spot) -> Vec<Spot> {
    let steps = from.0.abs_diff(to.0).max(from.1.abs_diff(to.1));
    let along = |a: isize, b: isize, step| {
        a + ((b - a) as f64 * step as f64 / steps as f64).round() as isize
    };
    (1..steps)
        .map(|step| (along(from.0, to.0, step), along(from.1, to.1, step)))
        .collect()
}

fn head(from: Spot, to: Spot, style: &Style) -> &'static str {
    // A cell is about twice as high as it is wide.
    let angle = f64::atan2(2.0 * (from.1 - to.1) as f64, (to.0 - from.0) as f64);
    let (heads, count) = match style.unicode {
        true => (&["→", "↗", "↑", "↖", "←", "↙", "↓", "↘"][..], 8.0),
        false => (&[">", "^", "<", "v"][..], 4.0),
    };
    heads[(angle / std::f64::consts::TAU * count)
        .round()
        .rem_euclid(count) as usize]
}
