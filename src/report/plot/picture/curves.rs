//! Draws curves, with their key above them.

use super::geometry::{Block, LEFT, RIGHT, UP, WIDTH, Xy};
use super::sheet::{BLACK, GREY, Pen, Sheet, WHITE};
use crate::report::plot::axis::{Axis, extremes};
use crate::report::plot::{Curves, Series};
use crate::report::text::fit;
use crate::report::{Style, number};

const SIZE: Xy = Xy(WIDTH - LEFT - 20.0, 300.0);
const KEY_HEIGHT: f64 = 22.0;
/// For the names of marks, as a share of the height.
const HEADROOM: f64 = 0.15;
const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];
const IDEAL: Pen = Pen::solid("#999999", 1.0);

struct Frame {
    origin: Xy,
    x: Axis,
    y: Axis,
}

/// Returns where it ends.
pub fn draw(sheet: &mut Sheet, curves: &Curves, top: f64) -> f64 {
    let samples = || curves.series.iter().flat_map(|series| &series.samples);
    let ideal = curves.ideal();
    let heights = samples().flat_map(|it| [it.low, it.high]);
    let mut frame = Frame {
        origin: Xy(LEFT, top + KEY_HEIGHT + SIZE.1),
        x: around(samples().map(|it| it.x)),
        y: around(heights.chain(ideal.iter().map(|end| end.1))),
    };
    if curves.series.iter().any(|series| !series.marks.is_empty()) {
        frame.y.high += HEADROOM * (frame.y.high - frame.y.low);
    }
    key(sheet, curves, Xy(LEFT, top + KEY_HEIGHT / 2.0));
    frame.axes(sheet, curves);
    if let [from, to] = ideal[..] {
        sheet.line(frame.pixel(from), frame.pixel(to), IDEAL);
    }
    for series in &curves.series {
        frame.series(sheet, series);
    }
    frame.origin.1 + 48.0
}

fn around(values: impl Iterator<Item = f64>) -> Axis {
    let (low, high) = extremes(values.map(f64::log10));
    // Wide enough for two ticks.
    let margin = (0.06 * (high - low)).max(0.32 - (high - low) / 2.0);
    Axis {
        low: low - margin,
        high: high + margin,
    }
}

/// Over a short span, powers of two say more than those of ten.
fn ticks(axis: Axis) -> Vec<(f64, String)> {
    let [low, high] = [axis.low, axis.high].map(|log| log / 2_f64.log10());
    if high - low > 11.0 || low < -4.0 || high > 14.0 {
        return axis.ticks(9);
    }
    let values = (low.ceil() as i32..=high.floor() as i32).map(|power| 2_f64.powi(power));
    values
        .map(|it| (axis.position(it.log10()), it.to_string()))
        .collect()
}

fn pen(series: &Series) -> Pen {
    Pen {
        colour: COLOURS[series.colour % COLOURS.len()],
        width: if series.is_model { 1.1 } else { 1.6 },
        dashes: if series.is_model { "3 2" } else { "none" },
    }
}

/// Each subject has a shape as well as a colour, for print in grey.
fn dot(sheet: &mut Sheet, at: Xy, series: &Series) {
    let corners = [16, 4, 3, 5][series.colour % 4];
    let corner = |index| {
        let angle = std::f64::consts::TAU * f64::from(index) / f64::from(corners);
        at + Xy(angle.sin(), -angle.cos()) * if corners > 5 { 4.0 } else { 5.0 }
    };
    sheet.polygon(
        &(0..corners).map(corner).collect::<Vec<_>>(),
        pen(series).colour,
        WHITE,
    );
}

fn key(sheet: &mut Sheet, curves: &Curves, mut at: Xy) {
    let measured = curves.series.iter().filter(|series| !series.is_model);
    let model = curves.series.iter().find(|series| series.is_model);
    let grey = |series| Pen {
        colour: GREY,
        ..pen(series)
    };
    let entries = (measured.map(|it| (it.name.as_str(), pen(it), Some(it))))
        .chain(model.map(|it| (it.name.as_str(), grey(it), None)))
        .chain(curves.shows_ideal.then_some(("ideal", IDEAL, None)));
    for (name, pen, series) in entries {
        sheet.line(at, at + RIGHT * 20.0, pen);
        series.inspect(|series| dot(sheet, at + RIGHT * 10.0, series));
        let text = sheet.measure(&fit(name, 14, &Style::DOCUMENT), 10.0);
        sheet.write_from(&text, at + RIGHT * 24.0, BLACK);
        at = at + RIGHT * (34.0 + 2.0 * text.half.0);
    }
}

impl Frame {
    fn pixel(&self, (x, y): (f64, f64)) -> Xy {
        let (across, up) = (self.x.position(x.log10()), self.y.position(y.log10()));
        self.origin + Xy(across * SIZE.0, -up * SIZE.1)
    }

    fn axes(&self, sheet: &mut Sheet, curves: &Curves) {
        let (across, up) = (RIGHT * SIZE.0, UP * SIZE.1);
        for (axis, span, inwards, name, gap) in [
            (self.x, across, up, &curves.x_name, 33.0),
            (self.y, up, across, &curves.y_name, LEFT - 16.0),
        ] {
            let out = inwards.direction() * -1.0;
            for (position, label) in ticks(axis) {
                let (at, text) = (self.origin + span * position, sheet.measure(&label, 11.0));
                sheet.line(at, at + inwards, Pen::solid("#e6e6e6", 0.8));
                let reach = Block::upright(at, text.half).reach(out);
                sheet.write(&text, at + out * (6.0 + reach), RIGHT, BLACK);
            }
            let name = sheet.measure(&fit(name, 40, &Style::DOCUMENT), 12.5);
            let middle = self.origin + span * 0.5 + out * gap;
            sheet.write(&name, middle, span.direction(), BLACK);
        }
        let border = Block::upright(self.origin + (across + up) * 0.5, SIZE * 0.5);
        sheet.polygon(&border.corners(), "none", BLACK);
    }

    fn series(&self, sheet: &mut Sheet, series: &Series) {
        let pen = pen(series);
        for (index, (x, name)) in series.marks.iter().enumerate() {
            let foot = self.pixel((*x, f64::MIN_POSITIVE));
            let dotted = Pen {
                dashes: "1.5 3",
                ..Pen::solid(pen.colour, 1.0)
            };
            sheet.line(foot, foot + UP * SIZE.1, dotted);
            // Two caches may be outgrown in one step.
            let earlier = series.marks[..index].iter().filter(|it| it.0 == *x).count();
            let height = SIZE.1 - 9.0 - 11.0 * (earlier + series.colour) as f64;
            let text = sheet.measure(&format!("over {name}"), 9.5);
            sheet.write_from(&text, foot + Xy(3.0, -height), pen.colour);
        }
        for pair in series.points().windows(2) {
            sheet.line(self.pixel(pair[0]), self.pixel(pair[1]), pen);
        }
        for sample in series.samples.iter().filter(|_| !series.is_model) {
            let [low, at, high] =
                [sample.low, sample.y, sample.high].map(|y| self.pixel((sample.x, y)));
            sheet.line(low, high, Pen::solid(pen.colour, 1.0));
            let (name, y) = (
                fit(&series.name, 200, &Style::DOCUMENT),
                number::plain(sample.y),
            );
            let tooltip = format!("{name}: {y} at {}", sample.x);
            sheet.with_tooltip(&tooltip, |sheet| dot(sheet, at, series));
        }
    }
}
