//! One page that works offline. Every figure is judged and worded here, and the scripts in `page/`
//! only arrange them. They put text in the page as text, never as markup.

mod content;
mod data;
mod details;
mod instructions;
mod items;
mod rows;
mod source;

use askama::Template;
pub use content::Page;
use content::STYLE;

use super::blocks::Block;
use super::cells::Cells;
use super::note::Note;
use super::summary::Summary;
use super::text::fit;
use super::{Selection, heading, kernel, notes, printable, ranks, spmv};
use crate::profile::{Profile, Row};

/// The others are in the notes at the end.
const MOST_WARNINGS_AT_THE_TOP: usize = 5;
const MOST_RANK_LINES: usize = 2048;

const STYLE_SHEET: &str = concat!(
    include_str!("page/style.css"),
    include_str!("page/plot.css"),
    include_str!("page/tables.css")
);
const SCRIPT: &str = concat!(
    include_str!("page/elements.js"),
    include_str!("page/data.js"),
    include_str!("page/address.js"),
    include_str!("page/axes.js"),
    include_str!("page/labels.js"),
    include_str!("page/dots.js"),
    include_str!("page/plot.js"),
    include_str!("page/zoom.js"),
    include_str!("page/curves.js"),
    include_str!("page/details.js"),
    include_str!("page/tree.js"),
    include_str!("page/table.js"),
    include_str!("page/flame.js"),
    include_str!("page/main.js"),
);

#[derive(Template)]
#[template(path = "page.html")]
struct Document<'a> {
    page: Page<'a>,
    /// JSON with no `<` in it.
    data: String,
}

/// Reads the source files that the profile names.
pub fn html(profile: &Profile, selection: &Selection) -> anyhow::Result<String> {
    let places = profile.places();
    let summary = Summary::new(profile, &places, selection);
    let (alerts, facts): (Vec<_>, Vec<_>) = heading::facts(profile, STYLE)
        .into_iter()
        .partition(|it| it.is_alert);
    let mut page = Page {
        title: printable(&heading::command(profile)),
        answer: alerts,
        before: vec![
            kernel::declarations(profile, STYLE),
            spmv::formats(profile, STYLE),
        ],
        notes: facts,
        first: profile.chosen.clone(),
        ..Page::default()
    };
    match (&profile.matrix, &profile.kernel) {
        (Some(_), _) => page.answer.extend(spmv::choice(profile, STYLE)),
        (_, Some(run)) => page.answer.push(kernel::summary(run, STYLE)),
        _ => page.answer.extend(summary.answer(STYLE)),
    }
    let warnings = summary.warnings(usize::MAX, STYLE).into_iter();
    page.answer.extend(warnings.take(MOST_WARNINGS_AT_THE_TOP));

    let sections = selection.sections(profile);
    let tables = ranks::tables(
        &sections[0],
        &sections[1],
        MOST_RANK_LINES,
        &Cells::new(STYLE),
    );
    page.after.push(tables);
    let shown: Vec<_> = sections.iter().flat_map(|section| &section.rows).collect();
    page.notes
        .extend(notes::all(&shown, profile, selection, STYLE));
    page.render(profile, &places, selection)
}

impl Page<'_> {
    pub fn render(
        mut self,
        profile: &Profile,
        places: &[Row],
        selection: &Selection,
    ) -> anyhow::Result<String> {
        let data = data::json(&self, profile, places, selection)?;
        self.answer.extend(omissions(selection));
        self.notes.push(Note::plain("key:", Cells::whole_key()));
        self.before.retain(|section| !section.is_empty());
        self.after.retain(|section| !section.is_empty());
        Ok(Document { page: self, data }.render()? + "\n")
    }
}

fn omissions(selection: &Selection) -> Option<Note> {
    let longest = selection
        .top
        .map(|top| format!("the {top} longest rows of each kind"));
    let rows = match (&selection.filter, longest) {
        (None, longest) => longest?,
        (Some(filter), longest) => format!(
            "{} that match \"{}\"",
            longest.as_deref().unwrap_or("the rows"),
            fit(filter, 60, STYLE)
        ),
    };
    Some(Note::alert(
        "filtered:",
        format!("this page has only {rows}."),
    ))
}
