//! Writes SVG elements. It uses only what every viewer and converter understands.

use askama::filters::{Html, escape};

use super::font;
use super::geometry::{Block, RIGHT, Xy};
use crate::model::Roof;
use crate::profile::Level;
use crate::report::printable;

pub const BLACK: &str = "#1a1a1a";
pub const GREY: &str = "#595959";
pub const WHITE: &str = "#ffffff";

/// From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
pub fn colour(roof: Roof) -> &'static str {
    match roof {
        Roof::Compute => BLACK,
        Roof::Bandwidth(Level::L1) => "#d55e00",
        Roof::Bandwidth(Level::L2) => "#009e73",
        Roof::Bandwidth(Level::L3) => "#cc79a7",
        Roof::Bandwidth(Level::Dram) => "#0072b2",
    }
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: &'static str,
    pub width: f64,
    pub dashes: &'static str,
}

impl Pen {
    pub const fn solid(colour: &'static str, width: f64) -> Self {
        Self {
            colour,
            width,
            dashes: "none",
        }
    }
}

/// A line of text that is safe to show, and its measure.
pub struct Text {
    text: String,
    size: f64,
    /// Half its width and half its height, with a little air.
    pub half: Xy,
}

pub struct Sheet {
    body: String,
    /// No other font will be at hand.
    only_embedded_font: bool,
}

impl Sheet {
    pub fn new(only_embedded_font: bool) -> Self {
        Self {
            body: String::new(),
            only_embedded_font,
        }
    }

    pub fn legible(&self, text: &str) -> String {
        if self.only_embedded_font {
            font::spelled(&printable(text))
        } else {
            printable(text)
        }
    }

    pub fn measure(&self, text: &str, size: f64) -> Text {
        let text = self.legible(text);
        let half = Xy(font::width(&text, size) / 2.0 + 1.0, size * 0.62);
        Text { text, size, half }
    }

    /// Centres `text` on `centre`.
    pub fn write(&mut self, text: &Text, centre: Xy, along: Xy, colour: &str) {
        let baseline = centre - along.across() * (text.size * 0.34);
        let degrees = along.1.atan2(along.0).to_degrees();
        self.body += &format!(
            "<text transform=\"translate({baseline}) rotate({degrees:.2})\" font-size=\"{}\" \
             text-anchor=\"middle\" fill=\"{colour}\">{}</text>\n",
            text.size,
            escaped(&text.text)
        );
    }

    /// Starts `text` at `left`, so that lines stay flush in any font.
    pub fn write_from(&mut self, text: &Text, left: Xy, colour: &str) {
        self.body += &format!(
            "<text transform=\"translate({})\" font-size=\"{}\" fill=\"{colour}\">{}</text>\n",
            left + Xy(0.0, text.size * 0.34),
            text.size,
            escaped(&text.text)
        );
    }

    pub fn line(&mut self, from: Xy, to: Xy, pen: Pen) {
        let (colour, width, dashes) = (pen.colour, pen.width, pen.dashes);
        self.body += &format!(
            "<path d=\"M{from} L{to}\" stroke=\"{colour}\" stroke-width=\"{width}\" \
             stroke-dasharray=\"{dashes}\"/>\n"
        );
    }

    pub fn arrow(&mut self, from: Xy, to: Xy, pen: Pen) {
        let along = (to - from).direction();
        let (base, wing) = (to - along * 6.0, along.across() * 2.8);
        if (to - from).length() > 6.0 {
            self.line(from, base, pen);
        }
        self.polygon(&[to, base + wing, base - wing], pen.colour, "none");
    }

    pub fn polygon(&mut self, corners: &[Xy], fill: &str, stroke: &str) {
        let corners: Vec<_> = corners.iter().map(Xy::to_string).collect();
        self.body += &format!(
            "<polygon points=\"{}\" fill=\"{fill}\" stroke=\"{stroke}\"/>\n",
            corners.join(" ")
        );
    }

    /// Fades what lies under a label.
    pub fn fade(&mut self, block: &Block) {
        self.body += "<g opacity=\"0.8\">";
        self.polygon(&block.corners(), WHITE, "none");
        self.body += "</g>\n";
    }

    /// Each level has a shape as well as a colour, for print in grey.
    pub fn marker(&mut self, at: Xy, level: Level, is_hollow: bool) {
        let colour = colour(Roof::Bandwidth(level));
        let (fill, stroke) = if is_hollow {
            (WHITE, colour)
        } else {
            (colour, BLACK)
        };
        let corners: &[Xy] = match level {
            Level::L1 => &Block::upright(Xy(0.0, 0.0), Xy(3.7, 3.7)).corners(),
            Level::L2 => &[RIGHT * 5.0, Xy(0.0, 5.0), RIGHT * -5.0, Xy(0.0, -5.0)],
            Level::L3 => &[Xy(0.0, -5.2), Xy(4.8, 3.4), Xy(-4.8, 3.4)],
            Level::Dram => {
                self.body += &format!(
                    "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"4.2\" fill=\"{fill}\" stroke=\"{stroke}\"/>\n",
                    at.0, at.1
                );
                return;
            }
        };
        let corners: Vec<_> = corners.iter().map(|&corner| at + corner).collect();
        self.polygon(&corners, fill, stroke);
    }

    /// Gives what `draw` draws a tooltip.
    pub fn with_tooltip(&mut self, tooltip: &str, draw: impl FnOnce(&mut Self)) {
        self.body += &format!("<g><title>{}</title>\n", escaped(&printable(tooltip)));
        draw(self);
        self.body += "</g>\n";
    }

    pub fn finish(self, title: &str, Xy(width, height): Xy) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"{}\" role=\"img\">\n<title>{}</title>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"{WHITE}\"/>\n{}</svg>\n",
            font::FAMILIES,
            escaped(&printable(title)),
            self.body
        )
    }
}

fn escaped(text: &str) -> String {
    let Ok(text) = escape(text, Html);
    text.to_string()
}
