//! Shows a profile. Apart from finding a terminal's [`Style`] and reading source lines for
//! [`html()`], everything here is pure.
//!
//! A [`Chart`] puts any rows on a roofline, in a terminal or as a picture:
//!
//! ```no_run
//! # use rprof::report::{Chart, Style, View};
//! # let profile = rprof::profile::read("rprof.json")?;
//! // `Chart::new` gives plain dots, and `Chart::path` joins them with arrows.
//! let mut chart = Chart::path(&profile.machine, &profile.regions);
//! chart.view = View::CacheAware;
//! chart.title = "Five ways to multiply matrices".into();
//! print!("{}", chart.terminal(&Style::for_stdout()));
//! let (svg, png) = (chart.svg(), chart.png()?);
//! # anyhow::Ok(())
//! ```
//!
//! Row ids in [`Profile::paths`](crate::profile::Profile::paths) are joined in the same way by
//! [`terminal`] and [`Chart::of`], and so by `rprof report`.

mod assembly;
pub(crate) mod blocks;
pub(crate) mod cells;
mod change;
mod check;
mod csv;
mod diff;
mod explain;
mod findings;
pub(crate) mod grid;
pub(crate) mod heading;
pub(crate) mod html;
mod json;
mod json_rows;
mod kernel;
mod label;
mod limit;
mod lookup;
pub mod machine;
mod markdown;
pub(crate) mod note;
pub(crate) mod notes;
mod view;

mod places;
pub(crate) mod plot;
mod ranks;
mod selection;
mod speedscope;
mod spmv;
pub(crate) mod style;
mod summary;
mod symbol;
mod tables;
mod terminal;
pub(crate) mod text;
mod tree;

pub use assembly::assembly;
pub use check::check;
pub use csv::csv;
pub use diff::Diff;
pub use explain::explain;
pub use html::html;
pub use json::json;
pub use markdown::markdown;
pub use plot::Chart;
pub use selection::Selection;
pub use speedscope::speedscope;
pub use style::Style;
pub use summary::{Surroundings, summary};
pub use terminal::{terminal, terminal_with};
pub use text::{printable, printable_lines, shell_word};
pub use tree::{callers, tree};
pub use view::View;

pub(crate) use crate::words::number;
