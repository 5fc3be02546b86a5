//! Says how the figures were obtained.

use super::grouped::grouped;
use crate::compare::Quantity;
use crate::profile::{Level, Row, Source};
use crate::report::Style;
use crate::report::note::Note;
use crate::report::text::{fit, names};

/// Figures that follow each other with the same sources share a clause.
pub fn sources_of(rows: &[&Row], style: &Style) -> Option<Note> {
    let sources: Vec<_> = Quantity::all(Level::ALL)
        .filter_map(|it| Some((it.title(), source_of(it, rows, style)?)))
        .collect();
    let clause = |alike: &[(&str, String)]| {
        let titles: Vec<_> = alike.iter().map(|it| it.0).collect();
        format!("{} {}", titles.join(", "), alike[0].1)
    };
    let clauses: Vec<_> = sources.chunk_by(|a, b| a.1 == b.1).map(clause).collect();
    (!clauses.is_empty()).then(|| Note::plain("source:", clauses.join("; ")))
}

/// Says so if any traffic comes from a model of the caches.
pub fn simulated_levels(rows: &[&Row]) -> Option<String> {
    let mut figures = rows.iter().flat_map(|row| row.bytes.values());
    let is_simulated = figures.any(|it| it.is_from(Source::Simulated));
    is_simulated.then(|| "Traffic beyond L1 is simulated.".into())
}

/// The usual source, and the rows for which it is another.
fn source_of(quantity: Quantity, rows: &[&Row], style: &Style) -> Option<String> {
    let measured = rows.iter().filter(|row| quantity.of(row).is_some());
    let mut groups = grouped(measured.map(|&row| {
        let figure = quantity.figure(row);
        (
            figure
                .source()
                .map_or("unstated", |it| it.name())
                .to_owned(),
            row,
        )
    }));
    groups.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
    let mut groups = groups.into_iter();
    let mut text = fit(&groups.next()?.0, 20, style);
    for (other, rows) in groups {
        text += &format!(" ({} for {})", fit(&other, 20, style), names(rows, style));
    }
    Some(text)
}
