//! Which rows the tables show.

use super::view::View;
use crate::model::{Verdict, judge};
use crate::profile::{Profile, Row};

/// About a screenful.
const DEFAULT_MOST_ROWS: usize = 40;

/// The share of the time that the functions and loops shown by default make up.
const DEFAULT_COVERAGE: f64 = 0.95;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Show every table and note, in place of the summary that fits one screen
    #[arg(long)]
    pub full: bool,

    /// Show the N longest rows of each table [default: those that fit the screen; with --full,
    /// every region and the functions and loops that make up 95% of the time, up to 40 of each; in
    /// CSV and HTML, every row]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,

    /// Show only rows whose name, file or module contains TEXT, in either case
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,

    /// Show the ladder of ceilings, the walls and all the advice of the row with this name, part
    /// of a name, id or FILE:LINE, in place of the tables, or on the picture
    #[arg(long, value_name = "NAME")]
    pub explain: Option<String>,

    /// Which intensity places a row on the plot [default: bound]
    #[arg(long, value_enum)]
    pub view: Option<View>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Region,
    Function,
    Loop,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Region, Self::Function, Self::Loop];

    pub fn rows(self, profile: &Profile) -> &[Row] {
        match self {
            Self::Region => &profile.regions,
            Self::Function => &profile.functions,
            Self::Loop => &profile.loops,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Region => "region",
            Self::Function => "function",
            Self::Loop => "loop",
        }
    }
}

pub struct Judged<'a> {
    pub row: &'a Row,
    pub verdict: Verdict,
}

impl<'a> Judged<'a> {
    pub fn new(row: &'a Row, profile: &Profile) -> Self {
        Self {
            row,
            verdict: judge(row, &profile.machine),
        }
    }
}

/// The rows of one table. That of the regions starts with the total.
pub(super) struct Section<'a> {
    pub kind: Kind,
    pub rows: Vec<Judged<'a>>,
    /// How many rows of this kind the profile has, how many pass the filter, and how many of those
    /// are left out.
    pub present: usize,
    pub matching: usize,
    pub left_out: usize,
}

impl<'a> Section<'a> {
    pub fn bare_rows(&self) -> Vec<&'a Row> {
        self.rows.iter().map(|judged| judged.row).collect()
    }
}

impl Selection {
    pub(super) fn sections<'a>(&self, profile: &'a Profile) -> [Section<'a>; 3] {
        Kind::ALL.map(|kind| self.section(profile, kind))
    }

    pub(super) fn section<'a>(&self, profile: &'a Profile, kind: Kind) -> Section<'a> {
        let total = (kind == Kind::Region).then_some(&profile.total);
        let present = kind.rows(profile);
        let matching = self.matching(present);
        let shown = self.top.unwrap_or_else(|| {
            // The user marked or asked for these rows, however short they are.
            let is_wanted = kind == Kind::Region || self.filter.is_some();
            DEFAULT_MOST_ROWS.min(if is_wanted {
                usize::MAX
            } else {
                covering(&matching).min(well_timed(&matching))
            })
        });
        let rows = total
            .into_iter()
            .chain(matching.iter().copied().take(shown));
        Section {
            kind,
            rows: rows.map(|row| Judged::new(row, profile)).collect(),
            present: present.len(),
            matching: matching.len(),
            left_out: matching.len().saturating_sub(shown),
        }
    }

    /// For formats with room for every row: the total, and all that the options admit.
    pub(super) fn listed<'a>(&self, profile: &'a Profile) -> Vec<(&'static str, &'a Row)> {
        let of_kind = |kind: Kind| {
            let rows = self.matching(kind.rows(profile)).into_iter();
            rows.take(self.top.unwrap_or(usize::MAX))
                .map(move |row| (kind.noun(), row))
        };
        let rows = Kind::ALL.into_iter().flat_map(of_kind);
        std::iter::once(("total", &profile.total))
            .chain(rows)
            .collect()
    }

    /// The longest first.
    fn matching<'a>(&self, rows: &'a [Row]) -> Vec<&'a Row> {
        let mut matching: Vec<_> = rows.iter().filter(|row| self.admits(row)).collect();
        matching.sort_by(|a, b| a.longest_first(b));
        matching
    }

    pub fn admits(&self, row: &Row) -> bool {
        self.filter.as_ref().is_none_or(|filter| {
            let filter = filter.to_lowercase();
            let mut texts = std::iter::once(&row.name)
                .chain(&row.file)
                .chain(&row.module);
            texts.any(|text| text.to_lowercase().contains(&filter))
        })
    }
}

/// How many of the sorted `rows` make up most of their time; all of them if none was timed.
fn covering(rows: &[&Row]) -> usize {
    let seconds = || {
        rows.iter()
            .map(|row| row.seconds.value().unwrap_or(0.0).max(0.0))
    };
    let mut missing = seconds().sum::<f64>() * DEFAULT_COVERAGE;
    let last = seconds().position(|seconds| {
        missing -= seconds;
        seconds > 0.0 && missing <= 0.0
    });
    last.map_or(rows.len(), |last| last + 1)
}

/// How many of the sorted `rows` come before the first that rests on only a few samples.
fn well_timed(rows: &[&Row]) -> usize {
    const ALWAYS_SHOWN: usize = 5;
    let is_vague = |row: &&Row| row.seconds.error().is_some_and(|error| error >= 1.0);
    rows.iter()
        .position(is_vague)
        .map_or(rows.len(), |first| first.max(ALWAYS_SHOWN))
}
