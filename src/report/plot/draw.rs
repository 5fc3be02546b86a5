//! Draws a layout in terminal cells, and finds room for its labels.

use super::canvas::Canvas;
use super::labels::{Cluster, name_dots, name_roof, number_dots};
use super::layout::{Dot, Layout, Line, LineKind};
use super::panel::{Edge, Role};
use super::trail;
use crate::model::Roof;
use crate::profile::Level;
use crate::report::style::{BOLD, DIM, PLAIN, roof_ink};
use crate::report::text::paragraph;
use crate::report::view::View;
use crate::report::{Style, number};

/// Room for the labels of the vertical axis.
const GUTTER: usize = 7;
const WIDEST_PLOT: usize = 100;

/// With `names`, which go with the chart's rows, the dots carry the numbers of a table.
pub fn draw(layout: &Layout, names: Option<&[String]>, height: usize, style: &Style) -> String {
    let width = style.columns().min(WIDEST_PLOT) - GUTTER - 2;
    let mut canvas = Canvas::new(width, height);
    // A screen has little height, so the roofs of caches that place no dot make way for labels.
    let is_drawn = |line: &&Line| match line.roof {
        Roof::Bandwidth(level) if names.is_some() && layout.view == View::Bound => {
            level == Level::Dram || layout.dots.iter().any(|dot| dot.point.level == level)
        }
        _ => true,
    };
    let slopes = roofs(layout)
        .filter(is_drawn)
        .filter(|it| it.roof != Roof::Compute);
    let fastest = slopes.max_by(|a, b| a.rate.total_cmp(&b.rate));
    let ridge_of = |flat: &Line| {
        Some(
            layout
                .intensity
                .position((flat.rate / fastest?.rate).log10()),
        )
    };
    for line in roofs(layout).filter(is_drawn) {
        let from = match line.roof {
            Roof::Compute => (
                ridge_of(line).map_or(line.from.0, |it| it.max(line.from.0)),
                line.from.1,
            ),
            _ => line.from,
        };
        canvas.line(from, line.to, roof_ink(line.roof));
    }

    let mut clusters: Vec<Cluster> = Vec::new();
    let mut dots: Vec<_> = layout.dots.iter().collect();
    dots.sort_by_key(|dot| dot.point.role != Role::Named);
    for dot in dots {
        let spot = canvas.spot(dot.at);
        match clusters.iter_mut().find(|cluster| cluster.0 == spot) {
            Some((_, dots)) => dots.push(dot),
            None => clusters.push((spot, vec![dot])),
        }
    }
    for (spot, dots) in &clusters {
        canvas.write(
            *spot,
            symbol(dots[0], layout.view, style),
            roof_ink(Roof::Bandwidth(dots[0].point.level)).bold(),
        );
    }
    for line in roofs(layout).filter(is_drawn) {
        name_roof(&mut canvas, line, style);
    }
    let mut footnotes = match names {
        Some(names) => number_dots(&mut canvas, &clusters, names, layout.view, style),
        None => name_dots(&mut canvas, &clusters, layout.view, style),
    };
    trail::draw(&mut canvas, layout, style);
    footnotes.extend(key(layout, style));

    let mut text = frame(&canvas, layout, (width, height), style);
    text += &paragraph((BOLD, "roofs:"), &rates(layout), style);
    if !footnotes.is_empty() {
        text += &paragraph((BOLD, "dots:"), &footnotes.join("; "), style);
    }
    text + &trail::steps(layout, style)
}

/// There is no room for other lines.
fn roofs<'a>(layout: &'a Layout) -> impl Iterator<Item = &'a Line> {
    layout
        .lines
        .iter()
        .filter(|line| line.kind == LineKind::Roof)
}

/// Explains the symbols that are in use.
fn key(layout: &Layout, style: &Style) -> impl Iterator<Item = String> {
    let any = |test: fn(&Dot) -> bool| layout.dots.iter().any(test);
    let entries = [
        (
            any(|dot| dot.beyond.is_some()),
            "an arrow",
            "points to one beyond the edge",
        ),
        (
            any(|dot| dot.point.truth == Some(Edge::Left)),
            style.glyph("◀", "("),
            "is an upper limit: the true intensity lies further left",
        ),
        (
            any(|dot| dot.point.truth == Some(Edge::Right) && dot.beyond.is_none()),
            style.glyph("▶", ")"),
            "is a lower limit: the true intensity lies further right",
        ),
        (
            any(|dot| dot.point.role == Role::Earlier),
            style.glyph("○", "o"),
            "is where a dot was before",
        ),
        (
            layout.view == View::Hierarchical,
            "1, 2, 3 and D",
            "are at the L1, L2, L3 and DRAM intensities",
        ),
        (
            layout.view == View::CacheAware,
            "all",
            "are at their L1 intensity",
        ),
    ];
    let used = entries.into_iter().filter(|entry| entry.0);
    used.map(|(_, sign, meaning)| format!("{sign} {meaning}"))
}

fn symbol(dot: &Dot, view: View, style: &Style) -> &'static str {
    match dot.beyond {
        None if dot.point.truth == Some(Edge::Left) => style.glyph("◀", "("),
        None if dot.point.truth.is_some() => style.glyph("▶", ")"),
        None if view == View::Hierarchical => ["1", "2", "3", "D"][dot.point.level as usize],
        None if dot.point.role == Role::Earlier => style.glyph("○", "o"),
        None => style.glyph("●", "*"),
        Some(Edge::Left) => style.glyph("←", "<"),
        Some(Edge::Right) => style.glyph("→", ">"),
        Some(Edge::Bottom) => style.glyph("↓", "v"),
        Some(Edge::Top) => style.glyph("↑", "^"),
    }
}

/// The canvas with its title and axes.
fn frame(
    canvas: &Canvas,
    layout: &Layout,
    (width, height): (usize, usize),
    style: &Style,
) -> String {
    let mut text = style.paint(BOLD, &format!("GFLOP/s {}", layout.running())) + "\n";

    let ticks = layout.gflops.ticks(height / 2);
    for (row, line) in canvas.lines(style).enumerate() {
        let tick = ticks
            .iter()
            .find(|tick| canvas.spot((0.0, tick.0)).1 == row as isize);
        let (label, axis) = match tick {
            Some((_, label)) => (label.as_str(), style.glyph("┤", "+")),
            None => ("", style.glyph("│", "|")),
        };
        text += &format!(
            "{label:>0$} {1}{line}\n",
            GUTTER - 1,
            style.paint(DIM, axis)
        );
    }

    const UNIT: &str = "FLOP/B";
    let mut axis = vec![style.glyph("─", "-"); width];
    let mut labels = Canvas::new(GUTTER + 1 + width, 1);
    labels.write((0, 0), UNIT, BOLD);
    for (position, label) in layout.intensity.ticks(width / 8) {
        let (column, _) = canvas.spot((position, 0.0));
        axis[column as usize] = style.glyph("┬", "+");
        let centred = GUTTER + 1 + column as usize - label.len() / 2;
        let start = centred.clamp(UNIT.len() + 1, GUTTER + 1 + width - label.len());
        labels.write((start as isize, 0), &label, PLAIN);
    }
    let axis = format!("{}{}", style.glyph("└", "+"), axis.concat());
    text += &format!("{:GUTTER$}{}\n", "", style.paint(DIM, &axis));
    text + &labels.lines(style).collect::<String>() + "\n"
}

/// `f64 49.0 GFLOP/s; L1 178, DRAM 16.0 GB/s`
fn rates(layout: &Layout) -> String {
    let list = |is_compute: bool| {
        let lines = roofs(layout).filter(|line| (line.roof == Roof::Compute) == is_compute);
        let rates: Vec<_> = lines
            .map(|line| format!("{} {}", line.name, number::plain(line.rate)))
            .collect();
        rates.join(", ")
    };
    let whose = match layout.threads {
        (fewest, most) if fewest < most => format!(", with {most} threads"),
        _ => String::new(),
    };
    format!("{} GFLOP/s; {} GB/s{whose}", list(true), list(false))
}
