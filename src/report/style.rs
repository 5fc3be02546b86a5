//! What a terminal can show.

use std::env;

use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use terminal_size::{Width, terminal_size_of};

use crate::model::Roof;
use crate::profile::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    /// In columns.
    pub width: usize,
    pub colour: bool,
    pub unicode: bool,
}

pub(super) type Ink = anstyle::Style;

pub const PLAIN: Ink = Ink::new();
pub const BOLD: Ink = Ink::new().bold();
pub(super) const DIM: Ink = Ink::new().dimmed();
pub(super) const ALERT: Ink = AnsiColor::Yellow.on_default().bold();

/// A roof has one colour in the tables and the plot. Its name is always there too.
pub(super) fn roof_ink(roof: Roof) -> Ink {
    let colour = match roof {
        Roof::Compute => AnsiColor::Red,
        Roof::Bandwidth(Level::L1) => AnsiColor::Cyan,
        Roof::Bandwidth(Level::L2) => AnsiColor::Green,
        Roof::Bandwidth(Level::L3) => AnsiColor::Magenta,
        Roof::Bandwidth(Level::Dram) => AnsiColor::BrightBlue,
    };
    colour.on_default()
}

impl Style {
    /// For text that is not bound for a terminal.
    pub const DOCUMENT: Self = Self {
        width: 80,
        colour: false,
        unicode: true,
    };

    pub fn for_stderr() -> Self {
        let stream = std::io::stderr();
        Self::find(
            terminal_size_of(&stream).map(|size| size.0),
            AutoStream::choice(&stream),
        )
    }

    pub fn for_stdout() -> Self {
        let stream = std::io::stdout();
        Self::find(
            terminal_size_of(&stream).map(|size| size.0),
            AutoStream::choice(&stream),
        )
    }

    pub fn for_file() -> Self {
        Self::find(None, ColorChoice::Never)
    }

    fn find(terminal: Option<Width>, colour: ColorChoice) -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let asked = variable("COLUMNS").and_then(|columns| columns.parse::<u16>().ok());
        let width = asked
            .filter(|&width| width > 0)
            .or(terminal.map(|width| width.0));
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
            .into_iter()
            .find_map(variable);
        let is_utf8 =
            locale.is_some_and(|name| name.to_lowercase().replace('-', "").contains("utf8"));
        // The Linux console's usual fonts have no braille.
        let is_basic = variable("TERM").is_some_and(|name| name == "linux");
        Self {
            width: width.unwrap_or(80).into(),
            colour: colour != ColorChoice::Never,
            unicode: is_utf8 && !is_basic,
        }
    }

    /// The width to fill: prose and plots are hard to read outside this range.
    pub fn columns(&self) -> usize {
        self.width.clamp(40, 120)
    }

    pub fn paint(&self, ink: Ink, text: &str) -> String {
        if self.colour && !text.is_empty() {
            format!("{ink}{text}{ink:#}")
        } else {
            text.into()
        }
    }

    pub(super) fn glyph(&self, unicode: &'static str, ascii: &'static str) -> &'static str {
        if self.unicode { unicode } else { ascii }
    }
}
