//! A chart as SVG, and that SVG as PNG.

mod curves;
mod font;
mod geometry;
mod key;
mod plot;
mod room;
mod sheet;

use anyhow::Context;
use geometry::{WIDTH, Xy};
use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::{Options, Resolvers, Tree};
use sheet::Sheet;

use super::chart::Chart;
use super::panel::Panel;
use super::panels::Panels;
use crate::report::Style;
use crate::report::text::{fit, short_name};

/// About 300 dots an inch at that size.
const PNG_SCALE: f32 = 3.0;

const MOST_PLOTS: usize = 3;
const LONGEST_TITLE: usize = 80;
const LONGEST_NOTE: usize = 700;

pub fn svg(chart: &Chart) -> String {
    draw(chart, Sheet::new(false))
}

pub fn png(chart: &Chart) -> anyhow::Result<Vec<u8>> {
    let resolvers = Resolvers {
        font: &font::Embedded,
        ..Resolvers::default()
    };
    let tree = Tree::from_str(
        &draw(chart, Sheet::new(true)),
        &Options::default(),
        &resolvers,
    )?;
    let [width, height] =
        [tree.size().width(), tree.size().height()].map(|side| (side * PNG_SCALE) as u32);
    let mut pixels = Pixmap::new(width, height).context("the picture is too large for a PNG")?;
    resvg::render(
        &tree,
        Transform::from_scale(PNG_SCALE, PNG_SCALE),
        &mut pixels.as_mut(),
    );
    Ok(pixels.encode_png()?)
}

fn draw(chart: &Chart, mut sheet: Sheet) -> String {
    let style = &Style::DOCUMENT;
    let mut panels = Panels::of(chart, MOST_PLOTS);
    if panels.panels.is_empty() && chart.curves.is_none() {
        panels.panels.push(Panel::empty(chart.view, 1));
    }
    let layouts: Vec<_> = panels
        .layouts(chart.machine, chart.focus.as_ref())
        .collect();

    let title = fit(&chart.title, LONGEST_TITLE, style);
    let mut bottom = 10.0;
    if !title.is_empty() {
        bottom = key::paragraph(&mut sheet, &title, 13.0, bottom);
    }
    if let Some(curves) = &chart.curves {
        bottom = curves::draw(&mut sheet, curves, bottom);
    }
    let mut unlabelled = Vec::new();
    for layout in &layouts {
        unlabelled.extend(plot::draw(&mut sheet, layout, bottom + 8.0));
        bottom += 8.0 + plot::HEIGHT;
    }
    let focus = chart
        .focus
        .as_ref()
        .and_then(|focus| chart.rows.get(focus.0));
    let focus = focus.map(|row| short_name(row, 28, style));
    bottom = key::key(&mut sheet, &layouts, &focus.unwrap_or_default(), bottom);

    let gaps = [
        (layouts.len() < panels.panels.len())
            .then(|| "no plot: the machine lacks a compute roof or a bandwidth roof".into()),
        panels
            .missing(style)
            .map(|missing| format!("not plotted: {missing}")),
        (!unlabelled.is_empty()).then(|| format!("no room to label: {}", unlabelled.join(", "))),
    ];
    for note in chart.notes.iter().chain(gaps.iter().flatten()) {
        bottom = key::paragraph(&mut sheet, &fit(note, LONGEST_NOTE, style), 9.0, bottom);
    }
    let name = if title.is_empty() { "Roofline" } else { &title };
    sheet.finish(name, Xy(WIDTH, (bottom + 8.0).ceil()))
}
