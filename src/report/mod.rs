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
mod blocks;
mod cells;
mod check;
mod csv;
mod diff;
mod explain;
mod findings;
mod grid;
mod heading;
mod html;
mod json;
mod json_rows;
pub mod kernel;
mod label;
mod limit;
mod lookup;
pub mod machine;
mod markdown;
mod notes;

mod parallel;
mod places;
mod plot;
mod ranks;
mod selection;
mod speedscope;
mod spmv;
pub mod study;
mod style;
mod summary;
mod symbol;
mod tables;
mod terminal;
mod text;
mod tree;

pub(crate) use crate::words::number;
pub use assembly::assembly;
pub use check::check;
pub use csv::csv;
pub use diff::Diff;
pub use explain::explain;
pub use html::html;
pub use json::json;
pub use markdown::markdown;
pub use plot::{Chart, View};
pub use selection::Selection;
pub use speedscope::speedscope;
pub use style::Style;
pub use summary::{Surroundings, summary};
pub use terminal::{terminal, terminal_with};
pub use text::{printable, printable_lines, shell_word};
pub use tree::{callers, tree};
