//! The instructions that a row's loops executed, by kind.

use serde::Serialize;

use super::STYLE;
use crate::profile::Row;
use crate::profile::detail::Part;
use crate::report::number;
use crate::report::text::{fit, shortened};
use crate::words::file_name;

const MOST_PARTS: usize = 3;

#[derive(Serialize)]
pub struct Instructions {
    title: String,
    /// The kind, how many ran, and how many in an iteration.
    lines: Vec<[String; 3]>,
}

/// Of the longest parts.
pub fn instructions(row: &Row) -> Vec<Instructions> {
    let parts = row.detail.iter().flat_map(|detail| &detail.parts);
    let counted = parts.filter(|part| part.mix.instructions > 0 && !part.is_one_pass);
    counted.take(MOST_PARTS).map(of_part).collect()
}

fn of_part(part: &Part) -> Instructions {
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
        lines: counts.filter(|it| it.1 > 0).map(line).collect(),
    }
}
