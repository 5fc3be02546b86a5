//! Sets a reference kernel's declarations beside its measurements.

use super::blocks::{Block, Table};
use super::cells::Cells;
use super::grid::{Align, Column};
use super::note::Note;
use super::style::ALERT;
use super::text::fit;
use super::{Style, number};
use crate::model::{Interval, attained};
use crate::profile::{Declaration, KernelRun, Level, Profile, Row};

const UNKNOWN: &str = "-";

/// Empty unless the profile is a kernel's.
pub(super) fn declarations(profile: &Profile, style: &Style) -> Vec<Block> {
    let Some(kernel) = &profile.kernel else {
        return Vec::new();
    };
    let row_of = |id: &str| profile.regions.iter().find(|row| row.id == id);
    let pairs = kernel.declared.iter().take(64);
    let pairs: Vec<_> = pairs
        .filter_map(|d| Some((d, row_of(&d.region)?)))
        .collect();
    let column = |title, cell: &dyn Fn(&Declaration, &Row) -> Option<String>| {
        let cells = pairs.iter().map(|(declared, row)| cell(declared, row));
        Column {
            title,
            align: Align::Right,
            cells: cells.map(|cell| cell.unwrap_or(UNKNOWN.into())).collect(),
        }
    };
    let shares = |declared: &_, row: &_| attained(declared, row, profile);
    let gain = |_: &_, row: &Row| {
        let path = profile.paths.iter().find(|path| path.contains(&row.id));
        let Some(first) = path.and_then(|path| row_of(path.first()?)) else {
            return Some(String::new());
        };
        let gain = first.seconds.value()? / row.seconds.value()?;
        (gain.is_finite() && !row.distorted).then(|| number::plain(gain) + "x")
    };
    let columns = vec![
        column("FLOPs", &|d, _| Some(number::count(d.flops as f64))),
        column("counted", &|d, row| {
            Some(counted(d, row.flops.value()?, style))
        }),
        column("bytes", &|d, _| Some(number::bytes(d.bytes as f64))),
        column("DRAM", &|d, row| traffic(d, row, style)),
        column("speedup", &gain),
        column("roof", &|d, row| {
            shares(d, row).of_roof.map(number::percent)
        }),
        column("mix", &|d, row| shares(d, row).of_mix.map(number::percent)),
    ];
    let rows: Vec<_> = pairs.iter().map(|pair| pair.1).collect();
    let key = "FLOPs and bytes are declared; counted and DRAM are measured, as shares of them. \
               roof is the share of the roofline bound that the declaration sets, and mix the \
               same at the bandwidth of its own mix of reads and writes. Data that stays in cache \
               has neither.";
    let notes = [summary(kernel, style)]
        .into_iter()
        .chain(parameters(kernel, style));
    let table = Block::Table(Table::new("declared", &rows, columns, style));
    notes
        .map(Block::from)
        .chain([table, Note::plain("", key).into()])
        .collect()
}

/// A count that is a single FLOP out must not round to agreement.
fn counted(declared: &Declaration, flops: u64, style: &Style) -> String {
    let share = flops as f64 / declared.flops as f64;
    let text = match i128::from(flops) - i128::from(declared.flops) {
        0 => return "exact".into(),
        _ if share.is_finite() && (share - 1.0).abs() >= 0.01 => number::percent(share),
        excess @ 1.. => format!("+{}", number::count(excess as f64)),
        excess => format!("-{}", number::count(-excess as f64)),
    };
    style.paint(ALERT, &text)
}

/// The measured share of the declared bytes, no surer than the measurement.
fn traffic(declared: &Declaration, row: &Row, style: &Style) -> Option<String> {
    let share =
        Interval::bytes(row, Level::Dram)?.over(Interval::new(declared.bytes as f64, 0.0))?;
    Some(match share.high {
        // `percent` has its own "<" for these.
        ..0.001 => number::percent(share.high),
        _ => Cells::new(style).figure(Some(share), number::percent),
    })
}

pub(super) fn summary(kernel: &KernelRun, style: &Style) -> Note {
    let last = kernel.declared.last();
    let text = format!(
        "{} of size {}, {} of data, {} cache, {}; results checked",
        fit(&kernel.name, 20, style),
        kernel.size,
        number::bytes(kernel.working_set_bytes as f64),
        if kernel.cold { "cold" } else { "warm" },
        number::counted(last.map_or(0, |last| last.repeats), "repeat"),
    );
    Note::plain("kernel:", text)
}

fn parameters(kernel: &KernelRun, style: &Style) -> Option<Note> {
    kernel.declared.last().map(|last| {
        let words = last.parameters.iter().map(|(k, v)| format!("{k}={v}"));
        let is_ladder = kernel.declared.iter().any(|d| d.variant != last.variant);
        let lead = if is_ladder {
            "last step:"
        } else {
            "parameters:"
        };
        let words = fit(&Vec::from_iter(words).join(" "), 400, style);
        Note::plain(lead, words)
    })
}
