//! Finds the loop statements in a source file. A compiler's line table does not say where they are.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

const MOST_BYTES: u64 = 8 << 20;
/// A statement's head has fewer tokens than this outside its brackets.
const MOST_TOKENS: usize = 1000;

/// The lines from `for` or `DO` to the end of the body.
pub type Extent = RangeInclusive<u32>;

#[derive(Default)]
pub struct Text {
    pub loops: Vec<Extent>,
    /// Of each line without its spaces, or 0 if it is blank.
    hashes: Vec<u32>,
}

impl Text {
    /// It stays the same when the lines move, or are indented anew.
    pub fn hash(&self, lines: Extent) -> Option<u32> {
        let hashes = self
            .hashes
            .get(lines.start().checked_sub(1)? as usize..*lines.end() as usize)?;
        Some(hash(hashes.iter().copied().filter(|&it| it != 0)))
    }
}

/// Profiles hold these, so it must never change, as a library's might.
fn hash(words: impl Iterator<Item = u32>) -> u32 {
    words.fold(0, |hash, word| {
        (hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b1)
    })
}

#[derive(Default)]
pub struct Sources(Mutex<HashMap<String, Arc<Text>>>);

impl Sources {
    pub fn text_of(&self, file: &str) -> Arc<Text> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || read(Path::new(file)).unwrap_or_default().into();
        known.entry(file.into()).or_insert_with(read).clone()
    }
}

fn read(path: &Path) -> Option<Text> {
    // Opening anything else could block.
    (path.metadata().ok()).filter(|it| it.is_file() && it.len() <= MOST_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let of_line = |line: &str| hash(line.chars().filter(|it| !it.is_whitespace()).map(u32::from));
    Some(Text {
        loops: match extension.as_encoded_bytes() {
            [b'f', ..] => in_fortran(&text),
            extension => with_braces(&text, extension != b"go"),
        },
        hashes: text.lines().map(of_line).collect(),
    })
}

fn in_fortran(text: &str) -> Vec<Extent> {
    let (mut open, mut loops) = (Vec::<(u32, Option<u32>)>::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.split('!').next().unwrap_or_default().to_lowercase();
        for statement in line.split(';') {
            let mut words = statement
                .split([' ', '\t', ','])
                .filter(|it| !it.is_empty());
            let mut word = words.next();
            let label = word.and_then(|it| it.parse::<u32>().ok());
            if label.is_some() {
                word = words.next();
            }
            if let Some((_, rest)) = word.and_then(|it| it.split_once(':')) {
                word = Some(rest)
                    .filter(|it| !it.is_empty())
                    .or_else(|| words.next());
            }
            match (word, words.next()) {
                (Some("do"), next) if next.is_none_or(|it| !it.starts_with('=')) => {
                    open.push((number, next.and_then(|it| it.parse().ok())));
                }
                (Some("enddo"), _) | (Some("end"), Some("do")) => {
                    loops.extend(open.pop().map(|it| it.0..=number));
                }
                _ => {
                    while let Some((first, _)) = open.pop_if(|it| label.is_some() && it.1 == label)
                    {
                        loops.push(first..=number);
                    }
                }
            }
        }
    }
    loops
}

/// Words and punctuation, without comments, literals and the preprocessor's lines.
fn tokens(mut text: &str) -> Vec<(u32, &str)> {
    let (mut tokens, mut line) = (Vec::new(), 1);
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    while let Some(first) = text.chars().next() {
        let through = |end: &str| text.find(end).map_or(text.len(), |it| it + end.len());
        let (len, is_token) = match text.as_bytes() {
            [b'/', b'/', ..] | [b'#', ..] => (through("\n"), false),
            [b'/', b'*', ..] => (through("*/"), false),
            [b'\'', 0..128, b'\'', ..] => (3, false),
            [b'\'', b'\\', 0..128, b'\'', ..] => (4, false),
            [b'"', rest @ ..] => {
                let mut is_escaped = false;
                let end = rest.iter().position(|&byte| {
                    let was_escaped = std::mem::take(&mut is_escaped);
                    is_escaped = byte == b'\\' && !was_escaped;
                    byte == b'\n' || byte == b'"' && !was_escaped
                });
                (end.map_or(text.len(), |it| it + 2), false)
            }
            _ if is_word(first) => (text.find(|it| !is_word(it)).unwrap_or(text.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let (token, rest) = text.split_at(len);
        tokens.extend(is_token.then_some((line, token)));
        line += token.matches('\n').count() as u32;
        text = rest;
    }
    tokens
}

fn with_braces(text: &str, semicolons_end: bool) -> Vec<Extent> {
    let tokens = tokens(text);
    // For an opening bracket its partner, and for any other token itself.
    let (mut ends, mut open) = (Vec::from_iter(0..tokens.len()), Vec::new());
    for (index, (_, token)) in tokens.iter().enumerate() {
        match *token {
            "(" | "[" | "{" => open.push(index),
            ")" | "]" | "}" => open.pop().into_iter().for_each(|it| ends[it] = index),
            _ => {}
        }
    }
    let word = |index: usize| tokens.get(index).map(|it| it.1);
    let extent = |first: usize| {
        let (mut at, mut has_if) = (first, false);
        for _ in 0..MOST_TOKENS {
            at = *ends.get(at + 1)?;
            has_if |= word(at) == Some("if");
            let goes_on = match word(at + 1) {
                Some("else") => has_if,
                Some("while") => word(first) == Some("do") && word(at) == Some("}"),
                _ => false,
            };
            if !goes_on && (word(at) == Some("}") || word(at) == Some(";") && semicolons_end) {
                return Some(tokens[first].0..=tokens[at].0);
            }
        }
        None
    };
    let is_loop = |&index: &usize| match tokens[index].1 {
        "for" | "do" => true,
        // The end of a `do` has no body.
        "while" => ends.get(index + 1).and_then(|it| word(it + 1)) != Some(";"),
        "loop" => word(index + 1) == Some("{"),
        _ => false,
    };
    (0..tokens.len())
        .filter(is_loop)
        .filter_map(extent)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_in_c_end_with_their_bodies() {
        let text = "#pragma omp for\nfor (i = 0; i < n; i++)\n for (;;)\n  if (a) x('}', \"for {\\\"\");\n\
            else { /* } */\n y; }\nz; // for\ndo {\n} while (q);\nwhile (r) s;\n";
        assert_eq!(with_braces(text, true), [2..=6, 3..=6, 8..=9, 10..=10]);
    }

    #[test]
    fn loops_in_fortran_end_at_end_do_or_at_their_label() {
        let text = "rows: DO k=1,n\r\n do 10 j=1,m\n do 10, i=1,m\n10 a=0\n do = 1 ! do\nEND DO rows\n\
            do\nenddo\n";
        assert_eq!(in_fortran(text), [3..=4, 2..=4, 1..=6, 7..=8]);
    }
}
