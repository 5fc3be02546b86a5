//! The key and the notes below a picture.

use super::geometry::{LEFT, RIGHT, WIDTH, Xy};
use super::plot::{PATH, pen};
use super::sheet::{BLACK, GREY, Pen, Sheet, colour};
use crate::model::Roof;
use crate::profile::Level;
use crate::report::plot::layout::{Dot, Layout, LineKind};
use crate::report::plot::panel::Role;

const RIGHT_EDGE: f64 = WIDTH - 20.0;
const SAMPLE_WIDTH: f64 = 22.0;

enum Sample {
    Marker(Level),
    Hollow(Level),
    Limit(Level),
    Bar,
    Line(Pen),
    Arrow,
}

/// Draws the key to what `layouts` use, from `top` down. Returns where it ends.
pub fn key(sheet: &mut Sheet, layouts: &[Layout], focus: &str, top: f64) -> f64 {
    let mut at = Xy(LEFT, top + 6.0);
    for (sample, meaning) in entries(layouts, focus) {
        let text = sheet.measure(&meaning, 10.0);
        let width = SAMPLE_WIDTH + 4.0 + 2.0 * text.half.0;
        if at.0 > LEFT && at.0 + width > RIGHT_EDGE {
            at = Xy(LEFT, at.1 + 16.0);
        }
        draw(sheet, sample, at);
        sheet.write_from(&text, at + RIGHT * (SAMPLE_WIDTH + 4.0), BLACK);
        at.0 += width + 10.0;
    }
    at.1 + 12.0
}

fn entries(layouts: &[Layout], focus: &str) -> Vec<(Sample, String)> {
    let level_of = |test: &dyn Fn(&Dot) -> bool| {
        let mut dots = layouts.iter().flat_map(|layout| &layout.dots);
        dots.find(|dot| test(dot)).map(|dot| dot.point.level)
    };
    let has_line = |kind| {
        layouts
            .iter()
            .flat_map(|layout| &layout.lines)
            .any(|line| line.kind == kind)
    };
    let line = |kind, what| {
        has_line(kind).then(|| {
            (
                Sample::Line(pen(kind, Roof::Compute)),
                format!("{what} of {focus}"),
            )
        })
    };
    let is_stepped = |layout: &Layout| {
        layout
            .paths
            .iter()
            .any(|path| layout.dots[path[0]].point.role == Role::Named)
    };

    let levels = Level::ALL
        .into_iter()
        .filter_map(|level| level_of(&|dot| dot.point.level == level));
    let levels = levels.map(|level| (Sample::Marker(level), format!("at {}", level.name())));
    let others = [
        level_of(&|dot| dot.low != dot.high)
            .map(|_| (Sample::Bar, "95% error, if wider than the dot".into())),
        level_of(&|dot| dot.point.truth.is_some() || dot.beyond.is_some()).map(|level| {
            (
                Sample::Limit(level),
                "only a limit, or off the scale: lies this way".into(),
            )
        }),
        level_of(&|dot| dot.point.role == Role::Earlier)
            .map(|level| (Sample::Hollow(level), "before".into())),
        layouts
            .iter()
            .any(is_stepped)
            .then(|| (Sample::Arrow, "next step".into())),
        line(LineKind::Ceiling, "ceilings"),
        line(LineKind::Wall, "walls"),
    ];
    levels.chain(others.into_iter().flatten()).collect()
}

fn draw(sheet: &mut Sheet, sample: Sample, left: Xy) {
    let (right, last_dot) = (
        left + RIGHT * SAMPLE_WIDTH,
        left + RIGHT * (SAMPLE_WIDTH - 5.0),
    );
    match sample {
        Sample::Marker(level) => sheet.marker(last_dot, level, false),
        Sample::Hollow(level) => sheet.marker(last_dot, level, true),
        Sample::Limit(level) => {
            sheet.arrow(
                last_dot,
                left,
                Pen::solid(colour(Roof::Bandwidth(level)), 1.0),
            );
            sheet.marker(last_dot, level, true);
        }
        Sample::Bar => {
            let (pen, cap) = (Pen::solid(BLACK, 1.0), Xy(0.0, 2.5));
            for (from, to) in [
                (left, right),
                (left - cap, left + cap),
                (right - cap, right + cap),
            ] {
                sheet.line(from, to, pen);
            }
        }
        Sample::Line(pen) => sheet.line(left, right, pen),
        Sample::Arrow => sheet.arrow(left, right, PATH),
    }
}

/// Writes `text` from `top` down, in as many lines as it needs. Returns where it ends.
pub fn paragraph(sheet: &mut Sheet, text: &str, size: f64, mut top: f64) -> f64 {
    let mut columns = ((RIGHT_EDGE - LEFT) / size * 2.0) as usize;
    let lines = loop {
        let lines = textwrap::wrap(text, columns).into_iter();
        let lines: Vec<_> = lines.map(|line| sheet.measure(&line, size)).collect();
        if columns < 4
            || lines
                .iter()
                .all(|line| LEFT + 2.0 * line.half.0 <= RIGHT_EDGE)
        {
            break lines;
        }
        columns = columns * 15 / 16;
    };
    for line in lines {
        let colour = if size > 10.0 { BLACK } else { GREY };
        sheet.write_from(&line, Xy(LEFT, top + line.half.1), colour);
        top += size * 1.35;
    }
    top
}
