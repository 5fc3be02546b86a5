//! Draws a layout in terminal cells, and finds room for its labels.

use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Spot};
use super::layout::{Dot, Edge, Layout, Line, LineKind};
use super::panel::Role;
use super::{View, trail};
use crate::model::Roof;
use crate::profile::Level;
use crate::report::style::{BOLD, DIM, PLAIN, roof_ink};
use crate::report::text::{fit, paragraph, short_name};
use crate::report::{Style, number};

/// Room for the labels of the vertical axis.
const GUTTER: usize = 7;
const WIDEST_PLOT: usize = 100;
const WIDEST_LABEL: usize = 20;

pub fn draw(layout: &Layout, height: usize, style: &Style) -> String {
    let width = style.columns().min(WIDEST_PLOT) - GUTTER - 2;
    let mut canvas = Canvas::new(width, height);
    for line in roofs(layout) {
        canvas.line(line.from, line.to, roof_ink(line.roof));
    }

    let mut clusters: Vec<(Spot, Vec<&Dot>)> = Vec::new();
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
    for line in roofs(layout) {
        label_line(&mut canvas, line, style);
    }
    let mut footnotes = label_dots(&mut canvas, &clusters, layout.view, style);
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

/// Names each dot beside it. One with no room for that gets a number, and a footnote is returned.
fn label_dots(
    canvas: &mut Canvas,
    clusters: &[(Spot, Vec<&Dot>)],
    view: View,
    style: &Style,
) -> Vec<String> {
    let (mut footnotes, mut unlabelled) = (Vec::new(), Vec::new());
    for (spot, dots) in clusters {
        let labels = dots
            .iter()
            .filter(|dot| dot.point.role == Role::Named)
            .map(|dot| {
                match (
                    short_name(dot.point.row, WIDEST_LABEL, style),
                    dot.point.level,
                ) {
                    (name, level) if level == Level::Dram || view != View::Bound => name,
                    (name, level) => format!("{name} ({})", level.name()),
                }
            });
        let label = labels.collect::<Vec<_>>().join(", ");
        if label.is_empty()
            || label.width() <= 2 * WIDEST_LABEL && label_dot(canvas, *spot, &label, 1)
        {
            continue;
        }
        let number = match footnotes.len() + 1 {
            // Bare digits stand for levels there.
            number if view == View::Hierarchical => format!("[{number}]"),
            number => number.to_string(),
        };
        if label_dot(canvas, *spot, &number, 0) {
            footnotes.push(format!("{number} = {label}"));
        } else {
            unlabelled.push(label);
        }
    }
    if !unlabelled.is_empty() {
        footnotes.push(format!("too close to label: {}", unlabelled.join(", ")));
    }
    footnotes
}

/// Tries right of the dot, left, below and above, but nowhere that it could be read as another's.
fn label_dot(canvas: &mut Canvas, (column, row): Spot, label: &str, gap: isize) -> bool {
    let width = label.width() as isize;
    let reach = width + 2 * gap + 1;
    let stacked = |x: isize, y| ((x, y), x - 1 - gap..x + width + 1 + gap);
    // Each spot, with the columns that must be free of other text.
    let choices = [
        ((column + 1 + gap, row), column + 1..column + 1 + reach),
        ((column - gap - width, row), column - reach..column),
        stacked(column - width / 2, row + 1),
        stacked(column - width / 2, row - 1),
        stacked(column + 1 - width, row + 1),
    ];
    let cheapest = choices
        .into_iter()
        .filter(|((_, y), columns)| !columns.clone().any(|x| canvas.has_text((x, *y))))
        .filter_map(|(spot, _)| Some((canvas.cost(spot, label.width())?, spot)))
        .min_by_key(|choice| choice.0);
    cheapest
        .map(|(_, spot)| canvas.write(spot, label, PLAIN))
        .is_some()
}

/// A compute roof is named at its right end. Slopes run too close together for that, so each is
/// named above its ridge.
fn label_line(canvas: &mut Canvas, line: &Line, style: &Style) {
    let (column, row) = canvas.spot(line.to);
    let name = fit(&line.name, 8, style);
    let (label, start, direction) = match line.roof {
        Roof::Compute => (
            format!(" {name}"),
            (column - name.width() as isize, row),
            -1,
        ),
        Roof::Bandwidth(_) => (format!("{name} "), (column, row - 1), 1),
    };
    let mut spots = (0..WIDEST_LABEL as isize).map(|shift| (start.0 + direction * shift, start.1));
    if let Some(spot) = spots.find(|&spot| canvas.cost(spot, label.width()).is_some()) {
        canvas.write(spot, label.trim_end(), roof_ink(line.roof));
        canvas.write((spot.0 + label.width() as isize - 1, spot.1), " ", PLAIN);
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
