//! The embedded font: its widths place the labels, and its outlines draw a PNG's.
//!
//! DejaVu Sans is wider than the usual substitutes, so labels stay apart where an SVG is shown
//! without it.

use resvg::usvg::{Font, FontData, FontKey, FontResolver};
use skrifa::instance::{LocationRef, Size};
use skrifa::{FontRef, MetadataProvider};

pub const FAMILIES: &str = "DejaVu Sans, Arial, Helvetica, sans-serif";

const DATA: &[u8] = include_bytes!("DejaVuSans-subset.ttf");

/// In ems, for a character that a viewer must take from another font.
const FOREIGN_WIDTH: f64 = 1.3;

/// Each character's advance in ems, if the font has it.
fn advances(text: &str) -> impl Iterator<Item = (char, Option<f64>)> {
    let font = FontRef::new(DATA).expect("the embedded font is whole");
    let metrics = font.glyph_metrics(Size::new(1000.0), LocationRef::default());
    let glyphs = font.charmap();
    text.chars().map(move |c| {
        let advance = glyphs.map(c).and_then(|glyph| metrics.advance_width(glyph));
        (c, advance.map(|advance| f64::from(advance) / 1000.0))
    })
}

pub fn width(text: &str, size: f64) -> f64 {
    size * advances(text)
        .map(|(_, advance)| advance.unwrap_or(FOREIGN_WIDTH))
        .sum::<f64>()
}

/// Spells out the characters that the font lacks, which would all be the same box.
pub fn spelled(text: &str) -> String {
    let spell = |(c, advance): (char, Option<f64>)| match advance {
        Some(_) => c.to_string(),
        None => c.escape_unicode().to_string(),
    };
    advances(text).map(spell).collect()
}

pub struct Embedded;

impl FontResolver for Embedded {
    fn select_font(&self, _: &Font) -> Option<FontKey> {
        Some(FontKey(0))
    }

    fn select_fallback(&self, _: char, _: &Font, _: &[FontKey]) -> Option<FontKey> {
        None
    }

    fn load(&self, _: FontKey) -> Option<FontData> {
        Some(FontData::new(DATA, 0))
    }
}
