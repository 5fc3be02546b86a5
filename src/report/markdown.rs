//! The terminal's tables and notes with the advice, for a pull request or a wiki.

use super::cells::Cells;
use super::grid::{Align, Column, place};
use super::note::Note;
use super::selection::{Judged, Kind, Section};
use super::terminal::{omissions, special_tables};
use super::text::{name, short_name, spaced};
use super::{Selection, Style, heading, notes, printable, tables};
use crate::model::Analyser;
use crate::profile::Profile;

const STYLE: &Style = &Style::DOCUMENT;
const WIDEST_NAME: usize = 120;

/// Of each table, the longest rows get their advice listed.
const MOST_ADVISED: usize = 10;

pub fn markdown(profile: &Profile, selection: &Selection) -> String {
    let sections = selection.sections(profile);
    let cells = Cells::new(STYLE);
    let mut blocks = vec![
        format!("# Roofline of {}\n", escaped(&heading::command(profile))),
        list(heading::facts(profile, STYLE)),
    ];
    for section in sections
        .iter()
        .filter(|it| it.present > 0 || !it.rows.is_empty())
    {
        blocks.push(format!(
            "## {}\n",
            ["Regions", "Functions", "Loops"][section.kind as usize]
        ));
        blocks.push(table(
            section.kind.noun(),
            &section.rows,
            tables::roofline_columns(section, &cells),
        ));
        if section.kind == Kind::Region {
            blocks.push(table(
                "traffic",
                &section.rows,
                tables::traffic_columns(section, &cells),
            ));
        }
        let sources = notes::sources_of(&section.bare_rows(), STYLE);
        let omitted = omissions(section, selection, STYLE).map(|text| Note::plain("rows:", text));
        blocks.push(list(sources.into_iter().chain(omitted)));
    }
    let special = fenced(&special_tables(profile, &sections, &cells));
    let key = cells.key().map(|key| Note::plain("key:", key));
    let shown: Vec<_> = sections.iter().flat_map(|section| &section.rows).collect();
    let notes = list(
        key.into_iter()
            .chain(notes::all(&shown, profile, selection, STYLE)),
    );
    let advice = advice(&sections, profile);
    for (title, items) in [("Details", special), ("Advice", advice), ("Notes", notes)] {
        if !items.is_empty() {
            blocks.extend([format!("## {title}\n"), items]);
        }
    }
    spaced(blocks)
}

fn table(title: &str, rows: &[Judged], columns: Vec<Column>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let line = |first: &str, cell: &dyn Fn(&Column) -> String| {
        let mut line = format!("| {first}");
        for column in &columns {
            // A level or an error bar shares the cell of the figure that it qualifies.
            match (column.align, cell(column)) {
                (Align::Attached, cell) if cell.is_empty() => {}
                (Align::Attached, cell) => line += &format!(" {cell}"),
                (_, cell) => line += &format!(" | {cell}"),
            }
        }
        line + " |\n"
    };
    let mut text = line(title, &|column| column.title.into());
    text += &line(":--", &|column| match column.align {
        Align::Right => "--:".into(),
        Align::Left => ":--".into(),
        Align::Attached => String::new(),
    });
    for (index, Judged { row, .. }) in rows.iter().enumerate() {
        let label = format!("{} {}", name(row, WIDEST_NAME, STYLE), place(row));
        text += &line(&escaped(label.trim_end()), &|column| {
            escaped(&column.cells[index])
        });
    }
    text
}

fn advice(sections: &[Section], profile: &Profile) -> String {
    let analyser = Analyser::new(profile);
    let mut text = String::new();
    for section in sections {
        for Judged { row, .. } in section.rows.iter().take(MOST_ADVISED) {
            let analysis = analyser.analyse(row);
            let steps = analysis
                .advice
                .iter()
                .map(|it| format!("`{}`: {}", it.kind, escaped(&it.message)));
            let items = steps.chain(
                analysis
                    .notes
                    .iter()
                    .map(|note| format!("*note:* {}", escaped(note))),
            );
            let items: String = items.map(|item| format!("  - {item}\n")).collect();
            if !items.is_empty() {
                let name = escaped(&short_name(row, WIDEST_NAME, STYLE));
                text += &format!("- **{}** {name}\n{items}", section.kind.noun());
            }
        }
    }
    text
}

/// No line of `text` can end a fence that is longer than its runs of backticks.
fn fenced(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}{fence}\n")
}

fn list(notes: impl IntoIterator<Item = Note>) -> String {
    let item = |note: Note| format!("- **{}** {}\n", note.lead, escaped(&note.text));
    notes.into_iter().map(item).collect()
}

/// Keeps text from becoming a column, a link, an emphasis, a formula or HTML.
fn escaped(text: &str) -> String {
    let characters: Vec<_> = printable(text).chars().collect();
    let is_letter = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (index, &c) in characters.iter().enumerate() {
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            // Inside a word it is no emphasis, and names are full of them.
            '_' if is_letter(index.wrapping_sub(1)) && is_letter(index + 1) => escaped.push(c),
            ':' if characters.get(index + 1) == Some(&'/') => escaped += "\\:",
            '\\' | '|' | '`' | '*' | '_' | '~' | '[' | ']' | '#' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
