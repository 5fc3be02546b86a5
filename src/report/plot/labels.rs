//! Finds room in a terminal's plot for labels, clear of the roofs and of each other.

use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Spot};
use super::layout::{Dot, Line};
use super::panel::Role;
use crate::model::Roof;
use crate::profile::Level;
use crate::report::Style;
use crate::report::style::{BOLD, PLAIN, roof_ink};
use crate::report::text::{fit, fit_words, short_name};
use crate::report::view::View;

const WIDEST_LABEL: usize = 32;
const WIDEST_LIST: usize = 40;

/// The dots that share a cell.
pub type Cluster<'a> = (Spot, Vec<&'a Dot<'a>>);

fn named<'a>(dots: &[&'a Dot<'a>]) -> impl Iterator<Item = &'a Dot<'a>> {
    dots.iter()
        .copied()
        .filter(|dot| dot.point.role == Role::Named)
}

fn with_level(name: String, dot: &Dot, view: View) -> String {
    match dot.point.level {
        level if level == Level::Dram || view != View::Bound => name,
        level => format!("{name} ({})", level.name()),
    }
}

/// Bare digits stand for levels in the hierarchical view.
fn as_number(text: String, view: View) -> String {
    match view {
        View::Hierarchical => format!("[{text}]"),
        _ => text,
    }
}

/// Names each dot beside it. One with no room for that gets a number, and a footnote is returned.
pub fn name_dots(
    canvas: &mut Canvas,
    clusters: &[Cluster],
    view: View,
    style: &Style,
) -> Vec<String> {
    let (mut footnotes, mut unlabelled) = (Vec::new(), Vec::new());
    for (spot, dots) in clusters {
        let name =
            |dot: &Dot| with_level(short_name(dot.point.row, WIDEST_LABEL, style), dot, view);
        let label = named(dots).map(name).collect::<Vec<_>>().join(", ");
        if label.is_empty() || label.width() <= WIDEST_LIST && write_name(canvas, *spot, &label) {
            continue;
        }
        let number = as_number((footnotes.len() + 1).to_string(), view);
        match write_number(canvas, *spot, &number) {
            Some(_) => footnotes.push(format!("{number} = {label}")),
            None => unlabelled.push(label),
        }
    }
    if !unlabelled.is_empty() {
        footnotes.push(format!("too close to label: {}", unlabelled.join(", ")));
    }
    footnotes
}

/// Gives each dot the number of its row, and also its name where the other numbers leave room.
pub fn number_dots(
    canvas: &mut Canvas,
    clusters: &[Cluster],
    names: &[String],
    view: View,
    style: &Style,
) -> Vec<String> {
    let (mut written, mut unlabelled) = (Vec::new(), Vec::new());
    for (spot, dots) in clusters {
        let numbers: Vec<_> = named(dots)
            .map(|dot| (dot.point.index + 1).to_string())
            .collect();
        if numbers.is_empty() {
            continue;
        }
        let label = as_number(numbers.join(","), view);
        match write_number(canvas, *spot, &label) {
            Some(at) if numbers.len() == 1 => written.push((*spot, dots[0], at, label)),
            Some(_) => {}
            None => unlabelled.extend(numbers),
        }
    }
    for (spot, dot, at, number) in written {
        let name = &names[dot.point.index];
        let is_whole = fit_words(name, WIDEST_LABEL, style) == *name;
        let label = format!("{number} {}", with_level(name.clone(), dot, view));
        canvas.erase(at, number.width());
        if !(is_whole && write_name(canvas, spot, &label)) {
            canvas.write(at, &number, BOLD);
        }
    }
    let footnote = format!("too close to label: {}", unlabelled.join(", "));
    Vec::from_iter((!unlabelled.is_empty()).then_some(footnote))
}

/// Tries right of the dot, left, below and above, but nowhere that it could be read as another's.
fn write_name(canvas: &mut Canvas, (column, row): Spot, label: &str) -> bool {
    let width = label.width() as isize;
    let stacked = |x: isize, y| ((x, y), x - 2..x + width + 2);
    // Each spot, with the columns that must be free of other text.
    let choices = [
        ((column + 2, row), column + 1..column + width + 4),
        ((column - 1 - width, row), column - width - 3..column),
        stacked(column, row + 1),
        stacked(column + 1 - width, row - 1),
        stacked(column - width / 2, row + 1),
        stacked(column - width / 2, row - 1),
    ];
    let mut choices = choices.into_iter();
    let free = choices.find(|(spot, columns)| {
        canvas.is_clear(*spot, label.width())
            && !columns.clone().any(|x| canvas.has_text((x, spot.1)))
    });
    free.map(|(spot, _)| canvas.write(spot, label, PLAIN))
        .is_some()
}

/// A number touches its dot, and if it can, no other.
fn write_number(canvas: &mut Canvas, (column, row): Spot, number: &str) -> Option<Spot> {
    let width = number.width() as isize;
    let (right, left) = (column + 1, column - width);
    let choices = [
        (right, row),
        (left, row),
        (column, row + 1),
        (left + 1, row - 1),
        (right, row + 1),
        (left, row - 1),
        (left, row + 1),
        (right, row - 1),
    ];
    let is_free = |&(x, y): &Spot| {
        let is_apart = |x| (x, y) == (column, row) || !canvas.has_text((x, y));
        canvas.is_clear((x, y), number.width()) && is_apart(x - 1) && is_apart(x + width)
    };
    let spot = choices.into_iter().find(is_free)?;
    canvas.write(spot, number, BOLD);
    Some(spot)
}

/// A compute roof is named above its right end. Slopes run too close together for that, so each is
/// named above its ridge.
pub fn name_roof(canvas: &mut Canvas, line: &Line, style: &Style) {
    let (column, row) = canvas.spot(line.to);
    let name = fit(&line.name, 8, style);
    let (label, start, direction) = match line.roof {
        Roof::Compute => (
            format!("{name} peak"),
            column - name.width() as isize - 4,
            -1,
        ),
        Roof::Bandwidth(_) => (name, column - 1, 1),
    };
    let width = label.width();
    let along = |y| (0..20).map(move |shift| (start + direction * shift, y));
    let is_free = |&(x, y): &Spot| {
        canvas.is_clear((x, y), width)
            && !canvas.has_text((x - 1, y))
            && !canvas.has_text((x + width as isize, y))
    };
    // Below its ridge, a slope's name would pass for that of the next.
    let below = along(row + 1).filter(|_| line.roof == Roof::Compute);
    if let Some(spot) = along(row - 1).chain(below).find(is_free) {
        canvas.write(spot, &label, roof_ink(line.roof));
    }
}
