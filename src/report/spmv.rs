//! Sets the predicted times of sparse formats beside the measured ones.

use super::blocks::{Block, Table};
use super::grid::{Align, Column};
use super::note::Note;
use super::text::fit;
use super::{Style, number};
use crate::profile::{MatrixSummary, Profile, Row, RowBlock, SparseFormat};

const MOST_FORMATS: usize = 64;

/// Empty unless the profile is of `rprof spmv`.
pub(super) fn formats(profile: &Profile, style: &Style) -> Vec<Block> {
    let Some(matrix) = &profile.matrix else {
        return Vec::new();
    };
    let built = built(profile);
    let mut table = table(&built, matrix, style);
    let chosen = built
        .iter()
        .position(|it| Some(&it.name) == profile.chosen.as_ref());
    table.marks.extend(chosen.map(|line| (line, "chosen")));

    let mut notes = vec![Note::plain("", key(&built, profile))];
    for split in built.iter().filter(|it| !it.blocks.is_empty()) {
        notes.push(Note::plain("split:", blocks(split, style)));
    }
    for format in profile.formats.iter().take(MOST_FORMATS) {
        if let Some(reason) = &format.skipped {
            let (name, reason) = (fit(&format.name, 20, style), fit(reason, 200, style));
            notes.push(Note::plain("skipped:", format!("{name}, since {reason}.")));
        }
    }
    notes.extend(choice(profile, style));
    let first = [
        Note::plain("matrix:", summary(matrix)).into(),
        Block::Table(table),
    ];
    first
        .into_iter()
        .chain(notes.into_iter().map(Block::from))
        .collect()
}

pub(super) fn choice(profile: &Profile, style: &Style) -> Option<Note> {
    let built = built(profile);
    let chosen = built
        .iter()
        .find(|it| Some(&it.name) == profile.chosen.as_ref())?;
    Some(Note::plain("chosen:", verdict(chosen, &built, style)))
}

/// In the order of their predicted times.
fn built(profile: &Profile) -> Vec<&SparseFormat> {
    let formats = profile.formats.iter().take(MOST_FORMATS);
    let mut built: Vec<_> = formats.filter(|it| it.skipped.is_none()).collect();
    let predicted = |format: &SparseFormat| format.predicted_seconds.unwrap_or(f64::INFINITY);
    built.sort_by(|a, b| predicted(a).total_cmp(&predicted(b)));
    built
}

fn summary(matrix: &MatrixSummary) -> String {
    let (rows, cols, entries) = (matrix.rows, matrix.cols, matrix.entries);
    let noun = if entries == 1 { "entry" } else { "entries" };
    let checksum = matrix.checksum.map(|sum| format!(", checksum {sum:.9e}"));
    format!("{rows} x {cols}, {entries} {noun}") + &checksum.unwrap_or_default()
}

fn blocks(split: &SparseFormat, style: &Style) -> String {
    let describe = |block: &RowBlock| {
        let format = format!("{} {}", block.name, block.parameters);
        let first = block.first_row.saturating_add(1);
        let last = block.first_row.saturating_add(block.rows);
        format!(
            "rows {first} to {last} in {}",
            fit(format.trim_end(), 24, style)
        )
    };
    let blocks = split.blocks.iter().take(MOST_FORMATS).map(describe);
    Vec::from_iter(blocks).join("; ") + "."
}

fn key(formats: &[&SparseFormat], profile: &Profile) -> String {
    const ON_A_GPU: &str = "Times are of one product. After each format come the threads in a \
        block, or its groups and their width. fill is stored values for each entry.";
    const TIMED: &str = " measured is the fastest round, median the middle one, and useful is \
        GFLOP/s at 2 FLOPs an entry.";
    if profile.machine.gpu.is_some() {
        let is_timed = formats.iter().any(|it| it.seconds.is_some());
        return ON_A_GPU.to_owned() + if is_timed { TIMED } else { "" };
    }
    let products = formats.first().and_then(|first| first.products);
    let products = products.filter(|_| formats.iter().all(|it| it.products == products));
    format!(
        "Times are of one product: measured in the fastest round, and median in the middle one. \
         fill is stored values for each entry. useful is GFLOP/s at 2 FLOPs an entry, whereas a \
         region counts padding too, and covers {}.",
        products.map_or("a round".into(), |count| number::counted(count, "product"))
    )
}

fn label(format: &SparseFormat, style: &Style) -> String {
    let label = format!("{} {}", format.name, format.parameters);
    fit(label.trim_end(), 24, style)
}

fn table(formats: &[&SparseFormat], matrix: &MatrixSummary, style: &Style) -> Table {
    let column = |title, cell: &dyn Fn(&SparseFormat) -> Option<String>| Column {
        title,
        align: Align::Right,
        cells: (formats.iter().map(|it| cell(it).unwrap_or("-".into()))).collect(),
    };
    let entries = matrix.entries as f64;
    let finite = |value: f64| value.is_finite().then(|| number::plain(value));
    let mut columns = vec![
        column("size", &|it| Some(number::bytes(it.stored_bytes as f64))),
        column("fill", &|it| finite(it.stored_values as f64 / entries)),
        column("predicted", &|it| it.predicted_seconds.map(number::seconds)),
        column("measured", &|it| it.seconds.map(number::seconds)),
        column("error", &|it| Some(signed_percent(it.error()?))),
        column("median", &|it| it.median_seconds.map(number::seconds)),
        column("useful", &|it| finite(2e-9 * entries / it.seconds?)),
    ];
    // Without the GPU there are only predictions.
    columns.retain(|column| column.cells.iter().any(|cell| cell != "-"));
    let row = |format: &&SparseFormat| Row {
        name: label(format, style),
        ..Row::default()
    };
    let rows: Vec<_> = formats.iter().map(row).collect();
    Table::new("format", &Vec::from_iter(&rows), columns, style)
}

fn signed_percent(share: f64) -> String {
    match (100.0 * share).round().clamp(-1e6, 1e6) {
        0.0 => "0%".into(),
        percent => format!("{percent:+}%"),
    }
}

fn verdict(chosen: &SparseFormat, formats: &[&SparseFormat], style: &Style) -> String {
    let mut text = format!(
        "{}, with {}-bit indices.",
        label(chosen, style),
        chosen.index_bits
    );
    let timed = || formats.iter().filter_map(|it| Some((it.seconds?, *it)));
    let fastest = timed().min_by(|a, b| a.0.total_cmp(&b.0));
    let (Some(seconds), Some((least, fastest))) = (chosen.seconds, fastest) else {
        return text;
    };
    text += &match seconds > least {
        false => " It measured fastest".into(),
        true => format!(
            " It measured {} slower than {}",
            number::percent(seconds / least - 1.0),
            label(fastest, style)
        ),
    };
    let is_new = |name| name != chosen.name && name != fastest.name;
    for usual in ["csr", "cusparse"].into_iter().filter(|&name| is_new(name)) {
        if let Some((theirs, _)) = timed().find(|it| it.1.name == usual) {
            let speed = number::plain(theirs / seconds);
            text += &format!(", at {speed} times the speed of {usual}");
        }
    }
    text + "."
}
