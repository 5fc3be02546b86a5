//! Finds the row that a user means by a name, a part of one, or a place in the source.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Style;
use super::label::Label;
use super::places::{labelled, labelled_regions};
use super::symbol::Form;
use super::text::{fit, printable, shell_word};
use crate::profile::{Profile, Row};

const MOST_LISTED: usize = 12;

/// Fails with a sentence if no row fits, and with a list if several do.
pub fn find<'a>(profile: &'a Profile, wanted: &str) -> Result<Cow<'a, Row>, String> {
    let regions = || profile.regions.iter().chain([&profile.total]);
    let code = || profile.functions.iter().chain(&profile.loops);
    let is_named = |row: &&Row| row.name == wanted;
    let is_known = |row: &&Row| row.id == wanted;
    if let Some(row) = regions().find(|row| is_named(row) || is_known(row)) {
        return Ok(Cow::Borrowed(row));
    }
    let namesakes = Vec::from_iter(profile.functions.iter().filter(is_named));
    if let (Some(row), _) | (None, &[row]) = (code().find(is_known), &namesakes[..]) {
        return Ok(Cow::Borrowed(row));
    }

    let places = profile.places();
    let mut shown = labelled_regions(profile);
    shown.extend(labelled(&places));
    let is_label = |label: &Label| {
        [true, false]
            .iter()
            .any(|&it| printable(&label.text(it)) == wanted)
    };
    if let Some((row, _)) = shown.iter().find(|(_, label)| is_label(label)) {
        return Ok(Cow::Owned((*row).clone()));
    }

    let query = Query::new(wanted);
    let nodes = profile.tree.iter().map(|node| &node.row);
    // A name alone means the whole function, and a line the loop that is there.
    let rows: Vec<_> = match query.line {
        None => regions()
            .chain(&profile.functions)
            .chain(&places)
            .chain(&profile.loops)
            .chain(nodes)
            .collect(),
        Some(_) => places
            .iter()
            .chain(&profile.loops)
            .chain(&profile.functions)
            .chain(nodes)
            .chain(regions())
            .collect(),
    };
    let mut found = match namesakes.is_empty() {
        true => query.best_of(&rows),
        false => namesakes,
    };
    found.sort_by(|a, b| a.longest_first(b));
    match found[..] {
        [row] => Ok(Cow::Owned(row.clone())),
        [] => Err(format!(
            "no row is called \"{}\"; `rprof report FILE --full` lists the names",
            fit(wanted, 60, &Style::DOCUMENT)
        )),
        _ => Err(choices(wanted, &found)),
    }
}

/// The same, for what must borrow its row: the saved one with that id.
pub fn find_saved<'a>(profile: &'a Profile, wanted: &str) -> Option<&'a Row> {
    let place = match find(profile, wanted).ok()? {
        Cow::Borrowed(row) => return Some(row),
        Cow::Owned(place) => place,
    };
    let flat = profile
        .regions
        .iter()
        .chain([&profile.total])
        .chain(&profile.loops)
        .chain(&profile.functions);
    let mut rows = flat.chain(profile.tree.iter().map(|node| &node.row));
    let is_there =
        |row: &&Row| (&row.name, &row.file, row.line) == (&place.name, &place.file, place.line);
    let same = rows.clone().filter(is_there).find(|row| row.id == place.id);
    same.or_else(|| rows.find(is_there))
}

/// `NAME`, `NAME:LINE`, `FILE:LINE` or `NAME FILE:LINE`.
struct Query<'a> {
    text: &'a str,
    line: Option<u32>,
    /// In lower case: what lies around the ellipsis of a name that was cut.
    pieces: Vec<String>,
}

impl<'a> Query<'a> {
    fn new(wanted: &'a str) -> Self {
        let wanted = wanted.trim();
        let with_line = wanted.rsplit_once(':');
        let with_line = with_line.and_then(|(text, line)| Some((text, Some(line.parse().ok()?))));
        let (text, line) = with_line.unwrap_or((wanted, None));
        let pieces = text.to_lowercase().replace("...", "…");
        Self {
            text,
            line,
            pieces: pieces.split('…').map(String::from).collect(),
        }
    }

    /// The first row of each name, among those that fit whole or else among those that fit in part.
    fn best_of<'r>(&self, rows: &[&'r Row]) -> Vec<&'r Row> {
        let on_line = |row: &&Row| self.line.is_none_or(|line| row.line == Some(line));
        let rows = || rows.iter().copied().filter(on_line);
        let mut found: Vec<_> = rows().filter(|row| self.is_all_of(row)).collect();
        if found.is_empty() && !self.text.is_empty() {
            found.extend(rows().filter(|row| self.is_part_of(row)));
        }
        let mut names = HashSet::new();
        found.retain(|row| names.insert(&row.name));
        found
    }

    fn is_all_of(&self, row: &Row) -> bool {
        let is_file = |file: &String| {
            format!("/{file}").ends_with(&format!("/{}", self.text.trim_start_matches('/')))
        };
        row.id == self.text
            || self.line.is_some() && row.file.as_ref().is_some_and(is_file)
            || row.name == self.text
            || Form::SHORTEST.of(&row.name) == self.text
    }

    fn is_part_of(&self, row: &Row) -> bool {
        let file = row.file.as_ref().filter(|_| self.line.is_some());
        let file = file.map_or("", |it| crate::words::file_name(it));
        let holds = |name: String| {
            let text = printable(&format!("{name} {file}")).to_lowercase();
            let skip =
                |rest: usize, piece: &String| Some(rest + text[rest..].find(piece)? + piece.len());
            self.pieces.iter().try_fold(0, skip).is_some()
        };
        let forms = Form::ALL.into_iter().map(|form| form.of(&row.name));
        let is_qualified = row.name.contains([':', '<', '(', '.']);
        holds(row.name.clone()) || is_qualified && { forms }.any(holds)
    }
}

/// Each row with what finds it alone.
fn choices(wanted: &str, rows: &[&Row]) -> String {
    let mut text = format!(
        "{} rows match \"{}\"; choose one:",
        rows.len(),
        fit(wanted, 60, &Style::DOCUMENT)
    );
    for row in rows.iter().take(MOST_LISTED) {
        let is_shared = rows.iter().filter(|it| it.name == row.name).count() > 1;
        let word = shell_word(if is_shared { &row.id } else { &row.name });
        let line = format!(
            "  --explain {word}  {}",
            printable(&super::grid::place(row))
        );
        text += &format!("\n{}", line.trim_end());
    }
    if let more @ 1.. = rows.len().saturating_sub(MOST_LISTED) {
        text += &format!("\n  and {more} shorter ones");
    }
    text
}
