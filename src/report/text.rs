//! Text that comes from a program or a file, made safe to show and fitted to a width.

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::Style;
use super::style::Ink;
use super::symbol::Form;
use crate::profile::Row;

/// The widest that a name gets inside a sentence.
const NAME_IN_PROSE: usize = 32;

/// Spells out the characters that a terminal would obey, or that would reorder a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let rearranges = matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        let is_barred_from_xml = matches!(c, '\u{fffe}' | '\u{ffff}');
        if c.is_control() || rearranges || is_barred_from_xml {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// As [`printable`], but keeps line breaks.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// `word` as a shell must be given it, for a command that users will copy.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "%+,-./:=@_".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", printable(word).replace('\'', r"'\''")),
    }
}

/// Makes `text` inert and cuts out its middle to fit, since names tend to differ at their ends.
pub fn fit(text: &str, width: usize, style: &Style) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let gap = style.glyph("…", "...");
    let room = width.saturating_sub(gap.width());
    let (head, head_width) = text.unicode_truncate(room - room / 3);
    let (tail, _) = text.unicode_truncate_start(room.saturating_sub(head_width));
    format!("{head}{gap}{tail}")
}

/// As [`fit`], but cuts only between words, unless the first is too long alone.
pub(super) fn fit_words(text: &str, width: usize, style: &Style) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let gap = style.glyph("…", "...");
    let room = width.saturating_sub(gap.width());
    let starts = word_starts(&text);
    let last = text.len() - text.unicode_truncate_start(room / 2).0.len();
    let tail = starts
        .iter()
        .find(|&&start| start >= last)
        .map(|&start| &text[start..]);
    let first = text
        .unicode_truncate(room - tail.map_or(0, |it| it.width()))
        .0
        .len();
    match (starts.iter().rfind(|&&start| start <= first), tail) {
        (Some(&end), Some(tail)) if end >= first / 3 => format!("{}{gap}{tail}", &text[..end]),
        (Some(&end), None) if end >= first / 2 => format!("{}{gap}", &text[..end]),
        _ => fit(&text, width, style),
    }
}

/// Of the words after the first, in prose, `snake_case` or `camelCase`.
fn word_starts(text: &str) -> Vec<usize> {
    let pairs = text.chars().zip(text.char_indices().skip(1));
    let starts_word = |before: char, c: char| {
        before.is_ascii_punctuation() && c.is_alphanumeric()
            || before == ' '
            || before.is_lowercase() && c.is_uppercase()
    };
    let starts = pairs.filter(|&(before, (_, c))| starts_word(before, c));
    starts.map(|(_, (start, _))| start).collect()
}

/// A name that is too wide loses its namespaces and template arguments before any of its words.
pub(super) fn shortened(name: &str, width: usize, style: &Style) -> String {
    match printable(name).width() <= width {
        true => printable(name),
        false => fit_words(&Form::SHORTEST.of(name), width, style),
    }
}

pub(super) fn name(row: &Row, width: usize, style: &Style) -> String {
    if row.name.trim().is_empty() {
        fit(&format!("\"{}\"", row.name), width, style)
    } else {
        shortened(&row.name, width, style)
    }
}

/// A loop is told from its function, and from its neighbours, by its line.
pub(super) fn short_name(row: &Row, width: usize, style: &Style) -> String {
    let line = row
        .iterations
        .and(row.line)
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    name(row, width.saturating_sub(line.len()), style) + &line
}

pub(super) fn names<'a>(rows: impl IntoIterator<Item = &'a Row>, style: &Style) -> String {
    const MOST_NAMES: usize = 6;
    let mut rows = rows.into_iter();
    let mut names = Vec::new();
    for name in rows.by_ref().map(|row| name(row, NAME_IN_PROSE, style)) {
        if !names.contains(&name) {
            names.push(name);
        }
        if names.len() == MOST_NAMES {
            break;
        }
    }
    match rows.count() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// Puts a blank line between those that are not empty.
pub(super) fn spaced(blocks: impl IntoIterator<Item = String>) -> String {
    let blocks: Vec<_> = blocks.into_iter().filter(|it| !it.is_empty()).collect();
    blocks.join("\n")
}

/// Wraps `text` after a `lead` such as `warning:`, and indents the lines that follow.
pub fn paragraph(lead: (Ink, &str), text: &str, style: &Style) -> String {
    let lead = match lead {
        (_, "") => String::new(),
        (ink, lead) => style.paint(ink, lead) + " ",
    };
    let options = textwrap::Options::new(style.columns())
        .initial_indent(&lead)
        .subsequent_indent("  ")
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    // The emoji selector widens the character before it, which textwrap does not count.
    textwrap::fill(&printable(text).replace('\u{fe0f}', ""), options) + "\n"
}
