//! The report that fits one screen: the answer, one table, the roofline and the warnings that matter.

mod answer;
mod table;
mod warnings;

use super::label::Label;
use super::note::{Note, paragraphs};
use super::places::{labelled, labelled_regions};
use super::style::PLAIN;
use super::text::{paragraph, shell_word, spaced};
use super::{Chart, Selection, Style, heading, number, terminal_with};
use crate::model::{Analyser, Analysis};
use crate::profile::{Profile, Row};

const SCREEN_LINES: usize = 45;

/// The rows, the plot's lines and the warnings that are tried in turn until the screen holds them.
const SIZES: [(usize, usize, usize); 9] = [
    (9, 14, 3),
    (9, 12, 3),
    (8, 11, 3),
    (7, 10, 3),
    (6, 9, 3),
    (5, 8, 3),
    (5, 8, 2),
    (4, 8, 1),
    (3, 0, 1),
];

/// The longest rows are searched for the best step.
const MOST_ANALYSED: usize = 20;

/// By default, a place with less of the run's time is left out.
const LEAST_SHARE: f64 = 0.01;

/// What surrounds the report on the screen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Surroundings<'a> {
    /// Where the profile is saved, for the command that shows more.
    pub file: Option<&'a str>,
    /// Lines that end the report as they are.
    pub footer: &'a str,
}

/// What a command prints: one screen, unless the `selection` asks for more.
pub fn summary(
    profile: &Profile,
    selection: &Selection,
    around: Surroundings,
    style: &Style,
) -> String {
    // The tables that compare their variants are the answer of `rprof kernel` and `rprof spmv`.
    let compares =
        profile.kernel.is_some() || profile.matrix.is_some() || !profile.paths.is_empty();
    if selection.full || selection.explain.is_some() || compares {
        return spaced([
            terminal_with(profile, selection, style),
            around.footer.into(),
        ]);
    }
    let places = profile.places();
    let summary = Summary::new(profile, &places, selection);
    let height = |text: &str| {
        let wrapped = |line| {
            textwrap::core::display_width(line)
                .div_ceil(style.width.max(40))
                .max(1)
        };
        text.lines().map(wrapped).sum::<usize>()
    };
    let mut text = String::new();
    for (rows, plot_lines, warnings) in SIZES {
        text = summary.screen(
            (selection.top.unwrap_or(rows), plot_lines, warnings),
            around,
            style,
        );
        // On a narrow terminal, scrolling is better than losing the plot.
        let is_narrow = style.columns() < 100 && rows <= 5;
        if selection.top.is_some() || is_narrow || height(&text) <= SCREEN_LINES {
            break;
        }
    }
    text
}

struct Entry<'a> {
    row: &'a Row,
    label: Label,
    analysis: Analysis,
}

pub struct Summary<'a> {
    profile: &'a Profile,
    selection: &'a Selection,
    total: Entry<'a>,
    /// Of the whole profile, whatever the filter.
    longest: Vec<Entry<'a>>,
    /// The longest that pass the filter, and how many do.
    listed: Vec<Entry<'a>>,
    matching: usize,
    lists_regions: bool,
}

impl<'a> Summary<'a> {
    pub fn new(profile: &'a Profile, places: &'a [Row], selection: &'a Selection) -> Self {
        let analyser = Analyser::new(profile);
        let entry = |(row, label): &(&'a Row, Label)| Entry {
            row,
            label: label.clone(),
            analysis: analyser.analyse(row),
        };
        let (regions, places) = (labelled_regions(profile), labelled(places));
        let lists_regions = regions.iter().any(|it| selection.admits(it.0));
        let rows = if lists_regions { &regions } else { &places };
        let matching: Vec<_> = rows.iter().filter(|it| selection.admits(it.0)).collect();

        let least = LEAST_SHARE * profile.total.seconds.value().unwrap_or(0.0);
        let is_wanted = lists_regions || selection.top.is_some() || selection.filter.is_some();
        let matters = |row: &Row| is_wanted || row.seconds.value().is_none_or(|it| it >= least);
        let listed = matching
            .iter()
            .enumerate()
            .take(selection.top.unwrap_or(SIZES[0].0));
        let listed = listed.take_while(|(index, it)| *index == 0 || matters(it.0));
        let whole = if regions.is_empty() {
            &places
        } else {
            &regions
        };
        let total = Label::of_regions(&[&profile.total]).remove(0);
        Self {
            profile,
            selection,
            total: entry(&(&profile.total, total)),
            longest: whole.iter().take(MOST_ANALYSED).map(entry).collect(),
            listed: listed.map(|(_, it)| entry(it)).collect(),
            matching: matching.len(),
            lists_regions,
        }
    }

    fn screen(
        &self,
        (rows, plot_lines, most_warnings): (usize, usize, usize),
        around: Surroundings,
        style: &Style,
    ) -> String {
        let entries = &self.listed[..rows.min(self.listed.len())];
        let alerts = heading::facts(self.profile, style)
            .into_iter()
            .filter(|it| it.is_alert);
        let answer = self.answer(style).into_iter().map(|it| it.paragraph(style));
        let mut warnings = self.warnings(rows, style);
        let hidden = warnings.drain(most_warnings.min(warnings.len())..).count();
        spaced([
            heading::title(self.profile, style) + &paragraphs(alerts, style),
            answer.collect(),
            self.table(entries, style),
            self.plot(entries, plot_lines, style),
            paragraphs(warnings, style) + &more(hidden, around.file, style) + around.footer,
        ])
    }

    fn plot(&self, entries: &[Entry], lines: usize, style: &Style) -> String {
        if lines == 0 {
            return String::new();
        }
        let entries = match entries {
            [] => std::slice::from_ref(&self.total),
            _ => entries,
        };
        let mut chart = Chart::new(&self.profile.machine, entries.iter().map(|it| it.row));
        chart.view = self.selection.view.unwrap_or_default();
        let labels: Vec<_> = entries.iter().map(|it| it.label.text(false)).collect();
        chart.numbered(&labels, lines, style)
    }
}

fn more(hidden_warnings: usize, file: Option<&str>, style: &Style) -> String {
    let file = file.map(shell_word).filter(|it| it.len() <= 120);
    let command = format!(
        "`rprof report {} --full`",
        file.as_deref().unwrap_or("FILE")
    );
    let text = match hidden_warnings {
        0 => format!("{command} shows everything; `--explain NAME` shows one row in depth."),
        count => format!(
            "{command} shows everything, with {}.",
            number::counted(count as u64, "more warning")
        ),
    };
    paragraph((PLAIN, ""), &text, style)
}

impl Summary<'_> {
    /// How fast the program ran and where the time went, and then what to do.
    pub fn answer(&self, style: &Style) -> Vec<Note> {
        let sentences = [
            Some(self.speed()),
            self.hot_spots(style),
            self.slowest_rank(),
        ];
        let sentences: Vec<_> = sentences.into_iter().flatten().collect();
        vec![Note::plain("", sentences.join(" ")), self.next_step(style)]
    }
}
