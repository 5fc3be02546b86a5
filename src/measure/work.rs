//! Turns the translator's counts of work into a row's figures.

use std::collections::BTreeMap;

use rprof_translator::{Cost, FlopKind, Operation, Precision, Width};

use super::traffic::Traffic;
use crate::profile::detail::Arithmetic;
use crate::profile::{Figure, Level, Row, Source};

/// A row with no name and no time.
pub fn work_row(cost: &Cost, traffic: &Traffic, calls: Option<u64>, levels: &[Level]) -> Row {
    let mut row = Row {
        calls,
        ..work(cost)
    };
    for (index, &level) in levels.iter().enumerate() {
        if let Some((bytes, error)) = traffic.at(index) {
            let figure = Figure::new(bytes, Source::Simulated).with_error(error);
            row.bytes.insert(level, figure);
        }
    }
    row
}

pub fn work(cost: &Cost) -> Row {
    let count = |value: i64| Some(value.max(0) as u64);
    let exact = |value| Figure::from(count(value)).with_source(Source::Instrumented);
    Row {
        flops: exact(cost.total_flops()),
        flops_by_precision: flops_by(cost, |kind| precision_name(kind.precision).into()),
        flops_by_width: flops_by(cost, |kind| width_name(kind.width)),
        flops_by_operation: flops_by(cost, |kind| operation_name(kind.operation).into()),
        instructions: count(cost.instructions).into(),
        load_bytes: count(cost.load_bytes),
        store_bytes: count(cost.store_bytes),
        bytes: [(Level::L1, exact(cost.bytes()))].into(),
        ..Row::default()
    }
}

fn flops_by(cost: &Cost, name: impl Fn(FlopKind) -> String) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::<_, u64>::new();
    for &(kind, flops) in cost.flops.iter().filter(|(_, flops)| *flops > 0) {
        let sum = sums.entry(name(kind)).or_default();
        *sum = sum.saturating_add(flops as u64);
    }
    sums
}

pub fn arithmetic_kind(kind: FlopKind) -> Arithmetic {
    Arithmetic {
        operation: operation_name(kind.operation).into(),
        precision: precision_name(kind.precision).into(),
        width: width_name(kind.width),
        instructions: 0,
    }
}

fn precision_name(precision: Precision) -> &'static str {
    match precision {
        Precision::F64 => "f64",
        Precision::F32 => "f32",
        Precision::F16 => "f16",
        Precision::Bf16 => "bf16",
        Precision::X87 => "x87",
    }
}

fn width_name(width: Width) -> String {
    match width {
        Width::Scalar => "scalar".into(),
        Width::Bits(bits) => bits.to_string(),
        Width::Tile => "tile".into(),
    }
}

fn operation_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Add => "add",
        Operation::Multiply => "multiply",
        Operation::Fma => "fma",
        Operation::Divide => "divide",
        Operation::Sqrt => "sqrt",
        Operation::MinMax => "minmax",
        Operation::Estimate => "estimate",
        Operation::Dot => "dot",
        Operation::Transcendental => "transcendental",
    }
}

/// Keeps only what does not depend on counting.
pub fn time_alone(row: Row) -> Row {
    Row {
        calls: row.calls,
        seconds: row.seconds.clone(),
        distorted: row.distorted,
        ..row.name_alone()
    }
}
