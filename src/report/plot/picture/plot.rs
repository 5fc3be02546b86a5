//! Draws one layout: axes, lines, dots and labels.

use super::geometry::{Block, LEFT, RIGHT, UP, WIDTH, Xy};
use super::room::{LabelSpace, Place};
use super::sheet::{BLACK, GREY, Pen, Sheet, Text, colour};
use crate::model::Roof;
use crate::report::plot::layout::{Dot, Layout, Line, LineKind, Position};
use crate::report::plot::panel::{Edge, Role};
use crate::report::text::{fit, short_name};
use crate::report::view::View;
use crate::report::{Style, number};

const SIZE: Xy = Xy(WIDTH - LEFT - 20.0, 410.0);

/// With the ticks and the title of the axis below it.
pub const HEIGHT: f64 = SIZE.1 + 52.0;

const WIDEST_LABEL: usize = 28;
const DOT_RADIUS: f64 = 5.5;

pub const PATH: Pen = Pen::solid(GREY, 1.2);

pub struct Plot<'a> {
    sheet: &'a mut Sheet,
    layout: &'a Layout<'a>,
    top: f64,
    room: LabelSpace,
    /// Labels for which there was no room.
    unlabelled: Vec<String>,
}

/// Returns the labels for which there was no room.
pub fn draw(sheet: &mut Sheet, layout: &Layout, top: f64) -> Vec<String> {
    let frame = Block::upright(Xy(LEFT, top) + SIZE * 0.5, SIZE * 0.5);
    let mut plot = Plot {
        sheet,
        layout,
        top,
        room: LabelSpace::new(frame),
        unlabelled: Vec::new(),
    };
    plot.axes();
    plot.sheet.polygon(&frame.corners(), "none", BLACK);
    for line in layout.lines.iter().rev() {
        plot.line(line.from, line.to, pen(line.kind, line.roof));
    }
    layout.dots.iter().for_each(|dot| plot.bars(dot));
    plot.paths();
    layout.dots.iter().rev().for_each(|dot| plot.dot(dot));

    // Lines can take their labels anywhere along them, so dots choose before most of them.
    let (roofs, others): (Vec<_>, Vec<_>) = layout
        .lines
        .iter()
        .partition(|line| line.kind == LineKind::Roof);
    roofs.into_iter().for_each(|line| plot.label_line(line));
    let named = layout
        .dots
        .iter()
        .filter(|dot| dot.point.role == Role::Named);
    named.for_each(|dot| plot.label_dot(dot));
    others.into_iter().for_each(|line| plot.label_line(line));
    plot.unlabelled
}

pub fn pen(kind: LineKind, roof: Roof) -> Pen {
    let (width, dashes) = match kind {
        LineKind::Roof => (2.0, "none"),
        LineKind::LowerRoof => (0.8, "none"),
        LineKind::Ceiling => (1.0, "6 3"),
        LineKind::Wall => (1.3, "1.5 3"),
    };
    Pen {
        colour: colour(roof),
        width,
        dashes,
    }
}

impl Plot<'_> {
    fn pixel(&self, (x, y): Position) -> Xy {
        Xy(LEFT + x * SIZE.0, self.top + (1.0 - y) * SIZE.1)
    }

    /// Draws a line that labels avoid.
    fn line(&mut self, from: Position, to: Position, pen: Pen) {
        let (from, to) = (self.pixel(from), self.pixel(to));
        self.sheet.line(from, to, pen);
        self.room.add_line(from, to);
    }

    fn axes(&mut self) {
        let layout = self.layout;
        let intensity = match layout.view {
            View::CacheAware => "Arithmetic intensity at L1 (FLOP/byte)",
            _ => "Arithmetic intensity (FLOP/byte)",
        };
        let rate = format!("Performance {} (GFLOP/s)", layout.running());
        let origin = self.pixel((0.0, 0.0));
        let (across, up) = (RIGHT * SIZE.0, UP * SIZE.1);
        for (axis, span, inwards, title, title_gap) in [
            (layout.intensity, across, up, intensity, 33.0),
            (layout.gflops, up, across, rate.as_str(), LEFT - 16.0),
        ] {
            let out = inwards.direction() * -1.0;
            // Over more decades than this, the lesser marks would run together.
            let has_room = axis.high - axis.low < 12.0;
            for (position, is_power) in axis.marks().filter(|mark| mark.1 || has_room) {
                let at = origin + span * position;
                if is_power {
                    self.sheet
                        .line(at, at + inwards, Pen::solid("#e6e6e6", 0.8));
                }
                self.sheet.line(
                    at,
                    at + out * if is_power { 5.0 } else { 2.5 },
                    Pen::solid(BLACK, 0.8),
                );
            }
            for (position, label) in axis.ticks(9) {
                let text = self.sheet.measure(&label, 11.0);
                let gap = 7.0 + Block::upright(origin, text.half).reach(out);
                self.sheet
                    .write(&text, origin + span * position + out * gap, RIGHT, BLACK);
            }
            let title = self.sheet.measure(title, 12.5);
            self.sheet.write(
                &title,
                origin + span * 0.5 + out * title_gap,
                span.direction(),
                BLACK,
            );
        }
    }

    /// Error bars, the arrow of a limit, and the line that ties a row's levels together.
    fn bars(&mut self, dot: &Dot) {
        let (at, pen) = (
            self.pixel(dot.at),
            Pen::solid(colour(Roof::Bandwidth(dot.point.level)), 1.0),
        );
        let is_sibling = |other: &&Dot| other.point.index == dot.point.index;
        if let Some(main) = self
            .layout
            .dots
            .iter()
            .find(is_sibling)
            .filter(|_| dot.point.role == Role::OtherLevel)
        {
            self.line(main.at, dot.at, Pen::solid("#b3b3b3", 0.8));
        }
        if dot.beyond.is_some() {
            return;
        }
        if let Some(side) = dot.point.truth {
            let tip = at + outwards(side) * 22.0;
            self.sheet.arrow(at, tip, pen);
            self.room.add_line(at, tip);
        }
        let (x, y) = dot.at;
        for end in [
            (dot.low.0, y),
            (dot.high.0, y),
            (x, dot.low.1),
            (x, dot.high.1),
        ] {
            let tip = self.pixel(end);
            if (tip - at).length() > DOT_RADIUS {
                let cap = (tip - at).direction().across() * 2.5;
                self.line(dot.at, end, pen);
                self.sheet.line(tip + cap, tip - cap, pen);
            }
        }
    }

    fn paths(&mut self) {
        let layout = self.layout;
        for step in layout.paths.iter().flat_map(|path| path.windows(2)) {
            let [from, to] = [step[0], step[1]].map(|dot| self.pixel(layout.dots[dot].at));
            let clearance = (to - from).direction() * DOT_RADIUS;
            if (to - from).length() > 2.0 * DOT_RADIUS + 2.0 {
                self.sheet.arrow(from + clearance, to - clearance, PATH);
                self.room.add_line(from, to);
            }
        }
    }

    fn dot(&mut self, dot: &Dot) {
        let (at, point) = (self.pixel(dot.at), dot.point);
        let tooltip = format!(
            "{}: {} GFLOP/s, {}",
            short_name(point.row, 200, &Style::DOCUMENT),
            number::plain(point.gflops.value),
            match (point.intensity.value, point.truth, point.level.name()) {
                (f64::INFINITY, _, level) => format!("no traffic at {level}"),
                (value, Some(Edge::Left), level) =>
                    format!("under {} FLOP/B at {level}", number::plain(value)),
                (value, Some(_), level) =>
                    format!("over {} FLOP/B at {level}", number::plain(value)),
                (value, None, level) => format!("{} FLOP/B at {level}", number::plain(value)),
            }
        );
        self.sheet.with_tooltip(&tooltip, |sheet| {
            if let Some(edge) = dot.beyond {
                sheet.arrow(at, at + outwards(edge) * 11.0, Pen::solid(BLACK, 1.0));
            }
            sheet.marker(
                at,
                point.level,
                point.role == Role::Earlier || point.truth.is_some() || dot.beyond.is_some(),
            );
        });
        self.room
            .take(Block::upright(at, Xy(DOT_RADIUS, DOT_RADIUS)));
    }

    fn label_dot(&mut self, dot: &Dot) {
        let name = short_name(dot.point.row, WIDEST_LABEL, &Style::DOCUMENT);
        let name = fit(&self.sheet.legible(&name), WIDEST_LABEL, &Style::DOCUMENT);
        let text = self.sheet.measure(&name, 11.0);
        let place = self.room.beside_dot(self.pixel(dot.at), text.half);
        self.label(name, &text, place, BLACK);
    }

    fn label_line(&mut self, line: &Line) {
        let name = fit(&line.name, WIDEST_LABEL, &Style::DOCUMENT);
        let unit = line.roof.unit();
        let rate = number::plain(line.rate);
        let (label, size) = match line.kind {
            LineKind::Roof => (format!("{name} {rate} {unit}"), 11.0),
            LineKind::LowerRoof => (
                format!(
                    "{name} {rate}, {}",
                    number::counted(self.layout.threads.0.into(), "thread")
                ),
                9.5,
            ),
            LineKind::Ceiling => (format!("{name} {rate}"), 9.5),
            LineKind::Wall => (name, 9.5),
        };
        let text = self.sheet.measure(&label, size);
        let ends = (self.pixel(line.from), self.pixel(line.to));
        let place = self
            .room
            .beside_line(ends, text.half, line.kind != LineKind::Wall);
        self.label(label, &text, place, colour(line.roof));
    }

    fn label(&mut self, label: String, text: &Text, place: Option<Place>, colour: &str) {
        let Some(Place {
            block,
            leader,
            crosses_a_line,
        }) = place
        else {
            return self.unlabelled.push(label);
        };
        if crosses_a_line {
            self.sheet.fade(&block);
        }
        if let Some((from, to)) = leader {
            self.sheet.line(from, to, Pen::solid(GREY, 0.5));
        }
        self.sheet.write(text, block.centre, block.along, colour);
    }
}

fn outwards(edge: Edge) -> Xy {
    match edge {
        Edge::Left => RIGHT * -1.0,
        Edge::Right => RIGHT,
        Edge::Bottom => UP * -1.0,
        Edge::Top => UP,
    }
}
