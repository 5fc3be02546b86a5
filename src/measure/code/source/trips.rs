//! How many of the source's iterations one of a compiled loop's stands for.

use std::collections::HashMap;

use rprof_translator::{Class, Operation, Precision};

use super::instructions;
use crate::measure::code::pieces::Piece;
use crate::measure::symbols::Symbols;

/// `body` is a whole loop. Each operator and each assignment in the source is done once for each
/// lane and each copy, so the number that divides all their counts is the trips of one iteration.
pub fn flops_per_trip(body: &Piece, symbols: &Symbols) -> Option<f64> {
    let (mut counts, mut flops, mut element_bytes) = (HashMap::<_, i64>::new(), 0, None);
    let mut stores = Vec::new();
    for (instruction, effect) in instructions(body) {
        let column = || symbols.line_and_column(instruction.range.start);
        if let Class::Arithmetic(kind) = effect.class {
            let own = Some(instruction.cost.total_flops()).filter(|&it| it > 0)?;
            let lanes = own
                / if kind.operation == Operation::Fma {
                    2
                } else {
                    1
                };
            *counts.entry((column()?, Some(kind.operation))).or_default() += lanes;
            flops += own;
            element_bytes = Some(if kind.precision == Precision::F32 {
                4
            } else {
                8
            });
        } else if effect.access.is_some_and(|it| it.stores && !it.on_stack) {
            stores.push((column()?, instruction.cost.store_bytes));
        }
    }
    for (column, bytes) in stores {
        *counts.entry((column, None)).or_default() += bytes / element_bytes?;
    }
    // A lone count may be of several operators that share a column.
    let trips = counts
        .values()
        .copied()
        .reduce(gcd)
        .filter(|&it| it == 1 || counts.len() > 1)?;
    (trips > 0).then(|| flops as f64 / trips as f64)
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
