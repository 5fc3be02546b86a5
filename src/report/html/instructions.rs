//! The instructions that a row's loops executed: by kind, and one by one.

use serde::Serialize;

use super::content::STYLE;
use crate::model::Analyser;
use crate::profile::detail::{Instruction, Part};
use crate::profile::{Profile, Row};
use crate::report::assembly::{self, is_link, with_listing};
use crate::report::number;
use crate::report::text::{fit, shortened};
use crate::words::file_name;

const MOST_PARTS: usize = 3;

#[derive(Serialize)]
pub struct Instructions {
    title: String,
    /// The kind, how many ran, and how many in an iteration.
    lines: Vec<[String; 3]>,
    /// What the model makes of an iteration.
    cycles: Option<String>,
    /// As `--asm` prints it.
    listing: Vec<String>,
}

/// Of the longest parts.
pub fn instructions(row: &Row, profile: &Profile, analyser: &Analyser) -> Vec<Instructions> {
    let parts = row.detail.iter().flat_map(|detail| &detail.parts);
    let counted = parts.filter(|part| part.mix.instructions > 0 && !part.is_one_pass);
    let listed = |(index, part): (usize, &Part)| {
        let cycles = analyser.cycles(part, row);
        // A listing takes tens of kB, so only the longest part has one.
        let code = (index == 0).then(|| with_listing(part, profile)).flatten();
        let each = code.iter().flat_map(|it| &it.listing);
        let line = |it: &Instruction| {
            assembly::line(it, is_link(it, cycles.as_ref()), STYLE)
                .trim_end()
                .into()
        };
        Instructions {
            listing: each.map(line).collect(),
            cycles: cycles
                .as_ref()
                .filter(|_| code.is_some())
                .map(assembly::in_words),
            ..by_kind(part)
        }
    };
    counted.take(MOST_PARTS).enumerate().map(listed).collect()
}

fn by_kind(part: &Part) -> Instructions {
    let mix = &part.mix;
    let arithmetic = mix.arithmetic.iter().map(|it| {
        let unit = if it.width == "scalar" { "" } else { "-bit" };
        let kind = format!("{}{unit} {} {}", it.width, it.precision, it.operation);
        (fit(&kind, 40, STYLE), it.instructions)
    });
    let accesses = [("load", &mix.loads), ("store", &mix.stores)].into_iter();
    let accesses = accesses.flat_map(|(noun, sizes)| {
        sizes
            .iter()
            .map(move |(size, &count)| (format!("{size}-byte {noun}"), count))
    });
    let others = [
        ("branch", mix.branches),
        ("call or return", mix.calls),
        ("shuffle", mix.shuffles),
        ("integer vector", mix.integer_vectors),
        ("integer divide", mix.integer_divides),
        ("prefetch", mix.prefetches),
        ("all instructions", mix.instructions),
    ];
    let counts = arithmetic
        .chain(accesses)
        .chain(others.map(|(kind, count)| (kind.into(), count)));
    let iterations = part
        .recurrence
        .as_ref()
        .map(|it| it.iterations)
        .filter(|&it| it > 0);
    let sign = if part.source.is_some() { "~" } else { "" };
    let line = |(kind, count): (String, u64)| {
        let each = iterations.map(|it| number::plain(count as f64 / it as f64));
        [
            kind,
            sign.to_owned() + &number::count(count as f64),
            each.unwrap_or_default(),
        ]
    };
    let place = part.file.as_deref().zip(part.line);
    let place = place.map(|(file, line)| format!(" {}:{line}", fit(file_name(file), 80, STYLE)));
    Instructions {
        title: shortened(&part.name, 60, STYLE) + &place.unwrap_or_default(),
        cycles: None,
        listing: Vec::new(),
        lines: counts.filter(|it| it.1 > 0).map(line).collect(),
    }
}
